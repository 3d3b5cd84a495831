package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newTxnCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "txn",
		Short:      "List, describe, abort and resolve transactions",
		SuggestFor: []string{"transaction", "transactions", "tx"},
	}
	cmd.AddCommand(newTxnListCommand(app), newTxnDescribeCommand(app), newTxnAbortCommand(app), newTxnResolveCommand(app))
	return cmd
}

func newTxnListCommand(app *app) *cobra.Command {
	var (
		filter  api.TransactionFilter
		hanging bool
	)
	cmd := &cobra.Command{
		Use:        "list [PREFIX]",
		Short:      "List the transactions that have not ended",
		SuggestFor: []string{"ls"},
		Example: `  millrace txn list
  millrace txn list --topic orders --hanging`,
		Args: arguments("[PREFIX]"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			filter.Prefix = strings.Join(args, "")
			if hanging && (filter.All || filter.Prefix != "") {
				return usagef("a hanging transaction has no id: --hanging goes only with --topic")
			}
			if hanging {
				return app.listHanging(ctx, client, filter.Topic)
			}
			transactions, err := allTransactions(ctx, client, filter)
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return printJSONRows(app, transactions)
			}
			return app.printTables(transactionTable(transactions...))
		}),
	}
	cmd.Flags().StringVarP(&filter.Topic, "topic", "t", "", "only those that write to the topic `NAME`")
	cmd.Flags().BoolVarP(&filter.All, "all", "a", false, "every transactional id, with its last transaction")
	cmd.Flags().BoolVar(&hanging, "hanging", false, "search the partitions for open transactions that no coordinator will end")
	completeFlag(cmd, "topic", app.completeNames(topicNames))
	return cmd
}

func allTransactions(ctx context.Context, client *api.Client, filter api.TransactionFilter) ([]api.Transaction, error) {
	return allPages(func(after string) ([]api.Transaction, string, error) {
		page, err := client.Transactions(ctx, filter, after)
		return page.Transactions, page.Next, err
	})
}

func (a *app) listHanging(ctx context.Context, client *api.Client, topic string) error {
	found, err := client.HangingTransactions(ctx, topic)
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		return printJSONRows(a, found)
	}
	t := newTable("TOPIC", "PARTITION", "PRODUCER", "EPOCH", "START", "IDLE")
	for _, h := range found {
		t.add(h.Topic, h.Partition, h.Producer, h.Epoch, h.Start, age(h.LastWrite))
	}
	return a.printTables(t)
}

func newTxnDescribeCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "describe ID",
		Short:             "Show a transactional id's producer, and its last transaction",
		SuggestFor:        []string{"show", "get", "info"},
		Example:           "  millrace txn describe billing-1",
		Args:              arguments("ID"),
		ValidArgsFunction: app.completeFirst(transactionIDs),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			found, err := client.Transaction(ctx, args[0])
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return app.printJSON(found)
			}
			t := newTable()
			t.add("Transaction", found.ID)
			t.add("State", found.State)
			t.add("Producer", found.Producer)
			t.add("Epoch", found.Epoch)
			t.add("Coordinator", found.Coordinator)
			t.add("Timeout", lagTime(found.TimeoutSeconds))
			t.add("Started", timeCell(found.Started))
			t.add("Updated", timeCell(found.Updated))
			t.add("Partitions", partitionsCell(found.Partitions))
			t.add("Commits offsets", found.Offsets)
			return app.printTables(t)
		}),
	}
}

func transactionTable(transactions ...api.Transaction) *table {
	t := newTable("TRANSACTION", "STATE", "AGE", "TIMEOUT", "PARTITIONS")
	for _, x := range transactions {
		var open any = ""
		if x.Active {
			open = age(x.Started)
		}
		t.add(x.ID, x.State, open, lagTime(x.TimeoutSeconds), partitionsCell(x.Partitions))
	}
	return t
}

func age(since time.Time) time.Duration { return max(time.Since(since), 0).Round(time.Second) }

func timeCell(when time.Time) string {
	if when.IsZero() {
		return ""
	}
	return when.Local().Format(time.RFC3339)
}
