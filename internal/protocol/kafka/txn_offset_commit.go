package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/group"
)

// TxnOffsetCommit, v0 to v6. From v5 it adds the group to the transaction; before
// that, AddOffsetsToTxn must have.
func (r *request) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) func() kmsg.Response {
	resp := kmsg.NewPtrTxnOffsetCommitResponse()
	commits := offsetCommits{request: r, lookup: r.caller.Lookup(access.Read)}
	commits.denied = cmp.Or(r.txn(req.TransactionalID).Check(access.Write), r.group(req.Group).Check(access.Read))
	for _, t := range req.Topics {
		commits.begin(topicRef{name: t.Topic, uuid: t.TopicID, byID: r.version >= 6})
		answers := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			answers[i].Partition = p.Partition
			offset := group.Offset{Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: emptyIfNull(p.Metadata)}
			commits.add(p.Partition, offset, &answers[i].ErrorCode)
		}
		resp.Topics = append(resp.Topics, kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers})
	}
	if len(commits.offsets) == 0 {
		return func() kmsg.Response { return resp }
	}

	ctx, cancel := r.groupContext()
	receipt, err := r.group(req.Group).CommitInTxn(ctx, broker.TxnCommitter{
		TransactionalID: req.TransactionalID, Producer: req.ProducerID, Epoch: req.ProducerEpoch, Add: r.version >= 5,
		Member: memberIdentity(req.MemberID, req.InstanceID), Generation: req.Generation,
	}, commits.offsets)
	return func() kmsg.Response {
		defer cancel()
		commits.answer(r.txnCommitCode(cmp.Or(err, receipt.Wait(ctx))))
		return resp
	}
}

func (r *request) txnCommitCode(err error) int16 {
	const abortableFrom, epochsFrom = 4, 6
	switch wire := txnWireError(err); {
	case wire == nil:
		return r.commitCode(err, epochsFrom)
	case wire == kerr.ProducerFenced:
		return kerr.InvalidProducerEpoch.Code
	case wire == kerr.TransactionAbortable && r.version < abortableFrom:
		return kerr.InvalidTxnState.Code
	case wire == kerr.ConcurrentTransactions:
		return kerr.CoordinatorLoadInProgress.Code // which every client retries here
	default:
		return wire.Code
	}
}
