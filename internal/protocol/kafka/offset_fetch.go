package kafka

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
)

type (
	fetchedTopic  = kmsg.OffsetFetchResponseGroupTopic
	fetchedOffset = kmsg.OffsetFetchResponseGroupTopicPartition
)

// OffsetFetch, v0 to v10. An unknown group, topic name or partition has offset -1
// and no error. One that a request repeats is answered once.
func (r *request) offsetFetch(req *kmsg.OffsetFetchRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	if r.version < 8 {
		return r.offsetFetchOfOneGroup(ctx, req)
	}
	resp, seen := kmsg.NewPtrOffsetFetchResponse(), onlyOnce[string]{}
	for _, g := range req.Groups {
		if seen.first(g.Group) {
			topics, err := r.fetchOffsets(ctx, g, req.RequireStable)
			if err == nil && r.version >= 9 && (g.MemberID != nil || g.MemberEpoch >= 0) {
				err = r.group(g.Group).CheckMember(ctx, emptyIfNull(g.MemberID), g.MemberEpoch)
			}
			if err != nil {
				topics = nil
			}
			resp.Groups = append(resp.Groups, kmsg.OffsetFetchResponseGroup{Group: g.Group, Topics: topics, ErrorCode: r.groupCode(err)})
		}
	}
	return resp
}

func (r *request) offsetFetchOfOneGroup(ctx context.Context, req *kmsg.OffsetFetchRequest) kmsg.Response {
	g := kmsg.OffsetFetchRequestGroup{Group: req.Group}
	if req.Topics != nil || r.version < 2 {
		g.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, t := range req.Topics {
		g.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
	}
	topics, err := r.fetchOffsets(ctx, g, req.RequireStable)

	resp := kmsg.NewPtrOffsetFetchResponse()
	if resp.ErrorCode = r.groupCode(err); err != nil && r.version >= 2 {
		return resp
	}
	for _, t := range topics {
		answer := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			p.ErrorCode = cmp.Or(resp.ErrorCode, p.ErrorCode) // v0 and v1 have nowhere else to put it
			answer.Partitions = append(answer.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, answer)
	}
	return resp
}

// fetchOffsets lists the partitions asked for, even when it fails.
func (r *request) fetchOffsets(ctx context.Context, g kmsg.OffsetFetchRequestGroup, stable bool) ([]fetchedTopic, error) {
	if g.Topics == nil {
		return r.fetchAllOffsets(ctx, g.Group, stable)
	}
	var (
		lookup  = r.caller.Lookup(access.Describe)
		topics  []fetchedTopic
		ids     []partition.ID
		answers []*fetchedOffset // for each of ids
		seen    = onlyOnce[partition.ID]{}
		unsure  error
	)
	for _, t := range g.Topics {
		topic, topicErr := r.groupTopic(&lookup, topicRef{name: t.Topic, uuid: t.TopicID, byID: r.version >= 10})
		partitions := make([]fetchedOffset, 0, len(t.Partitions))
		for _, index := range t.Partitions {
			id, err := r.groupPartition(&lookup, topic, topicErr, index)
			if err == nil && !seen.first(id) {
				continue
			}
			partitions = append(partitions, noOffset(index))
			switch answer := &partitions[len(partitions)-1]; {
			case err == nil:
				ids, answers = append(ids, id), append(answers, answer)
			case errors.Is(err, errUnknownTopicID), errors.Is(err, access.ErrDenied):
				answer.ErrorCode = r.code(err)
			case errors.Is(err, broker.ErrUnavailable):
				unsure = err
			}
		}
		topics = append(topics, fetchedTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions})
	}
	if unsure != nil {
		return topics, unsure
	}
	offsets, err := r.group(g.Group).Offsets(ctx, ids)
	for i, offset := range offsets {
		*answers[i] = fetched(offset, stable)
	}
	return topics, err
}

func (r *request) fetchAllOffsets(ctx context.Context, name string, stable bool) ([]fetchedTopic, error) {
	committed, err := r.group(name).AllOffsets(ctx)
	topics := make([]fetchedTopic, len(committed))
	for i, t := range committed {
		topics[i] = fetchedTopic{Topic: broker.ShortName(t.Topic), TopicID: r.topicUUID(t.Topic.ID)}
		for _, offset := range t.Offsets {
			topics[i].Partitions = append(topics[i].Partitions, fetched(offset, stable))
		}
	}
	return topics, err
}

func noOffset(index int32) fetchedOffset {
	return fetchedOffset{Partition: index, Offset: group.NoOffset, LeaderEpoch: group.NoOffset, Metadata: new("")}
}

// fetched holds back, if asked to, an offset that a transaction may yet move.
func fetched(o group.Offset, stable bool) fetchedOffset {
	if stable && o.Unstable {
		answer := noOffset(o.Partition.Index)
		answer.ErrorCode = kerr.UnstableOffsetCommit.Code
		return answer
	}
	return fetchedOffset{Partition: o.Partition.Index, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: new(o.Metadata)}
}
