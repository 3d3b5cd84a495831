package httpapi

import (
	"context"
	"slices"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

func (s *server) listTransactions(ctx context.Context, r *request) (api.TransactionPage, error) {
	topic := r.query.Get("topic")
	if topic != "" {
		if _, err := r.caller.Topic(ctx, topic); err != nil {
			return api.TransactionPage{}, err
		}
	}
	all, err := r.caller.Transactions(ctx)
	if err != nil {
		return api.TransactionPage{}, err
	}
	all = slices.DeleteFunc(all, func(t broker.Transaction) bool {
		writes := slices.ContainsFunc(t.Partitions, func(p broker.TxnPartition) bool { return p.Topic == topic })
		return topic != "" && !writes || r.query.Get("all") != "true" && !t.State.Active()
	})
	transactions, next, err := page(r, all, func(t broker.Transaction) string { return t.ID })
	return api.TransactionPage{Transactions: translate(transactions, transaction), Next: next}, err
}

func (s *server) describeTransaction(ctx context.Context, r *request) (api.Transaction, error) {
	found, err := r.caller.DescribeTransaction(ctx, r.PathValue("id"))
	return transaction(found), err
}

func (s *server) abortTransaction(ctx context.Context, r *request) (api.EndedTransaction, error) {
	if len(r.body) > 0 {
		return api.EndedTransaction{}, refuse(api.InvalidRequest, "this route takes no body")
	}
	before, err := r.caller.AbortTransaction(ctx, r.PathValue("id"), r.dryRun)
	return api.EndedTransaction{Before: transaction(before), Outcome: api.Abort, DryRun: r.dryRun}, err
}

func (s *server) resolveTransaction(ctx context.Context, r *request) (api.EndedTransaction, error) {
	body, err := decode[api.Resolution](r)
	if err != nil {
		return api.EndedTransaction{}, err
	}
	if body.Outcome != api.Commit && body.Outcome != api.Abort {
		return api.EndedTransaction{}, refuse(api.InvalidRequest, `outcome must be "commit" or "abort"`)
	}
	before, err := r.caller.ResolveTransaction(ctx, r.PathValue("id"), body.Outcome == api.Commit, r.dryRun)
	return api.EndedTransaction{Before: transaction(before), Outcome: body.Outcome, DryRun: r.dryRun}, err
}

func (s *server) listHanging(ctx context.Context, r *request) (api.HangingList, error) {
	found, err := r.caller.HangingTransactions(ctx, r.query.Get("topic"))
	return api.HangingList{Hanging: translate(found, hanging)}, err
}

func (s *server) abortHanging(ctx context.Context, r *request) (api.AbortedHanging, error) {
	body, err := decode[api.HangingAbort](r)
	if err != nil {
		return api.AbortedHanging{}, err
	}
	if body.Topic == "" || body.Partition == nil || body.Producer == nil {
		return api.AbortedHanging{}, refuse(api.InvalidRequest, "give topic, partition and producer")
	}
	before, err := r.caller.AbortHanging(ctx, body.Topic, *body.Partition, *body.Producer, r.dryRun)
	return api.AbortedHanging{Before: hanging(before), DryRun: r.dryRun}, err
}

func transaction(t broker.Transaction) api.Transaction {
	partitions := map[string][]int32{}
	for _, p := range t.Partitions {
		partitions[p.Topic] = append(partitions[p.Topic], p.Index)
	}
	for _, indexes := range partitions {
		slices.Sort(indexes)
	}
	return api.Transaction{
		ID: t.ID, State: string(t.State), Active: t.State.Active(), Producer: t.Producer, Epoch: t.Epoch,
		Coordinator: int32(t.Coordinator), TimeoutSeconds: t.Timeout.Seconds(),
		Started: t.Started.UTC(), Updated: t.Updated.UTC(), Partitions: partitions, Offsets: t.Offsets,
	}
}

func hanging(h broker.Hanging) api.Hanging {
	return api.Hanging{Topic: h.Topic, Partition: h.Index, Producer: h.Producer, Epoch: h.Epoch, Start: h.Start, LastWrite: h.LastWrite.UTC()}
}
