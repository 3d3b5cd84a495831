package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/txn"
)

var errInternalInTxn = refuse(kerr.TopicAuthorizationFailed, "a transaction cannot write to an internal topic")

// AddPartitionsToTxn, v0 to v3. Later versions are for Kafka's own brokers. It adds
// all of the partitions or none.
func (r *request) addPartitionsToTxn(req *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	lookup := r.caller.Lookup(access.Write)
	var ids []partition.ID
	var codes []*int16 // where each of ids is answered
	refused, denied := false, r.txn(req.TransactionalID).Check(access.Write)
	for _, t := range req.Topics {
		topic, topicErr := r.groupTopic(&lookup, topicRef{name: t.Topic})
		if topicErr == nil && topic.Internal() {
			topicErr = errInternalInTxn
		}
		answers := make([]kmsg.AddPartitionsToTxnResponseTopicPartition, len(t.Partitions))
		for i, index := range t.Partitions {
			id, err := r.groupPartition(&lookup, topic, cmp.Or(denied, topicErr), index)
			answers[i] = kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: r.txnCode(err, 0)}
			if refused = refused || err != nil; err == nil {
				ids, codes = append(ids, id), append(codes, &answers[i].ErrorCode)
			}
		}
		resp.Topics = append(resp.Topics, kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic, Partitions: answers})
	}

	code := kerr.OperationNotAttempted.Code
	if !refused {
		ctx, cancel := r.txnContext()
		defer cancel()
		code = r.txnCode(r.txn(req.TransactionalID).Add(ctx, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, ids), 2)
	}
	for _, answer := range codes {
		*answer = code
	}
	return resp
}
