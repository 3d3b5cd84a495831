package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newTopicAlterCommand(app *app) *cobra.Command {
	var (
		partitions      int32
		settings, unset []string
		consent         consent
	)
	cmd := &cobra.Command{
		Use:   "alter NAME",
		Short: "Change a topic's settings, or add partitions",
		Long: `Change a topic's settings, or add partitions.

Shortening retention or turning compaction on deletes messages, so it asks first.`,
		SuggestFor: []string{"update", "edit", "set", "config"},
		Example: `  millrace topic alter orders -c retention.ms=2592000000
  millrace topic alter orders -p 24 --unset max.message.bytes --dry-run`,
		Args:              arguments("NAME"),
		ValidArgsFunction: app.completeFirst(topicNames),
	}
	cmd.Flags().Int32VarP(&partitions, "partitions", "p", 0, "the new, larger number of partitions")
	cmd.Flags().StringArrayVarP(&settings, "config", "c", nil, "a setting, as `key=value`; may be repeated")
	cmd.Flags().StringArrayVar(&unset, "unset", nil, "return the setting `key` to its default; may be repeated")
	consent.addFlags(cmd)
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) (err error) {
		change := api.Alteration{Partitions: ifGiven(cmd, "partitions", partitions), Unset: unset}
		if change.Set, err = parseSettings(settings); err != nil {
			return err
		}
		if change.Partitions == nil && len(settings)+len(unset) == 0 {
			return usagef("nothing to change: give -p, -c or --unset")
		}
		return app.alterTopic(ctx, client, args[0], change, consent)
	})
	return cmd
}

func (a *app) alterTopic(ctx context.Context, client *api.Client, name string, change api.Alteration, consent consent) error {
	altered, err := client.AlterTopic(ctx, name, change, true)
	if err != nil {
		return err
	}
	if lost := losses(altered.Before, altered.After); lost != "" {
		if _, err := a.confirm(ctx, consent, fmt.Sprintf("delete the messages of %s that %s", name, lost)); err != nil {
			return err
		}
	} else if consent.dryRun {
		a.notef("Nothing was changed.")
	}
	if !consent.dryRun {
		if altered, err = client.AlterTopic(ctx, name, change, false); err != nil {
			return err
		}
	}
	a.noteIdleSettings(altered.After, change.Set)
	if a.wantsJSON() {
		return a.printJSON(altered)
	}
	t := newTable("SETTING", "BEFORE", "AFTER")
	if change.Partitions != nil {
		t.add("partitions", altered.Before.Partitions, altered.After.Partitions)
		a.notef("With more partitions, a key's new messages may go to another partition than its old ones.")
	}
	for _, setting := range altered.After.Settings {
		before := altered.Before.Setting(setting.Name)
		if _, given := change.Set[setting.Name]; given || before != setting.Value {
			t.add(setting.Name, before, setting.Value)
		}
	}
	return a.printTables(t)
}

// losses describes the messages that a change lets go.
func losses(before, after api.Topic) string {
	var cuts, clauses []string
	for _, name := range []string{"retention.ms", "retention.bytes"} {
		if was, now := retention(before, name), retention(after, name); now >= 0 && (was < 0 || now < was) {
			cuts = append(cuts, fmt.Sprintf("%s=%d", name, now))
		}
	}
	if len(cuts) > 0 {
		clauses = append(clauses, "are beyond "+strings.Join(cuts, " or "))
	}
	if isCompacted(after) && !isCompacted(before) {
		clauses = append(clauses, "are not the last of their key")
	}
	return strings.Join(clauses, ", or that ")
}

// retention returns one of the limits on it, or -1 if that does not apply.
func retention(topic api.Topic, setting string) int64 {
	if !strings.Contains(topic.Setting("cleanup.policy"), "delete") {
		return -1
	}
	limit, _ := strconv.ParseInt(topic.Setting(setting), 10, 64)
	return limit
}

func isCompacted(topic api.Topic) bool {
	return strings.Contains(topic.Setting("cleanup.policy"), "compact")
}
