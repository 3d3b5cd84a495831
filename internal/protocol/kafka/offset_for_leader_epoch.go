package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/partition"
)

// OffsetForLeaderEpoch, v0 to v4.
func (r *request) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	lookup, leading := r.caller.Lookup(access.Describe), r.leading()
	defer leading.close()
	for _, t := range req.Topics {
		topic, topicErr := r.dataTopic(&lookup, topicRef{name: t.Topic})
		out := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			var end partition.Position
			id, err := r.dataPartition(&lookup, topic, topicErr, p.Partition)
			if err == nil {
				end, err = r.epochEnd(&leading, id, p)
			}
			if err != nil {
				end = nowhere
			}
			out.Partitions = append(out.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, ErrorCode: r.code(err), LeaderEpoch: end.Epoch, EndOffset: end.Offset,
			})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func (r *request) epochEnd(leading *leading, id partition.ID, p kmsg.OffsetForLeaderEpochRequestTopicPartition) (partition.Position, error) {
	ctx, err := leading.begin(id, p.CurrentLeaderEpoch)
	if err != nil || p.LeaderEpoch < 0 {
		return nowhere, err
	}
	end, err := r.caller.EpochEnd(ctx, id, p.LeaderEpoch)
	leading.end(err)
	return end, err
}
