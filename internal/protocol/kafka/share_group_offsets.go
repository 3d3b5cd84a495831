package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/queue"
)

// DescribeShareGroupOffsets, v0 and v1, on any node. A partition that the group
// does not read has offset -1 and no error. A group or a topic that a request
// repeats is answered once.
func (r *request) describeShareGroupOffsets(req *kmsg.DescribeShareGroupOffsetsRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	resp, seen := kmsg.NewPtrDescribeShareGroupOffsetsResponse(), onlyOnce[string]{}
	for _, g := range req.Groups {
		if seen.first(g.GroupID) {
			answer := kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: g.GroupID}
			topics, err := r.shareOffsets(ctx, g)
			if answer.ErrorCode, answer.ErrorMessage = r.explainShareGroup(err); err == nil {
				answer.Topics = topics
			}
			resp.Groups = append(resp.Groups, answer)
		}
	}
	return resp
}

func (r *request) shareOffsets(ctx context.Context, g kmsg.DescribeShareGroupOffsetsRequestGroup) (topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic, err error) {
	if err := r.group(g.GroupID).Check(access.Describe); err != nil {
		return nil, err
	}
	all := g.Topics == nil
	if all {
		subs, err := r.group(g.GroupID).Subscriptions(ctx)
		if err != nil {
			return nil, err
		}
		for _, sub := range subs {
			g.Topics = append(g.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: sub.TopicName})
		}
	}
	lookup, seen := r.caller.Lookup(access.Describe), onlyOnce[string]{}
	for _, t := range g.Topics {
		if !seen.first(t.Topic) {
			continue
		}
		answer := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: t.Topic}
		var status queue.Status
		topic, err := r.groupTopic(&lookup, topicRef{name: t.Topic})
		if err == nil {
			if answer.TopicID = r.topicUUID(topic.ID); all {
				t.Partitions = allIndexes(topic)
			}
			status, err = r.shareStatus(ctx, g.GroupID, topic)
		}
		code, denied := deniedCode(err)
		if err != nil && !denied && !errors.Is(err, broker.ErrUnknownTopic) && !errors.Is(err, queue.ErrNotFound) {
			return nil, err
		}
		for _, index := range t.Partitions {
			p := kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{Partition: index, StartOffset: -1, LeaderEpoch: -1, Lag: -1, ErrorCode: code}
			if 0 <= index && int(index) < len(status.Partitions) {
				s := status.Partitions[index]
				if s.Error != "" {
					return nil, fmt.Errorf("%w: partition %d of %s: %s", queue.ErrUnavailable, index, t.Topic, s.Error)
				}
				p.StartOffset, p.LeaderEpoch, p.Lag = s.Floor, s.Epoch, s.Backlog
			}
			answer.Partitions = append(answer.Partitions, p)
		}
		topics = append(topics, answer)
	}
	return topics, nil
}

func (r *request) shareStatus(ctx context.Context, name string, topic *catalog.Topic) (queue.Status, error) {
	if topic.Internal() {
		return queue.Status{}, queue.ErrNotFound
	}
	sub, err := r.group(name).Subscription(ctx, topic)
	if err != nil {
		return queue.Status{}, err
	}
	return r.caller.Queues().Describe(ctx, sub)
}

// AlterShareGroupOffsets, v0. An offset outside a partition moves to the nearer end.
func (r *request) alterShareGroupOffsets(req *kmsg.AlterShareGroupOffsetsRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	resp, g := kmsg.NewPtrAlterShareGroupOffsetsResponse(), r.group(req.GroupID)
	if resp.ErrorCode, resp.ErrorMessage = r.explainShareGroup(g.CheckShareIdle(ctx, true)); resp.ErrorCode != 0 {
		return resp
	}
	lookup := r.caller.Lookup(access.Read)
	for _, t := range req.Topics {
		answer := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: t.Topic}
		topic, topicErr := r.groupTopic(&lookup, topicRef{name: t.Topic})
		if topicErr == nil {
			answer.TopicID = r.topicUUID(topic.ID)
		}
		for _, p := range t.Partitions {
			_, err := r.groupPartition(&lookup, topic, topicErr, p.Partition)
			if err == nil {
				err = g.MoveStart(ctx, topic, p.Partition, p.StartOffset)
			}
			moved := kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: p.Partition}
			moved.ErrorCode, moved.ErrorMessage = r.explainShareGroup(err)
			answer.Partitions = append(answer.Partitions, moved)
		}
		resp.Topics = append(resp.Topics, answer)
	}
	return resp
}

// DeleteShareGroupOffsets, v0.
func (r *request) deleteShareGroupOffsets(req *kmsg.DeleteShareGroupOffsetsRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	resp, g := kmsg.NewPtrDeleteShareGroupOffsetsResponse(), r.group(req.GroupID)
	if resp.ErrorCode, resp.ErrorMessage = r.explainShareGroup(g.CheckShareIdle(ctx, false)); resp.ErrorCode != 0 {
		return resp
	}
	lookup := r.caller.Lookup(access.Read)
	for _, t := range req.Topics {
		answer := kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: t.Topic}
		topic, err := r.groupTopic(&lookup, topicRef{name: t.Topic})
		if err == nil {
			answer.TopicID, err = r.topicUUID(topic.ID), g.Unsubscribe(ctx, topic)
		}
		answer.ErrorCode, answer.ErrorMessage = r.explainShareGroup(err)
		resp.Topics = append(resp.Topics, answer)
	}
	return resp
}
