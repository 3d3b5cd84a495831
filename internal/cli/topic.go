package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newTopicCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "topic",
		Short:      "Create, list, describe, alter, trim and delete topics",
		SuggestFor: []string{"topics"},
	}
	cmd.AddCommand(
		newTopicCreateCommand(app), newTopicListCommand(app), newTopicDescribeCommand(app),
		newTopicAlterCommand(app), newTopicTrimCommand(app), newTopicDeleteCommand(app),
	)
	return cmd
}

// newTopicFlags describe a topic that is to be created.
type newTopicFlags struct {
	partitions int32
	replicas   int
	settings   []string
}

func (f *newTopicFlags) add(cmd *cobra.Command, defaultPartitions string) {
	cmd.Flags().Int32VarP(&f.partitions, "partitions", "p", 0, "the number of partitions (default: "+defaultPartitions+")")
	cmd.Flags().IntVarP(&f.replicas, "replicas", "r", 0, "the replication factor (default: the server's)")
	cmd.Flags().StringArrayVarP(&f.settings, "config", "c", nil, "a setting, as `key=value`; may be repeated")
}

func (f *newTopicFlags) resolve(cmd *cobra.Command, name string) (topic api.NewTopic, err error) {
	topic = api.NewTopic{Name: name, Partitions: ifGiven(cmd, "partitions", f.partitions), Replicas: ifGiven(cmd, "replicas", f.replicas)}
	topic.Settings, err = parseSettings(f.settings)
	return topic, err
}

func newTopicCreateCommand(app *app) *cobra.Command {
	var flags newTopicFlags
	cmd := &cobra.Command{
		Use:        "create NAME",
		Short:      "Create a topic",
		SuggestFor: []string{"add", "new"},
		Example: `  millrace topic create orders -p 12
  millrace topic create audit -c retention.ms=-1`,
		Args: arguments("NAME"),
	}
	flags.add(cmd, "the server's")
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
		request, err := flags.resolve(cmd, args[0])
		if err != nil {
			return err
		}
		topic, err := client.CreateTopic(ctx, request)
		if err != nil {
			return err
		}
		app.noteIdleSettings(topic, request.Settings)
		if app.wantsJSON() {
			return app.printJSON(topic)
		}
		return app.printTables(topicTable(topic))
	})
	return cmd
}

func newTopicListCommand(app *app) *cobra.Command {
	var contains string
	cmd := &cobra.Command{
		Use:        "list [PREFIX]",
		Short:      "List topics",
		SuggestFor: []string{"ls"},
		Example: `  millrace topic list
  millrace topic list orders. -o json
  millrace topic list --contains refund`,
		Args: arguments("[PREFIX]"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			topics, err := allPages(func(after string) ([]api.Topic, string, error) {
				page, err := client.SearchTopics(ctx, strings.Join(args, ""), contains, after)
				return page.Topics, page.Next, err
			})
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return printJSONRows(app, topics)
			}
			return app.printTables(topicTable(topics...))
		}),
	}
	cmd.Flags().StringVar(&contains, "contains", "", "list only names that have this `text` in them, in either case")
	return cmd
}

func newTopicDeleteCommand(app *app) *cobra.Command {
	var consent consent
	cmd := &cobra.Command{
		Use:        "delete NAME",
		Short:      "Delete a topic and its messages",
		SuggestFor: []string{"rm", "remove", "drop"},
		Example: `  millrace topic delete orders --dry-run
  millrace topic delete orders --yes`,
		Args:              arguments("NAME"),
		ValidArgsFunction: app.completeFirst(topicNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			partitions, err := client.Partitions(ctx, args[0])
			if err != nil {
				return err
			}
			if _, err := app.confirm(ctx, consent, fmt.Sprintf("delete topic %s, with %s", args[0], contents(partitions))); err != nil {
				return err
			}
			deletion, err := client.DeleteTopic(ctx, args[0], consent.dryRun)
			if err != nil {
				return err
			}
			return app.printDeletion("topic", deletion)
		}),
	}
	consent.addFlags(cmd)
	return cmd
}

func (a *app) printDeletion(kind string, deletion api.Deletion) error {
	if a.wantsJSON() {
		return a.printJSON(deletion)
	}
	if !deletion.DryRun {
		a.notef("Deleted %s %s.", kind, deletion.Name)
	}
	return nil
}

// contents says what partitions hold, counting offsets as messages.
func contents(partitions []api.Partition) string {
	var messages, bytes, silent int64
	for _, p := range partitions {
		if p.Error != "" {
			silent++
			continue
		}
		messages, bytes = messages+p.End-p.Start, bytes+p.Bytes
	}
	text := fmt.Sprintf("%s (%s) in %s", counted(messages, "message"), byteSize(bytes), counted(len(partitions), "partition"))
	if silent > 0 {
		text += fmt.Sprintf(", and whatever is in the %d that did not answer", silent)
	}
	return text
}

func topicTable(topics ...api.Topic) *table {
	t := newTable("TOPIC", "PARTITIONS", "REPLICAS", "DURABILITY")
	for _, topic := range topics {
		t.add(topic.Name, topic.Partitions, topic.Replicas, topic.Durability)
	}
	return t
}

func (a *app) noteIdleSettings(topic api.Topic, given map[string]string) {
	for _, setting := range topic.Settings {
		if _, ok := given[setting.Name]; ok && setting.NoEffect {
			a.notef("%s is accepted, but has no effect in Millrace.", setting.Name)
		}
	}
}

func parseSettings(pairs []string) (map[string]string, error) {
	settings := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usagef("-c takes key=value, not %q", pair)
		}
		if _, repeated := settings[name]; repeated {
			return nil, usagef("-c gives %q twice", name)
		}
		settings[name] = value
	}
	return settings, nil
}

// ifGiven returns a flag's value, or nil if the flag was left out.
func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}

func allPages[Item any](fetch func(after string) (items []Item, next string, err error)) (all []Item, err error) {
	for after := ""; ; {
		var items []Item
		if items, after, err = fetch(after); err != nil {
			return nil, err
		}
		if all = append(all, items...); after == "" {
			return all, nil
		}
	}
}
