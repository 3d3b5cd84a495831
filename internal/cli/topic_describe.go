package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newTopicDescribeCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "describe NAME",
		Short:             "Show a topic's settings, what each partition holds, and open transactions",
		SuggestFor:        []string{"show", "get", "info"},
		Example:           "  millrace topic describe orders",
		Args:              arguments("NAME"),
		ValidArgsFunction: app.completeFirst(topicNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			return app.describeTopic(ctx, client, args[0])
		}),
	}
}

func (a *app) describeTopic(ctx context.Context, client *api.Client, name string) error {
	topic, err := client.Topic(ctx, name)
	if err != nil {
		return err
	}
	partitions, err := client.Partitions(ctx, name)
	if err != nil {
		return err
	}
	transactions := a.holdingBack(ctx, client, name, partitions)
	if a.wantsJSON() {
		return a.printJSON(struct {
			api.Topic
			Details      []api.Partition   `json:"partitionDetails"`
			Transactions []api.Transaction `json:"transactions,omitempty"`
		}{topic, partitions, transactions})
	}
	for _, p := range partitions {
		if p.Error != "" {
			a.notef("Partition %d did not answer: %s", p.Partition, p.Error)
		}
	}
	tables := []*table{topicTable(topic)}
	if topic.BrokerPool != "" || topic.StoragePool != "" {
		pools := newTable("BROKERS", "STORAGE")
		pools.add(poolName(topic.BrokerPool), poolName(topic.StoragePool))
		tables = append(tables, pools)
	}
	tables = append(tables, settingsTable(topic), partitionsTable(partitions))
	if len(transactions) > 0 {
		tables = append(tables, transactionTable(transactions...))
	}
	return a.printTables(tables...)
}

// holdingBack returns the transactions that keep readers from a partition's end.
func (a *app) holdingBack(ctx context.Context, client *api.Client, topic string, partitions []api.Partition) []api.Transaction {
	unexplained := map[int32]bool{}
	for _, p := range partitions {
		if p.Stable < p.End {
			unexplained[p.Partition] = true
		}
	}
	if len(unexplained) == 0 {
		return nil
	}
	a.notef("In %s, readers of committed messages wait at STABLE for an open transaction.", counted(len(unexplained), "partition"))
	transactions, err := allTransactions(ctx, client, api.TransactionFilter{Topic: topic})
	if err != nil {
		a.notef("The transactions cannot be listed: %v", err)
		return nil
	}
	for _, t := range transactions {
		for _, partition := range t.Partitions[topic] {
			delete(unexplained, partition)
		}
	}
	if len(unexplained) > 0 {
		a.notef("Not all are listed, so one has just ended or is hanging: see 'millrace txn list --hanging --topic %s'.", topic)
	}
	return transactions
}

// settingsTable leaves out the defaults that have no effect.
func settingsTable(topic api.Topic) *table {
	t := newTable("SETTING", "VALUE", "SOURCE")
	for _, setting := range topic.Settings {
		switch {
		case setting.Set && setting.NoEffect:
			t.add(setting.Name, setting.Value, "set, no effect")
		case setting.Set:
			t.add(setting.Name, setting.Value, "set")
		case setting.Inherited:
			t.add(setting.Name, setting.Value, "policy")
		case !setting.NoEffect:
			t.add(setting.Name, setting.Value, "default")
		}
	}
	return t
}

func partitionsTable(partitions []api.Partition) *table {
	t := newTable("PARTITION", "OWNER", "EPOCH", "START", "STABLE", "END", "SIZE")
	for _, p := range partitions {
		if p.Error != "" {
			t.add(p.Partition, p.Owner, p.Epoch, "", "", "", "")
		} else {
			t.add(p.Partition, p.Owner, p.Epoch, p.Start, p.Stable, p.End, byteSize(p.Bytes))
		}
	}
	return t
}
