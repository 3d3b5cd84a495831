package kafka

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/txn"
)

// knownTxnStates includes two of Kafka's that no transaction is ever seen in.
var knownTxnStates = append(slices.Collect(maps.Values(txnStateNames)), "PrepareEpochFence", "Dead")

// ListTransactions, v0 to v2. A client asks every broker for the ids it coordinates.
func (r *request) listTransactions(req *kmsg.ListTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrListTransactionsResponse()
	matches, ok := wholeMatcher(emptyIfNull(req.TransactionalIDPattern))
	if !ok {
		resp.ErrorCode = kerr.InvalidRegularExpression.Code
		return resp
	}
	states, producers := onlyOnce[string]{}, onlyOnce[int64]{}
	for _, name := range req.StateFilters {
		if states.first(name) && !slices.Contains(knownTxnStates, name) {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
	}
	for _, id := range req.ProducerIDFilters {
		producers[id] = true
	}

	ctx, cancel := r.txnContext()
	defer cancel()
	list, err := r.caller.LocalTransactions(ctx)
	if err != nil {
		resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code // the one that clients retry here
		return resp
	}
	now := time.Now().UnixMilli()
	for _, t := range list {
		state := txnStateNames[t.State]
		if (len(states) == 0 || states[state]) && (len(producers) == 0 || producers[t.Producer]) &&
			(req.DurationFilterMillis < 0 || now-startMillis(t) > req.DurationFilterMillis) && matches(t.ID) {
			resp.TransactionStates = append(resp.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: t.ID, ProducerID: t.Producer, TransactionState: state})
		}
	}
	return resp
}

// wholeMatcher matches ids against a pattern from end to end. An empty one matches all.
func wholeMatcher(pattern string) (matches func(id string) bool, ok bool) {
	if pattern == "" || len(pattern) > txn.MaxIDBytes {
		return func(string) bool { return true }, pattern == ""
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, false
	}
	re.Longest()
	return func(id string) bool { return slices.Equal(re.FindStringIndex(id), []int{0, len(id)}) }, true
}
