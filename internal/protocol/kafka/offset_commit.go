package kafka

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/group"
)

// OffsetCommit, v0 to v10. Offsets do not expire, so the timestamp of v1 and the
// retention time of v2 to v4 have no effect.
func (r *request) offsetCommit(req *kmsg.OffsetCommitRequest) func() kmsg.Response {
	resp := kmsg.NewPtrOffsetCommitResponse()
	lookup := r.broker.Lookup(r.namespace)
	var offsets []group.Offset
	var codes []*int16 // where each of offsets is answered
	for _, t := range req.Topics {
		topic, topicErr := r.groupTopic(&lookup, topicRef{name: t.Topic, uuid: t.TopicID, byID: r.version >= 10})
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			id, err := r.groupPartition(&lookup, topic, topicErr, p.Partition)
			offset := group.Offset{Partition: id, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: emptyIfNull(p.Metadata)}
			err = cmp.Or(err, offset.Check())
			answers[i] = kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: r.groupCode(err)}
			if err == nil {
				offsets, codes = append(offsets, offset), append(codes, &answers[i].ErrorCode)
			}
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers})
	}

	ctx, cancel := r.groupContext()
	receipt, err := r.group(req.Group).Commit(ctx, memberIdentity(req.MemberID, req.InstanceID), req.Generation, offsets)
	return func() kmsg.Response {
		defer cancel()
		code := r.groupCode(cmp.Or(err, receipt.Wait(ctx)))
		if errors.Is(err, group.ErrFull) {
			code = kerr.InvalidCommitOffsetSize.Code
		}
		for _, answer := range codes {
			*answer = code
		}
		return resp
	}
}
