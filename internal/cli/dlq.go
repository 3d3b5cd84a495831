package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newDLQCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "dlq",
		Short:      "List, show and redrive the messages that subscriptions gave up on",
		SuggestFor: []string{"dead", "dead-letters", "dlqs"},
	}
	cmd.AddCommand(newDLQListCommand(app), newDLQPeekCommand(app), newDLQRedriveCommand(app))
	return cmd
}

func newDLQListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:        "list",
		Short:      "List the queues and subscriptions that have dead letters",
		SuggestFor: []string{"ls"},
		Example:    "  millrace dlq list",
		RunE: app.withClient(func(ctx context.Context, client *api.Client, _ []string) error {
			counts, err := allPages(func(after string) ([]api.DeadLetterCount, string, error) {
				page, err := client.DeadLetterCounts(ctx, after)
				return page.Subscriptions, page.Next, err
			})
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return printJSONRows(app, counts)
			}
			t := newTable("NAME", "TOPIC", "DEAD LETTERS", "KEPT IN")
			for _, c := range counts {
				t.add(cmp.Or(c.Queue, c.Subscription), c.Topic, c.Count, c.DeadLetterTopic)
			}
			return app.printTables(t)
		}),
	}
}

func newDLQPeekCommand(app *app) *cobra.Command {
	var view browsing
	cmd := app.subVerb(&cobra.Command{
		Use:        "peek NAME",
		Short:      "Show a queue's or a subscription's dead letters, and why they died",
		SuggestFor: []string{"browse", "show", "describe", "read"},
		Example:    "  millrace dlq peek jobs -n 10",
	}, onlyOne(func(ctx context.Context, client *api.Client, q api.Queue) error {
		return showPages(app, view, newTable("PARTITION", "OFFSET", "DIED", "DELIVERIES", "REASON", "KEY", "VALUE"),
			func(b api.Browse) ([]api.DeadLetter, string, error) {
				page, err := client.DeadLetters(ctx, sourceOf(q), b)
				return page.Messages, page.Next, err
			},
			func(p *printer, m api.DeadLetter) {
				p.printQueued(asRecord(q.Topic, m.Partition, m.Offset, m.Message), queued{Deliveries: &m.Deliveries, Reason: m.Reason, Died: m.Died})
			},
			func(m api.DeadLetter) []any {
				return []any{m.Partition, m.Offset, timeCell(m.Died), m.Deliveries, excerpt([]byte(m.Reason)), excerpt(m.Key), excerpt(m.Value)}
			})
	}))
	view.addFlags(cmd)
	return cmd
}

func newDLQRedriveCommand(app *app) *cobra.Command {
	var (
		where   condition
		limit   int
		consent consent
		cmd     *cobra.Command
	)
	cmd = app.subVerb(&cobra.Command{
		Use:        "redrive NAME",
		Short:      "Give dead letters back to the queue or subscription that they died in, and no other",
		SuggestFor: []string{"retry", "replay", "requeue"},
		Example: `  millrace dlq redrive jobs --dry-run
  millrace dlq redrive billing --topic orders --where "region = 'eu'" --yes`,
	}, onlyOne(func(ctx context.Context, client *api.Client, q api.Queue) error {
		if cmd.Flags().Changed("count") && limit < 1 {
			return usagef("-n must be positive")
		}
		return app.affect(ctx, consent, "give %s back to "+title(q), "Redrove %s.", "dead letter", func(dryRun bool) (api.Affected, error) {
			return client.Redrive(ctx, sourceOf(q), where.text, limit, dryRun)
		})
	}))
	cmd.Flags().Var(&where, "where", "only the dead letters that match this selector")
	cmd.Flags().IntVarP(&limit, "count", "n", 0, "at most `N` of them")
	consent.addFlags(cmd)
	return cmd
}
