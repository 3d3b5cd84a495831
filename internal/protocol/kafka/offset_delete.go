package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/partition"
)

// OffsetDelete, v0.
func (r *request) offsetDelete(req *kmsg.OffsetDeleteRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	resp := kmsg.NewPtrOffsetDeleteResponse()
	lookup, doomed := r.caller.Lookup(access.Read), map[string][]partition.ID{}
	for _, t := range req.Topics {
		topic, topicErr := r.groupTopic(&lookup, topicRef{name: t.Topic})
		answer := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			id, err := r.groupPartition(&lookup, topic, topicErr, p.Partition)
			if err == nil {
				doomed[t.Topic] = append(doomed[t.Topic], id)
			}
			answer.Partitions = append(answer.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: r.groupCode(err)})
		}
		resp.Topics = append(resp.Topics, answer)
	}

	subscribed, err := r.group(req.Group).DeleteOffsets(ctx, doomed)
	if err != nil {
		resp.ErrorCode, resp.Topics = r.groupCode(err), nil
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.ErrorCode == 0 && subscribed[t.Topic] {
				p.ErrorCode = kerr.GroupSubscribedToTopic.Code
			}
		}
	}
	return resp
}
