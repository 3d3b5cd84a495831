package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/partition"
)

// DescribeProducers, v0. Only a partition's leader answers for it.
func (r *request) describeProducers(req *kmsg.DescribeProducersRequest) kmsg.Response {
	ctx, cancel := r.txnContext()
	defer cancel()
	resp := kmsg.NewPtrDescribeProducersResponse()
	lookup := r.caller.Lookup(access.Read)
	seen := onlyOnce[partition.ID]{}
	for _, t := range req.Topics {
		topic, topicErr := lookup.Topic(ctx, t.Topic)
		answers := make([]kmsg.DescribeProducersResponseTopicPartition, len(t.Partitions))
		for i, index := range t.Partitions {
			var producers []partition.Producer
			id, err := r.dataPartition(&lookup, topic, unsureAsNotOwner(topicErr), index)
			if err == nil && !seen.first(id) {
				err = errRepeated
			} else if err == nil {
				producers, err = r.caller.Producers(ctx, id)
			}
			answer := &answers[i]
			answer.Partition = index
			answer.ErrorCode, answer.ErrorMessage = r.explain(err)
			for _, p := range producers {
				answer.ActiveProducers = append(answer.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
					CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.TxnStart,
				})
			}
		}
		resp.Topics = append(resp.Topics, kmsg.DescribeProducersResponseTopic{Topic: t.Topic, Partitions: answers})
	}
	return resp
}
