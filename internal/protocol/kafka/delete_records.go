package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/access"
)

// DeleteRecords, v0 to v2. The new start is replicated before it is answered.
func (r *request) deleteRecords(req *kmsg.DeleteRecordsRequest) kmsg.Response {
	ctx, cancel := r.adminContext(req.TimeoutMillis)
	defer cancel()
	// Trims made together share a commit.
	const atOnce = 64
	var trims errgroup.Group
	trims.SetLimit(atOnce)
	resp, lookup := kmsg.NewPtrDeleteRecordsResponse(), r.caller.Lookup(access.Delete)
	for _, t := range req.Topics {
		topic, topicErr := r.dataTopic(&lookup, topicRef{name: t.Topic})
		parts := make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			id, err := r.dataPartition(&lookup, topic, topicErr, p.Partition)
			parts[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: -1, ErrorCode: r.code(err)}
			if err != nil {
				continue
			}
			trims.Go(func() error {
				bounds, err := r.caller.Trim(ctx, topic, id, p.Offset)
				if parts[i].ErrorCode = r.code(err); err == nil {
					parts[i].LowWatermark = bounds.Start
				}
				return nil
			})
		}
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: parts})
	}
	_ = trims.Wait() // the errors are in the response
	return resp
}
