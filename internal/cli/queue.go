package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newQueueCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "Create, list, describe, browse, purge and delete queues",
		Long: `A queue is a topic with one subscription, whose messages go once acknowledged.

'millrace produce NAME' publishes to one, and 'millrace consume NAME --sub queue'
takes from it. The verbs of 'millrace sub' and 'millrace dlq' take its name too.`,
		SuggestFor: []string{"queues"},
	}
	cmd.AddCommand(
		newQueueCreateCommand(app), newQueueListCommand(app), newQueueDescribeCommand(app),
		newQueueBrowseCommand(app), newQueuePurgeCommand(app), newQueueDeleteCommand(app),
	)
	return cmd
}

func newQueueCreateCommand(app *app) *cobra.Command {
	var (
		topic newTopicFlags
		terms termsFlags
	)
	cmd := &cobra.Command{
		Use:        "create NAME",
		Short:      "Create a queue",
		SuggestFor: []string{"add", "new"},
		Example: `  millrace queue create jobs
  millrace queue create mail --lease 2m --max-deliveries 5 --backoff 10s -c backlog.max.messages=1000000`,
		Args: arguments("NAME"),
	}
	topic.add(cmd, "1")
	terms.add(cmd)
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) (err error) {
		var request api.NewQueue
		if request.NewTopic, err = topic.resolve(cmd, args[0]); err != nil {
			return err
		}
		if request.Terms, err = terms.resolve(); err != nil {
			return err
		}
		created, err := client.CreateQueue(ctx, request)
		if err != nil {
			return err
		}
		if app.wantsJSON() {
			return app.printJSON(created)
		}
		return app.printTables(queueTable(created))
	})
	return cmd
}

func newQueueListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:        "list [PREFIX]",
		Short:      "List queues, with what waits in each",
		SuggestFor: []string{"ls"},
		Example:    "  millrace queue list",
		Args:       arguments("[PREFIX]"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			queues, err := allPages(func(after string) ([]api.Queue, string, error) {
				page, err := client.Queues(ctx, strings.Join(args, ""), after)
				return page.Queues, page.Next, err
			})
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return printJSONRows(app, queues)
			}
			return app.printTables(queueTable(queues...))
		}),
	}
}

// queueVerb is a command that acts on one queue, which it has described.
func (a *app) queueVerb(cmd *cobra.Command, run func(context.Context, *api.Client, api.Queue) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = arguments("NAME"), a.completeFirst(queueNames)
	cmd.RunE = a.withClient(func(ctx context.Context, client *api.Client, args []string) error {
		queue, err := client.Queue(ctx, api.Source{Queue: args[0]})
		if err != nil {
			return err
		}
		return run(ctx, client, queue)
	})
	return cmd
}

func newQueueDescribeCommand(app *app) *cobra.Command {
	return app.queueVerb(&cobra.Command{
		Use:        "describe NAME",
		Short:      "Show a queue's terms, backlog and consumers",
		SuggestFor: []string{"show", "get", "info"},
		Example:    "  millrace queue describe jobs",
	}, func(_ context.Context, _ *api.Client, queue api.Queue) error { return app.printQueue(queue) })
}

func newQueueBrowseCommand(app *app) *cobra.Command {
	var view browsing
	cmd := app.queueVerb(&cobra.Command{
		Use:        "browse NAME",
		Short:      "Show the messages that wait, and leave them there",
		SuggestFor: []string{"peek", "read", "messages"},
		Example:    `  millrace queue browse jobs --where "value.customer = 17"`,
	}, func(ctx context.Context, client *api.Client, queue api.Queue) error {
		return app.browse(ctx, client, queue, view)
	})
	view.addFlags(cmd)
	return cmd
}

func newQueuePurgeCommand(app *app) *cobra.Command {
	var consent consent
	cmd := app.queueVerb(&cobra.Command{
		Use:        "purge NAME",
		Short:      "Delete every message in a queue, delayed and leased ones too",
		SuggestFor: []string{"empty", "clear", "trim"},
		Example:    "  millrace queue purge jobs --dry-run",
	}, func(ctx context.Context, client *api.Client, queue api.Queue) error {
		return app.affect(ctx, consent, "delete %s from "+title(queue), "Deleted %s.", "message", func(dryRun bool) (api.Affected, error) {
			return client.Purge(ctx, sourceOf(queue), dryRun)
		})
	})
	consent.addFlags(cmd)
	return cmd
}

func newQueueDeleteCommand(app *app) *cobra.Command {
	var consent consent
	cmd := app.queueVerb(&cobra.Command{
		Use:        "delete NAME",
		Short:      "Delete a queue and its messages, but not its dead letters",
		SuggestFor: []string{"rm", "remove", "drop"},
		Example:    "  millrace queue delete jobs --yes",
	}, func(ctx context.Context, client *api.Client, queue api.Queue) error {
		if _, err := app.confirm(ctx, consent, fmt.Sprintf("delete %s, with %s waiting", title(queue), counted(queue.Backlog, "message"))); err != nil {
			return err
		}
		deletion, err := client.Delete(ctx, api.Source{Queue: queue.Queue}, consent.dryRun)
		if err != nil {
			return err
		}
		return app.printDeletion("queue", deletion)
	})
	consent.addFlags(cmd)
	return cmd
}

// affect confirms and makes a change to some messages. In plan and done, the first
// %s stands for how many.
func (a *app) affect(ctx context.Context, consent consent, plan, done, noun string, change func(dryRun bool) (api.Affected, error)) error {
	affected, err := change(true)
	if err != nil {
		return err
	}
	proceed, err := a.confirm(ctx, consent, strings.Replace(plan, "%s", counted(affected.Count, noun), 1))
	if proceed {
		affected, err = change(false)
	}
	switch {
	case err != nil:
		return err
	case a.wantsJSON():
		return a.printJSON(affected)
	case proceed:
		a.notef(done, counted(affected.Count, noun))
	}
	return nil
}
