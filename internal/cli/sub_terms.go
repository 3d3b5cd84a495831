package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newSubCreateCommand(app *app) *cobra.Command {
	var (
		topic, expression string
		from              position
		terms             termsFlags
	)
	cmd := &cobra.Command{
		Use:   "create NAME --topic TOPIC | --pattern REGEXP",
		Short: "Create a subscription, which reads a topic as a queue",
		Long: `Create a subscription, which reads a topic as a queue.

With --pattern, each topic whose whole name matches gets one, now or later.`,
		SuggestFor: []string{"add", "new"},
		Example: `  millrace sub create billing --topic orders --where "value.total > 100"
  millrace sub create audit --pattern 'orders\..*' --from end
  millrace sub create notify --topic orders --webhook https://example.com/hook --webhook-secret-file secret.txt`,
		Args: arguments("NAME"),
	}
	cmd.Flags().StringVarP(&topic, "topic", "t", "", "the `TOPIC` to read")
	cmd.Flags().StringVar(&expression, "pattern", "", "read every topic that matches this `REGEXP`")
	cmd.Flags().Var(&from, "from", "start, end, an offset, a time, or a time from now such as -1h (default start)")
	cmd.Flags().Var(&terms.where, "where", "deliver only the messages that match this selector")
	terms.add(cmd)
	completeFlag(cmd, "topic", app.completeNames(topicNames))
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
		if (topic == "") == (expression == "") {
			return usagef("give either --topic or --pattern")
		}
		t, err := terms.resolve()
		if err != nil {
			return err
		}
		t.From, t.Offset, t.Time = from.parts()
		if expression != "" {
			pattern, err := client.CreatePattern(ctx, api.Pattern{Name: args[0], Expression: expression, Terms: t})
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return app.printJSON(pattern)
			}
			return app.printTables(termsTable(pattern.Terms, pattern.Expression, ""))
		}
		created, err := client.Subscribe(ctx, topic, api.NewSubscription{Name: args[0], Terms: t})
		if err != nil {
			return err
		}
		return app.printQueues(created)
	})
	return cmd
}

func newSubAlterCommand(app *app) *cobra.Command {
	var terms termsFlags
	cmd := app.subVerb(&cobra.Command{
		Use:        "alter NAME",
		Short:      "Change how a subscription or a queue delivers",
		Long:       "Change how a subscription or a queue delivers. A zero restores a default, and --webhook \"\" removes the webhook.",
		SuggestFor: []string{"update", "edit", "set"},
		Example:    "  millrace sub alter billing --lease 2m --max-deliveries 5",
	}, onlyOne(func(ctx context.Context, client *api.Client, q api.Queue) error {
		change, err := terms.change()
		if err != nil {
			return err
		}
		if q, err = client.AlterQueue(ctx, sourceOf(q), change); err != nil {
			return err
		}
		if app.wantsJSON() {
			return app.printJSON(q)
		}
		return app.printTables(termsTable(q.Terms, q.Pattern, q.DeadLetterTopic))
	}))
	terms.addAlterable(cmd)
	return cmd
}

func newSubPauseCommand(app *app) *cobra.Command {
	return app.subVerb(&cobra.Command{
		Use:        "pause NAME",
		Short:      "Stop delivering; publishing and acknowledging go on",
		SuggestFor: []string{"stop", "suspend"},
		Example:    "  millrace sub pause billing",
	}, app.setPaused(true))
}

func newSubResumeCommand(app *app) *cobra.Command {
	return app.subVerb(&cobra.Command{
		Use:        "resume NAME",
		Short:      "Deliver again after a pause",
		SuggestFor: []string{"start", "unpause"},
		Example:    "  millrace sub resume billing",
	}, app.setPaused(false))
}

func (a *app) setPaused(paused bool) namedAction {
	return func(ctx context.Context, client *api.Client, n named) (err error) {
		for i, q := range n.subs {
			if n.subs[i], err = client.AlterQueue(ctx, sourceOf(q), api.TermsChange{Paused: &paused}); err != nil {
				return fmt.Errorf("%s: %w", title(q), err)
			}
		}
		if n.pattern != nil && paused {
			a.notef("A topic that comes to match the pattern later will not be paused.")
		}
		return a.printQueues(n.subs...)
	}
}

func (a *app) printQueues(queues ...api.Queue) error {
	if a.wantsJSON() {
		return printJSONRows(a, queues)
	}
	return a.printTables(queueTable(queues...))
}
