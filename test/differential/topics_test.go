//go:build long && linux

package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const timeoutMillis = 30_000

func newTopic(name string, partitions int32, replicas int16, settings ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, setting := range settings {
		name, value, given := strings.Cut(setting, "=")
		config := kmsg.CreateTopicsRequestTopicConfig{Name: name}
		if given {
			config.Value = &value
		}
		topic.Configs = append(topic.Configs, config)
	}
	return topic
}

func createRequest(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: timeoutMillis}
}

func deleteRequest(names ...string) *kmsg.DeleteTopicsRequest {
	req := &kmsg.DeleteTopicsRequest{TopicNames: names, TimeoutMillis: timeoutMillis}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return req
}

func growRequest(name string, count int32) *kmsg.CreatePartitionsRequest {
	return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count}}, TimeoutMillis: timeoutMillis}
}

func metadataRequest(names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func pageRequest(limit int32, cursor *kmsg.DescribeTopicPartitionsRequestCursor, names ...string) *kmsg.DescribeTopicPartitionsRequest {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	return req
}

// topicSequence creates, grows, configures and deletes a few topics.
func topicSequence(s *session) {
	names := []string{s.name("a"), s.name("b"), s.name("c")}
	s.topic("a", 1) // so that the default class has leaders
	s.warmUp()
	for range 30 {
		name := pick(s, names...)
		switch s.dice.IntN(10) {
		case 0, 1, 2:
			req := createRequest(newTopic(name, pick[int32](s, -1, 0, 1, 2, 3), 1, randomSetting(s)))
			if req.ValidateOnly = s.oneIn(5); req.ValidateOnly {
				s.askAt(0, 6, req) // which has no topic ids
			} else {
				s.ask(req)
			}
		case 3:
			s.ask(deleteRequest(name))
		case 4:
			req := growRequest(name, pick[int32](s, -1, 0, 1, 2, 3, 4, 5))
			req.ValidateOnly = s.oneIn(5)
			s.ask(req)
		case 5, 6, 7:
			setting, value, _ := strings.Cut(randomSetting(s), "=")
			change := set(setting, value)
			change.Op = pick[kmsg.IncrementalAlterConfigOp](s, 0, 0, 0, 1, 2, 3)
			req := alterRequest(kmsg.ConfigResourceTypeTopic, name, change)
			req.ValidateOnly = s.oneIn(5)
			s.ask(req)
		case 8:
			s.ask(replaceRequest(name, randomSetting(s)))
		case 9:
			cursor := &kmsg.DescribeTopicPartitionsRequestCursor{Topic: name, Partition: pick[int32](s, 0, 1)}
			s.ask(pageRequest(pick[int32](s, 1, 2, 3, 100), pick(s, nil, cursor), names...))
		}
		s.settle()
		s.askAt(4, newest, metadataRequest(name))
		s.ask(describeRequest(kmsg.ConfigResourceTypeTopic, name, settingNames...))
	}
}

// warmUp opens the shards of topics with one replica, which is all that the one
// Kafka broker can give.
func (s *session) warmUp() {
	const partitions = 8
	name := s.name("warm")
	quietly[kmsg.Response](s, createRequest(newTopic(name, partitions, 1)))
	s.settle()
	for i := range int32(partitions) {
		quietly[kmsg.Response](s, listOffsetsRequest(name, i, -1))
	}
}

func topicCases(s *session) {
	taken, missing := s.topic("taken", 2), s.name("missing")
	s.warmUp()
	create := func(label string, topics ...kmsg.CreateTopicsRequestTopic) {
		s.as(label).askAt(newest, newest, createRequest(topics...))
	}
	create("plain", newTopic(s.name("plain"), 2, 1))
	create("taken", newTopic(taken, 1, 1))
	for _, name := range []string{"", ".", "..", "a b", "é", strings.Repeat("x", 250)} {
		create("bad name", newTopic(name, 1, 1))
		s.as("bad name").askAt(4, newest, metadataRequest(name))
		s.as("bad name").ask(deleteRequest(name))
		s.as("bad name").ask(growRequest(name, 2))
		s.as("bad name").ask(pageRequest(10, nil, name))
		s.as("bad name").ask(describeRequest(kmsg.ConfigResourceTypeTopic, name))
	}
	create("bad partitions", newTopic(missing, -2, 1))
	create("bad factor", newTopic(missing, 1, 0))
	create("bad factor", newTopic(missing, 1, -2))
	create("bad factor", newTopic(missing, 1, 5))
	create("twice", newTopic(missing, 1, 1), newTopic(missing, 2, 1))
	create("no value", newTopic(missing, 1, 1, "retention.ms"))
	create("unknown setting", newTopic(missing, 1, 1, "retension.ms=1"))
	s.ask(createRequest(newTopic(missing, 0, 1, "retention.ms=soon")))
	create("dots", newTopic(s.name("x.y"), 1, 1))
	create("dot or underscore", newTopic(s.name("x_y"), 1, 1))
	assigned := newTopic(s.name("assigned"), -1, -1)
	assigned.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}}
	create("by hand", assigned)
	grow := growRequest(s.name("plain"), 3)
	grow.Topics[0].Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{1}}}
	s.as("by hand").ask(grow)
	grow = growRequest(taken, 3)
	grow.Topics = append(grow.Topics, grow.Topics[0])
	s.as("twice").ask(grow)
	s.as("twice").ask(deleteRequest(taken, taken))

	auto := metadataRequest(s.name("auto"))
	auto.AllowAutoTopicCreation = true
	s.as("first use").ask(auto)
	s.settle()
	clear(s.aliases) // so far, each has made topics that the other has not
	s.as("second use").ask(auto)
	operations := metadataRequest(taken, taken)
	operations.IncludeTopicAuthorizedOperations, operations.IncludeClusterAuthorizedOperations = true, true
	s.askAt(10, 10, operations)
	s.askAt(1, newest, metadataRequest())
	for _, name := range []string{taken, missing} {
		s.as("by id").askAt(12, newest, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: s.id(name)}}})
	}
	s.as("cursor elsewhere").ask(pageRequest(10, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: missing}, taken))
	s.as("cursor below 0").ask(pageRequest(10, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: taken, Partition: -1}, taken))
	s.as("cursor past the end").ask(pageRequest(10, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: taken, Partition: 9}, taken))
	s.as("no room").ask(pageRequest(0, nil, taken))

	for _, t := range []kmsg.DeleteTopicsRequestTopic{{}, {Topic: &taken, TopicID: s.id(taken)}, {TopicID: s.id(missing)}, {TopicID: s.id(taken)}} {
		s.as("by id").askAt(6, newest, &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{t}, TimeoutMillis: timeoutMillis})
	}
	dry := createRequest(newTopic(missing, 1, 1))
	dry.ValidateOnly = true
	s.as("dry run").askAt(7, newest, dry)
}
