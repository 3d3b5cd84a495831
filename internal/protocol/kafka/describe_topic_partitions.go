package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
)

// maxPagePartitions is Kafka's default bound on one page.
const maxPagePartitions = 2000

// DescribeTopicPartitions, v0. There are no eligible leader replicas: any broker
// can lead any partition.
func (r *request) describeTopicPartitions(req *kmsg.DescribeTopicPartitionsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeTopicPartitionsResponse()
	fail := func(name string, code int16) {
		out := kmsg.NewDescribeTopicPartitionsResponseTopic()
		out.Topic, out.ErrorCode = &name, code
		resp.Topics = append(resp.Topics, out)
	}
	var names []string
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	var from kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		if from = *req.Cursor; from.Partition < 0 || len(names) > 0 && !slices.Contains(names, from.Topic) {
			for _, name := range names {
				fail(name, kerr.InvalidRequest.Code)
			}
			return resp
		}
	}
	if len(names) == 0 {
		names = r.namesFrom(from.Topic)
	}
	slices.Sort(names)
	start, _ := slices.BinarySearch(names, from.Topic)

	lookup, places := r.caller.Lookup(access.Describe), r.placement()
	_ = lookup.Refresh(r.ctx) // without the metadata store, answer as last heard
	room := max(1, min(req.ResponsePartitionLimit, maxPagePartitions))
	for _, name := range slices.Compact(names[start:]) {
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		topic, err := lookup.Topic(r.ctx, name)
		if err != nil {
			if len(req.Topics) > 0 || !errors.Is(err, broker.ErrUnknownTopic) {
				fail(name, r.code(err))
			}
			continue
		}
		out := kmsg.DescribeTopicPartitionsResponseTopic{
			Topic: &name, TopicID: r.topicUUID(topic.ID), IsInternal: topic.Internal(), AuthorizedOperations: r.operations(access.Topic, name),
		}
		var index int32
		if name == from.Topic {
			index = from.Partition
		}
		for ; index < topic.Partitions && room > 0; index, room = index+1, room-1 {
			p := places.of(topic, index)
			out.Partitions = append(out.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
				Partition: index, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
				OfflineReplicas: p.OfflineReplicas, EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
			})
		}
		if resp.Topics = append(resp.Topics, out); index < topic.Partitions {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: index}
			break
		}
	}
	return resp
}

// namesFrom returns, in no order, more names than a page that starts at from can hold.
func (r *request) namesFrom(from string) (names []string) {
	topics, _ := r.caller.Topics(r.ctx, from) // it fails only for a bad namespace, which has none
	for topic := range topics {
		// Twice a page leaves a name for the cursor, though some be deleted meanwhile.
		if names = append(names, broker.ShortName(topic)); len(names) > 2*maxPagePartitions {
			break
		}
	}
	for _, topic := range r.caller.InternalTopics() {
		names = append(names, broker.ShortName(topic))
	}
	return names
}
