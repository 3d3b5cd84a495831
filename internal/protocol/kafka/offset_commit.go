package kafka

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
)

// OffsetCommit, v0 to v10. An offset's age counts from when it arrives, so the
// timestamp of v1 has no effect.
func (r *request) offsetCommit(req *kmsg.OffsetCommitRequest) func() kmsg.Response {
	const epochsFrom = 9
	resp := kmsg.NewPtrOffsetCommitResponse()
	commits := offsetCommits{request: r, lookup: r.caller.Lookup(access.Read), denied: r.group(req.Group).Check(access.Read)}
	retention := time.Duration(min(max(0, req.RetentionTimeMillis), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
	for _, t := range req.Topics {
		commits.begin(topicRef{name: t.Topic, uuid: t.TopicID, byID: r.version >= 10})
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			answers[i].Partition = p.Partition
			offset := group.Offset{Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: emptyIfNull(p.Metadata), Retention: retention}
			commits.add(p.Partition, offset, &answers[i].ErrorCode)
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers})
	}

	ctx, cancel := r.groupContext()
	who := memberIdentity(req.MemberID, req.InstanceID)
	who.NoEpochs = r.version < epochsFrom
	receipt, err := r.group(req.Group).Commit(ctx, who, req.Generation, commits.offsets)
	return func() kmsg.Response {
		defer cancel()
		commits.answer(r.commitCode(cmp.Or(err, receipt.Wait(ctx)), epochsFrom))
		return resp
	}
}

// commitCode is groupCode for a commit, whose client knows the consumer protocol's
// errors from version epochsFrom.
func (r *request) commitCode(err error, epochsFrom int16) int16 {
	switch {
	case errors.Is(err, group.ErrFull), errors.Is(err, group.ErrTooLarge):
		return kerr.InvalidCommitOffsetSize.Code
	case r.version < epochsFrom && (errors.Is(err, group.ErrNotFound) || errors.Is(err, group.ErrStaleEpoch)):
		return kerr.IllegalGeneration.Code
	}
	return r.groupCode(err)
}

// offsetCommits gathers those of a request's offsets that can be committed, and
// answers the rest at once.
type offsetCommits struct {
	request  *request
	lookup   broker.Lookup
	topic    *catalog.Topic
	topicErr error
	// denied, if set, answers every offset.
	denied error

	offsets []group.Offset
	codes   []*int16 // where each of offsets is answered
}

func (c *offsetCommits) begin(topic topicRef) {
	c.topic, c.topicErr = c.request.groupTopic(&c.lookup, topic)
}

func (c *offsetCommits) add(index int32, offset group.Offset, code *int16) {
	var err error
	offset.Partition, err = c.request.groupPartition(&c.lookup, c.topic, c.topicErr, index)
	if *code = c.request.groupCode(cmp.Or(c.denied, err, offset.Check())); *code == 0 {
		c.offsets, c.codes = append(c.offsets, offset), append(c.codes, code)
	}
}

func (c *offsetCommits) answer(code int16) {
	for _, answer := range c.codes {
		*answer = code
	}
}
