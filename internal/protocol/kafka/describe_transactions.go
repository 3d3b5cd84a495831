package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

// DescribeTransactions, v0. An id that is named twice is answered once.
func (r *request) describeTransactions(req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	ctx, cancel := r.txnContext()
	defer cancel()
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	seen := onlyOnce[string]{}
	for _, id := range req.TransactionalIDs {
		if !seen.first(id) {
			continue
		}
		t, err := r.txn(id).Describe(ctx)
		state := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: r.txnCode(err, 0)}
		if err == nil {
			state.State, state.ProducerID, state.ProducerEpoch = txnStateNames[t.State], t.Producer, t.Epoch
			state.TimeoutMillis, state.StartTimestamp, state.Topics = int32(t.Timeout.Milliseconds()), startMillis(t), txnTopics(t)
		}
		resp.TransactionStates = append(resp.TransactionStates, state)
	}
	return resp
}

func startMillis(t broker.Transaction) int64 {
	if t.Started.IsZero() {
		return -1
	}
	return t.Started.UnixMilli()
}

func txnTopics(t broker.Transaction) (topics []kmsg.DescribeTransactionsResponseTransactionStateTopic) {
	for _, p := range t.Partitions {
		if n := len(topics); n == 0 || topics[n-1].Topic != p.Topic {
			topics = append(topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: p.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, p.Index)
	}
	if t.Offsets {
		topics = append(topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: broker.ShortName(catalog.Groups), Partitions: t.OffsetPartitions})
	}
	return topics
}
