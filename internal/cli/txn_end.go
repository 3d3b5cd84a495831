package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newTxnAbortCommand(app *app) *cobra.Command {
	var (
		topic     string
		partition int32
		producer  int64
		consent   consent
	)
	cmd := &cobra.Command{
		Use:   "abort [ID]",
		Short: "Abort an open transaction, so that readers can go past it",
		Long: `Abort an open transaction, so that readers can go past it.

Its producer is fenced, and must start again. A hanging transaction, which
'millrace txn list --hanging' finds, has no id: name its partition and producer.`,
		SuggestFor: []string{"kill", "rollback", "cancel", "delete"},
		Example: `  millrace txn abort billing-1 --dry-run
  millrace txn abort --topic orders -p 3 --producer 4097 --yes`,
		Args:              arguments("[ID]"),
		ValidArgsFunction: app.completeFirst(transactionIDs),
	}
	cmd.Flags().StringVarP(&topic, "topic", "t", "", "the `NAME` of a hanging transaction's topic")
	cmd.Flags().Int32VarP(&partition, "partition", "p", 0, "its partition's `number`")
	cmd.Flags().Int64Var(&producer, "producer", 0, "its producer's `number`")
	cmd.MarkFlagsRequiredTogether("topic", "partition", "producer")
	consent.addFlags(cmd)
	completeFlag(cmd, "topic", app.completeNames(topicNames))
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
		switch hanging := cmd.Flags().Changed("topic"); {
		case hanging == (len(args) > 0), len(args) > 0 && args[0] == "":
			return usagef("give either a transaction's ID, or --topic, --partition and --producer")
		case hanging:
			return app.abortHanging(ctx, client, api.HangingAbort{Topic: topic, Partition: &partition, Producer: &producer}, consent)
		}
		return app.endTransaction(ctx, consent, func(dryRun bool) (api.EndedTransaction, error) {
			return client.AbortTransaction(ctx, args[0], dryRun)
		})
	})
	return cmd
}

func newTxnResolveCommand(app *app) *cobra.Command {
	var (
		commit, abort bool
		consent       consent
	)
	cmd := &cobra.Command{
		Use:   "resolve ID --commit | --abort",
		Short: "Decide a prepared transaction whose owner has gone",
		Long: `Decide a prepared transaction whose owner has gone.

A transaction that is prepared for a two-phase commit never times out. Give it the
outcome that its other participants have, or they will disagree for good.`,
		SuggestFor:        []string{"commit", "decide"},
		Example:           "  millrace txn resolve billing-1 --commit",
		Args:              arguments("ID"),
		ValidArgsFunction: app.completeFirst(transactionIDs),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			if commit == abort {
				return usagef("give either --commit or --abort")
			}
			outcome := api.Abort
			if commit {
				outcome = api.Commit
			}
			return app.endTransaction(ctx, consent, func(dryRun bool) (api.EndedTransaction, error) {
				return client.ResolveTransaction(ctx, args[0], outcome, dryRun)
			})
		}),
	}
	cmd.Flags().BoolVar(&commit, "commit", false, "let readers have its messages")
	cmd.Flags().BoolVar(&abort, "abort", false, "discard its messages")
	consent.addFlags(cmd)
	return cmd
}

func (a *app) endTransaction(ctx context.Context, consent consent, end func(dryRun bool) (api.EndedTransaction, error)) error {
	ended, err := end(true)
	if err != nil {
		return err
	}
	t := ended.Before
	plan := fmt.Sprintf("%s transaction %s, begun %s ago", ended.Outcome, t.ID, age(t.Started))
	if len(t.Partitions) > 0 {
		plan += ", with its messages in " + partitionsCell(t.Partitions)
	}
	if t.Offsets {
		plan += ", with its subscription's offsets"
	}
	proceed, err := a.confirm(ctx, consent, plan+", and fence its producer")
	if proceed {
		ended, err = end(false)
	}
	switch {
	case err != nil:
		return err
	case a.wantsJSON():
		return a.printJSON(ended)
	case proceed && ended.Outcome == api.Commit:
		a.notef("Committed transaction %s.", t.ID)
	case proceed:
		a.notef("Aborted transaction %s.", t.ID)
	}
	return nil
}

func (a *app) abortHanging(ctx context.Context, client *api.Client, which api.HangingAbort, consent consent) error {
	aborted, err := client.AbortHanging(ctx, which, true)
	if err != nil {
		return err
	}
	h := aborted.Before
	proceed, err := a.confirm(ctx, consent, fmt.Sprintf("abort what producer %d wrote to partition %d of %s from offset %d on", h.Producer, h.Partition, h.Topic, h.Start))
	if proceed {
		aborted, err = client.AbortHanging(ctx, which, false)
	}
	switch {
	case err != nil:
		return err
	case a.wantsJSON():
		return a.printJSON(aborted)
	case proceed:
		a.notef("Aborted the transaction.")
	}
	return nil
}
