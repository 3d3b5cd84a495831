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
		Short:      "List, describe, move and delete subscriptions (Kafka groups)",
		SuggestFor: []string{"subscription", "subscriptions", "group", "groups"},
	}
	cmd.AddCommand(newSubListCommand(app), newSubDescribeCommand(app), newSubSeekCommand(app), newSubDeleteCommand(app))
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
			subscriptions, err := allPages(func(after string) ([]api.Subscription, string, error) {
				page, err := client.Subscriptions(ctx, strings.Join(args, ""), after)
				return page.Subscriptions, page.Next, err
			})
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return printJSONRows(app, subscriptions)
			}
			return app.printTables(subscriptionTable(subscriptions...))
		}),
	}
}

func newSubDescribeCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "describe NAME",
		Short:             "Show a subscription's members, and its place in each partition",
		SuggestFor:        []string{"show", "get", "info", "lag"},
		Example:           "  millrace sub describe billing",
		Args:              arguments("NAME"),
		ValidArgsFunction: app.completeFirst(subscriptionNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			detail, err := client.Subscription(ctx, args[0])
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return app.printJSON(detail)
			}
			cursors := newTable("TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "BEHIND", "MEMBER")
			for _, c := range detail.Partitions {
				if c.Error != "" {
					app.notef("Partition %d of %s did not answer: %s", c.Partition, c.Topic, c.Error)
					cursors.add(c.Topic, c.Partition, offsetCell(c.Committed), "", "", "", c.Member)
				} else {
					cursors.add(c.Topic, c.Partition, offsetCell(c.Committed), c.End, c.Lag, lagTime(c.LagSeconds), c.Member)
				}
			}
			tables := []*table{subscriptionTable(detail.Subscription), cursors}
			if len(detail.Members) > 0 {
				tables = append(tables, memberTable(detail.Members))
			}
			return app.printTables(tables...)
		}),
	}
}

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

Its consumers must be stopped first. With --topic, a subscription that does not
exist yet is created.`,
		SuggestFor: []string{"reset", "rewind", "move"},
		Example: `  millrace sub seek billing --to -1h --dry-run
  millrace sub seek billing --to 1500 --topic orders -p 3 --yes`,
		Args:              arguments("NAME"),
		ValidArgsFunction: app.completeFirst(subscriptionNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			switch seek.To = to.target; seek.To {
			case "":
				return usagef("--to is missing")
			case api.ToOffset:
				seek.Offset = &to.offset
			case api.ToTime:
				seek.Time = &to.time
			}
			return app.seek(ctx, client, args[0], seek, consent)
		}),
	}
	cmd.Flags().Var(&to, "to", "start, end, an offset, a time, or a time from now such as -1h")
	cmd.Flags().StringSliceVarP(&seek.Topics, "topic", "t", nil, "move it in these `topics` (default: those it has read)")
	cmd.Flags().Int32SliceVarP(&seek.Partitions, "partition", "p", nil, "move it only in these `partitions`")
	consent.addFlags(cmd)
	completeFlag(cmd, "topic", app.completeNames(topicNames))
	return cmd
}

func (a *app) seek(ctx context.Context, client *api.Client, name string, seek api.Seek, consent consent) error {
	result, err := client.Seek(ctx, name, seek, true)
	if err != nil {
		return err
	}
	var again, skipped int64
	for _, move := range result.Moves {
		if move.Before >= 0 {
			again += max(move.Before-move.After, 0)
			skipped += max(move.After-move.Before, 0)
		}
	}
	proceed, err := a.confirm(ctx, consent, fmt.Sprintf("move subscription %s in %s, to read %s again and skip %d",
		name, counted(len(result.Moves), "partition"), counted(again, "message"), skipped))
	if proceed {
		result, err = client.Seek(ctx, name, seek, false)
	}
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		return a.printJSON(result)
	}
	t := newTable("TOPIC", "PARTITION", "BEFORE", "AFTER")
	for _, move := range result.Moves {
		t.add(move.Topic, move.Partition, offsetCell(move.Before), move.After)
	}
	return a.printTables(t)
}

func newSubDeleteCommand(app *app) *cobra.Command {
	var consent consent
	cmd := &cobra.Command{
		Use:               "delete NAME",
		Short:             "Delete a subscription, but no messages",
		SuggestFor:        []string{"rm", "remove", "drop"},
		Example:           "  millrace sub delete billing --yes",
		Args:              arguments("NAME"),
		ValidArgsFunction: app.completeFirst(subscriptionNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			deletion, err := client.DeleteSubscription(ctx, args[0], true)
			if err != nil {
				return err
			}
			detail, err := client.Subscription(ctx, args[0])
			if err != nil {
				return err
			}
			proceed, err := app.confirm(ctx, consent, fmt.Sprintf("delete subscription %s and its place in %s, with %s unread",
				args[0], counted(len(detail.Partitions), "partition"), counted(detail.Lag, "message")))
			if proceed {
				deletion, err = client.DeleteSubscription(ctx, args[0], false)
			}
			if err != nil {
				return err
			}
			return app.printDeletion("subscription", deletion)
		}),
	}
	consent.addFlags(cmd)
	return cmd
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

func memberTable(members []api.Member) *table {
	t := newTable("MEMBER", "INSTANCE", "CLIENT", "HOST", "ASSIGNED")
	for _, m := range members {
		t.add(m.ID, m.InstanceID, m.ClientID, m.Host, partitionsCell(m.Assignment))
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
