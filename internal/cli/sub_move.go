package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newSubSeekCommand(app *app) *cobra.Command {
	var (
		to      position
		seek    api.Seek
		consent consent
	)
	cmd := &cobra.Command{
		Use:   "seek NAME --to PLACE",
		Short: "Move a subscription, to read messages again or to skip them",
		Long: `Move a subscription, to read messages again or to skip them.

Everything before the place counts as acknowledged, and nothing after it. A Kafka
group's consumers must be stopped first. With --topic, a name that is not in use
becomes a Kafka group.`,
		SuggestFor: []string{"reset", "rewind", "move"},
		Example: `  millrace sub seek billing --to -1h --dry-run
  millrace sub seek billing --to 1500 --topic orders -p 3 --yes`,
		Args:              arguments("NAME"),
		ValidArgsFunction: app.completeFirst(subscriptionNames),
	}
	cmd.Flags().Var(&to, "to", "start, end, an offset, a time, or a time from now such as -1h")
	cmd.Flags().StringSliceVarP(&seek.Topics, "topic", "t", nil, "move it in these `topics` (default: those it has read)")
	cmd.Flags().Int32SliceVarP(&seek.Partitions, "partition", "p", nil, "move it only in these `partitions`")
	group := addGroupFlag(cmd)
	consent.addFlags(cmd)
	completeFlag(cmd, "topic", app.completeNames(topicNames))
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) (err error) {
		if seek.To, seek.Offset, seek.Time = to.parts(); seek.To == "" {
			return usagef("--to is missing")
		}
		n := named{name: args[0]}
		if !*group && len(seek.Topics) == 0 {
			n, err = findNamed(ctx, client, n.name, "")
		}
		for i := 0; i < len(seek.Topics) && !*group && err == nil; i++ {
			err = n.findInTopic(ctx, client, seek.Topics[i])
		}
		switch {
		case err != nil:
			return err
		case !n.leases():
			return app.seekGroup(ctx, client, n.name, seek, consent)
		case len(n.subs) != 1 || len(seek.Topics) > 1:
			return n.ambiguous()
		}
		app.noteNamesake(n)
		seek.Topics = nil
		return app.seekQueue(ctx, client, n.subs[0], seek, consent)
	})
	return cmd
}

func (a *app) seekQueue(ctx context.Context, client *api.Client, q api.Queue, seek api.Seek, consent consent) error {
	result, err := client.SeekQueue(ctx, sourceOf(q), seek, true)
	if err != nil {
		return err
	}
	var before, after int64
	for _, move := range result.Moves {
		before, after = before+move.BacklogBefore, after+move.BacklogAfter
	}
	proceed, err := a.confirm(ctx, consent, fmt.Sprintf("move %s in %s, to have %s waiting instead of %d",
		title(q), counted(len(result.Moves), "partition"), counted(after, "message"), before))
	if proceed {
		result, err = client.SeekQueue(ctx, sourceOf(q), seek, false)
	}
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		return a.printJSON(result)
	}
	t := newTable("TOPIC", "PARTITION", "BEFORE", "AFTER")
	for _, move := range result.Moves {
		t.add(q.Topic, move.Partition, move.Before, move.After)
	}
	return a.printTables(t)
}

func newSubSkipCommand(app *app) *cobra.Command {
	var (
		count   int64
		consent consent
	)
	cmd := app.subVerb(&cobra.Command{
		Use:     "skip NAME",
		Short:   "Acknowledge the first messages that 'sub browse' shows, unread",
		Example: "  millrace sub skip billing -n 10 --dry-run",
	}, onlyOne(func(ctx context.Context, client *api.Client, q api.Queue) error {
		if count < 1 {
			return usagef("-n must be positive")
		}
		return app.affect(ctx, consent, "skip %s in "+title(q), "Skipped %s.", "message", func(dryRun bool) (api.Affected, error) {
			return client.Skip(ctx, sourceOf(q), count, dryRun)
		})
	}))
	cmd.Flags().Int64VarP(&count, "count", "n", 1, "skip `N` messages")
	consent.addFlags(cmd)
	return cmd
}
