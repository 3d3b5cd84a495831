package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newSubCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "sub",
		Short:      "Create, list, describe, move, pause and delete subscriptions, Kafka groups too",
		SuggestFor: []string{"subscription", "subscriptions", "group", "groups"},
	}
	cmd.AddCommand(
		newSubCreateCommand(app), newSubListCommand(app), newSubDescribeCommand(app), newSubBrowseCommand(app), newSubAlterCommand(app),
		newSubSeekCommand(app), newSubSkipCommand(app), newSubPauseCommand(app), newSubResumeCommand(app), newSubDeleteCommand(app),
	)
	return cmd
}

func newSubListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:        "list [PREFIX]",
		Short:      "List subscriptions, with their lag in messages and in time",
		SuggestFor: []string{"ls"},
		Example:    "  millrace sub list",
		Args:       arguments("[PREFIX]"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			subscriptions, err := allSubscriptions(ctx, client, strings.Join(args, ""))
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return printJSONRows(app, subscriptions)
			}
			patterns, err := allPages(func(after string) ([]api.Pattern, string, error) {
				page, err := client.Patterns(ctx, strings.Join(args, ""), after)
				return page.Patterns, page.Next, err
			})
			if err != nil {
				return err
			}
			tables := []*table{subscriptionTable(subscriptions...)}
			if len(patterns) > 0 {
				tables = append(tables, newTable("PATTERN", "TYPE", "MATCHES"))
			}
			for _, p := range patterns {
				tables[1].add(p.Name, p.Type, p.Expression)
			}
			return app.printTables(tables...)
		}),
	}
}

func newSubDescribeCommand(app *app) *cobra.Command {
	return app.eitherVerb(&cobra.Command{
		Use:        "describe NAME",
		Short:      "Show a subscription's consumers, and its place in each partition",
		SuggestFor: []string{"show", "get", "info", "lag"},
		Example:    "  millrace sub describe billing",
	}, func(_ context.Context, _ *api.Client, n named) error {
		switch {
		case n.pattern == nil:
			return app.printQueue(n.subs[0])
		case app.wantsJSON():
			return app.printJSON(struct {
				*api.Pattern
				Subscriptions []api.Queue `json:"subscriptions"`
			}{n.pattern, append([]api.Queue{}, n.subs...)})
		}
		tables := []*table{termsTable(n.pattern.Terms, n.pattern.Expression, "")}
		if len(n.subs) > 0 {
			tables = append(tables, queueTable(n.subs...))
		}
		return app.printTables(tables...)
	}, app.describeGroup)
}

func newSubBrowseCommand(app *app) *cobra.Command {
	var view browsing
	cmd := app.subVerb(&cobra.Command{
		Use:        "browse NAME",
		Short:      "Show the messages that a subscription has yet to acknowledge",
		SuggestFor: []string{"peek", "read"},
		Example:    "  millrace sub browse billing -n 10",
	}, onlyOne(func(ctx context.Context, client *api.Client, q api.Queue) error {
		return app.browse(ctx, client, q, view)
	}))
	view.addFlags(cmd)
	return cmd
}

func newSubDeleteCommand(app *app) *cobra.Command {
	var consent consent
	cmd := app.eitherVerb(&cobra.Command{
		Use:        "delete NAME",
		Short:      "Delete a subscription, or a pattern and its subscriptions",
		SuggestFor: []string{"rm", "remove", "drop"},
		Example:    "  millrace sub delete billing --yes",
	}, func(ctx context.Context, client *api.Client, n named) error {
		return app.deleteSubscription(ctx, client, n, consent)
	}, func(ctx context.Context, client *api.Client, n named) error {
		return app.deleteGroup(ctx, client, n, consent)
	})
	consent.addFlags(cmd)
	return cmd
}

func (a *app) deleteSubscription(ctx context.Context, client *api.Client, n named, consent consent) error {
	source, what := api.Source{Name: n.name}, fmt.Sprintf("pattern %s and its %s", n.name, counted(len(n.subs), "subscription"))
	if n.pattern == nil {
		if queue := n.subs[0].Queue; queue != "" {
			return fmt.Errorf("%s is a queue: use 'millrace queue delete %[1]s'", queue)
		}
		source, what = sourceOf(n.subs[0]), title(n.subs[0])
	}
	deletion, err := client.Delete(ctx, source, true)
	if err != nil {
		return err
	}
	var backlog int64
	for _, q := range n.subs {
		backlog += q.Backlog
	}
	proceed, err := a.confirm(ctx, consent, fmt.Sprintf("delete %s, with %s unacknowledged", what, counted(backlog, "message")))
	if proceed {
		deletion, err = client.Delete(ctx, source, false)
	}
	if err != nil {
		return err
	}
	return a.printDeletion("subscription", deletion)
}

func subscriptionTable(subscriptions ...api.Subscription) *table {
	t := newTable("SUBSCRIPTION", "TYPE", "PROTOCOL", "STATE", "MEMBERS", "LAG", "BEHIND", "TOPICS")
	for _, s := range subscriptions {
		lag := fmt.Sprint(s.Lag)
		if s.Partial {
			lag = ">=" + lag
		}
		t.add(s.Name, s.Type, s.GroupProtocol, s.State, s.MemberCount, lag, lagTime(s.LagSeconds), strings.Join(s.Topics, ","))
	}
	return t
}

// partitionsCell writes partitions as "a[0,1] b[3]".
func partitionsCell(byTopic map[string][]int32) string {
	var parts []string
	for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
		parts = append(parts, topic+strings.ReplaceAll(fmt.Sprint(byTopic[topic]), " ", ","))
	}
	return strings.Join(parts, " ")
}

func offsetCell(offset int64) any {
	if offset < 0 {
		return ""
	}
	return offset
}

func lagTime(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second)
}
