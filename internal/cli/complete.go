package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

// completionTimeout keeps a missing server from freezing the shell.
const completionTimeout = 2 * time.Second

// nameLister returns the first page of the names that begin with prefix.
type nameLister func(ctx context.Context, client *api.Client, prefix string) []string

func topicNames(ctx context.Context, client *api.Client, prefix string) (names []string) {
	page, _ := client.Topics(ctx, prefix, "")
	for _, topic := range page.Topics {
		names = append(names, topic.Name)
	}
	return names
}

func subscriptionNames(ctx context.Context, client *api.Client, prefix string) (names []string) {
	page, _ := client.Subscriptions(ctx, prefix, "")
	for _, subscription := range page.Subscriptions {
		names = append(names, subscription.Name)
	}
	return names
}

func queueNames(ctx context.Context, client *api.Client, prefix string) (names []string) {
	page, _ := client.Queues(ctx, prefix, "")
	for _, queue := range page.Queues {
		names = append(names, queue.Queue)
	}
	return names
}

func transactionIDs(ctx context.Context, client *api.Client, prefix string) (ids []string) {
	page, _ := client.Transactions(ctx, api.TransactionFilter{Prefix: prefix}, "")
	for _, transaction := range page.Transactions {
		ids = append(ids, transaction.ID)
	}
	return ids
}

// completeNames offers names from the server, or none if it does not answer.
func (a *app) completeNames(list nameLister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		a.ctx, a.stdin = ctx, nil // Nobody would see a question.
		client, err := a.client()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		// A tab or a line break would be read as part of the shell's protocol.
		names := slices.DeleteFunc(list(ctx, client, prefix), func(name string) bool { return printable(name) != name })
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFirst offers names for the first argument, and files for the others.
func (a *app) completeFirst(list nameLister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.completeNames(list)(cmd, args, prefix)
	}
}
