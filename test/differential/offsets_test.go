//go:build long && linux

package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// member is who a request about a group claims to be.
type member struct {
	id         string
	instance   *string
	generation int32
}

func (s *session) commitRequest(group string, m member, topic string, index int32, offset int64) *kmsg.OffsetCommitRequest {
	p := kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: offset, Timestamp: -1, LeaderEpoch: pick[int32](s, -1, 0, 3), Metadata: pick(s, nil, new(""), new("note"))}
	return &kmsg.OffsetCommitRequest{
		Group: group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, TopicID: s.id(topic), Partitions: []kmsg.OffsetCommitRequestTopicPartition{p}}},
	}
}

// offsetsRequest asks for every offset unless it is given partitions.
func (s *session) offsetsRequest(group, topic string, indexes ...int32) *kmsg.OffsetFetchRequest {
	req := &kmsg.OffsetFetchRequest{Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	if len(indexes) > 0 {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: indexes}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, TopicID: s.id(topic), Partitions: indexes}}
	}
	return req
}

func forgetRequest(group, topic string, index int32) *kmsg.OffsetDeleteRequest {
	return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{
		Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: index}},
	}}}
}

// offsetSequence commits, fetches and deletes the offsets of groups with no members.
func offsetSequence(s *session) {
	topics := []string{s.topic("a", 2), s.topic("b", 2), s.name("missing")}
	kept := s.topic("kept", 1)
	for range 60 {
		group, topic, index := s.name(pick(s, "g", "h")), pick(s, topics...), pick[int32](s, 0, 0, 1, 1, 2)
		switch s.dice.IntN(10) {
		case 0, 1, 2, 3:
			who := pick(s, member{generation: -1}, member{generation: -1}, member{generation: -1}, member{id: "stranger", generation: 1})
			s.ask(s.commitRequest(group, who, topic, index, s.dice.Int64N(100)-1))
		case 4, 5:
			s.ask(s.offsetsRequest(group, topic, 0, 1, 2))
		case 6:
			s.askAt(2, newest, s.offsetsRequest(group, ""))
		case 7:
			// The two differ once a group's last offset has gone, so it keeps one.
			s.ask(s.commitRequest(group, member{generation: -1}, kept, 0, 1))
			s.ask(forgetRequest(group, topic, index))
		case 8:
			s.ask(&kmsg.DescribeGroupsRequest{Groups: []string{group}, IncludeAuthorizedOperations: s.oneIn(2)})
			s.askEach(0, kmsg.NewPtrListGroupsRequest(), "Groups")
		case 9:
			s.ask(&kmsg.DeleteGroupsRequest{Groups: []string{group}})
		}
	}
}
