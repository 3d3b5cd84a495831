package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

// trimChunk is how many partitions one request trims, well within a body's limit.
const trimChunk = 5000

func newTopicTrimCommand(app *app) *cobra.Command {
	var (
		before  position
		trim    api.Trim
		consent consent
	)
	cmd := &cobra.Command{
		Use:   "trim NAME --before PLACE",
		Short: "Delete a topic's oldest messages",
		Long: `Delete the messages before a place, whether or not they have been read.

The others keep their offsets. What is published after the plan is shown stays.`,
		SuggestFor: []string{"truncate", "purge", "empty", "delete-records"},
		Example: `  millrace topic trim orders --before -7d --dry-run
  millrace topic trim orders --before 1500 -p 3 --yes
  millrace topic trim orders --before end`,
		Args:              arguments("NAME"),
		ValidArgsFunction: app.completeFirst(topicNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			switch trim.Before, trim.Offset, trim.Time = before.parts(); trim.Before {
			case "":
				return usagef("--before is missing")
			case api.ToStart:
				return usagef("nothing comes before the start: --before takes end, an offset or a time")
			}
			return app.trim(ctx, client, args[0], trim, consent)
		}),
	}
	cmd.Flags().Var(&before, "before", "end, an offset, a time, or a time from now such as -7d")
	cmd.Flags().Int32SliceVarP(&trim.Partitions, "partition", "p", nil, "trim only these `partitions`")
	consent.addFlags(cmd)
	return cmd
}

func (a *app) trim(ctx context.Context, client *api.Client, name string, trim api.Trim, consent consent) error {
	result, err := client.TrimTopic(ctx, name, trim, true)
	if err != nil {
		return err
	}
	var messages, partitions int64
	for _, p := range result.Partitions {
		if p.After > p.Before {
			messages, partitions = messages+p.After-p.Before, partitions+1
		}
	}
	proceed, err := a.confirm(ctx, consent, fmt.Sprintf("delete %s from %s of %s", counted(messages, "message"), counted(partitions, "partition"), name))
	if err != nil {
		return err
	}
	if proceed {
		result, err = trimAsPlanned(ctx, client, name, result)
	}
	if a.wantsJSON() {
		return errors.Join(err, a.printJSON(result))
	}
	t := newTable("PARTITION", "OLD START", "NEW START")
	for _, p := range result.Partitions {
		t.add(p.Partition, p.Before, offsetCell(p.After))
	}
	return errors.Join(err, a.printTables(t))
}

// trimAsPlanned names the plan's own offsets, since the end may have moved on.
func trimAsPlanned(ctx context.Context, client *api.Client, name string, plan api.TrimResult) (api.TrimResult, error) {
	result := api.TrimResult{Partitions: []api.Trimmed{}}
	for chunk := range slices.Chunk(plan.Partitions, trimChunk) {
		exact := api.Trim{Before: api.ToOffsets, Offsets: map[int32]int64{}}
		for _, p := range chunk {
			exact.Offsets[p.Partition] = p.After
		}
		done, err := client.TrimTopic(ctx, name, exact, false)
		if err != nil {
			return result, err
		}
		result.Partitions = append(result.Partitions, done.Partitions...)
	}
	for _, p := range result.Partitions {
		if p.Error != "" {
			return result, fmt.Errorf("not every partition is trimmed, so run this again: partition %d: %s", p.Partition, p.Error)
		}
	}
	return result, nil
}
