//go:build long && linux

package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type beat = kmsg.ConsumerGroupHeartbeatRequest

func beatRequest(group string, m member) *beat {
	return &beat{Group: group, MemberID: m.id, InstanceID: m.instance, MemberEpoch: m.generation, RebalanceTimeoutMillis: -1}
}

func firstBeatRequest(group string, m member, topics ...string) *beat {
	req := beatRequest(group, m)
	req.MemberEpoch, req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = 0, 300_000, topics, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	return req
}

// consumer is a member under the KIP-848 protocol.
type consumer struct {
	member
	owned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

// beat sends a heartbeat and does as it is told. It reports whether c is still a member.
func (c *consumer) beat(s *session, req *beat) bool {
	resp := s.ask(req).(*kmsg.ConsumerGroupHeartbeatResponse)
	if resp.ErrorCode != 0 {
		return false
	}
	if c.generation = resp.MemberEpoch; resp.Assignment != nil {
		c.owned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, t := range resp.Assignment.Topics {
			c.owned = append(c.owned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
		}
	}
	return true
}

// consumerSequence has up to three members share six partitions, so that any fair
// and sticky assignor moves as many at each step. A group settles between one
// change of members and the next.
func consumerSequence(s *session) {
	group, topic := s.name("g"), s.topic("t", 6)
	var members []*consumer
	probe := func(c *consumer) {
		m := pick(s, c.member, c.member, member{id: c.id, generation: c.generation + 1}, member{id: "stranger", generation: 1}, member{generation: -1})
		switch s.dice.IntN(8) {
		case 0, 1:
			s.askAt(8, newest, s.commitRequest(group, m, topic, 0, s.dice.Int64N(100)))
		case 2:
			req := s.offsetsRequest(group, topic, 0)
			if req.Groups[0].MemberEpoch = m.generation; m.id != "" {
				req.Groups[0].MemberID = &m.id
			}
			s.askAt(9, newest, req)
		case 3:
			s.ask(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}, IncludeAuthorizedOperations: s.oneIn(2)})
		case 4:
			s.askEach(4, &kmsg.ListGroupsRequest{TypesFilter: pick(s, nil, []string{"consumer"}, []string{"Classic"})}, "Groups")
		case 5:
			s.ask(pick[kmsg.Request](s, forgetRequest(group, topic, 0), &kmsg.DeleteGroupsRequest{Groups: []string{group}}, &kmsg.DescribeGroupsRequest{Groups: []string{group}}))
		case 6:
			s.ask(beatRequest(group, pick(s, member{id: "stranger", generation: 1}, member{id: c.id, generation: c.generation + 1})))
		}
	}
	for round := range 7 {
		if n := len(members); n == 0 || n < 3 && !s.oneIn(3) {
			c := &consumer{member: member{id: fmt.Sprint("member", round), instance: pick(s, nil, nil, new(fmt.Sprint("instance", round)))}}
			if c.beat(s, firstBeatRequest(group, c.member, topic)) {
				members = append(members, c)
			}
		} else {
			i := s.dice.IntN(n)
			c := members[i]
			if c.generation = -1; c.instance != nil && s.oneIn(2) {
				// It means to come back, and does so under a new id.
				c.generation = -2
				s.ask(beatRequest(group, c.member))
				c.id = fmt.Sprint("member", round)
				c.beat(s, firstBeatRequest(group, c.member, topic))
			} else {
				s.ask(beatRequest(group, c.member))
				members = slices.Delete(members, i, i+1)
			}
		}
		for range 3 {
			for _, c := range members {
				req := beatRequest(group, c.member)
				req.Topics = c.owned
				c.beat(s, req)
				probe(c)
			}
		}
	}
}

func consumerCases(s *session, topic string) {
	group := s.name("new")
	first := &consumer{member: member{id: "first", instance: new("one")}}
	first.beat(s, firstBeatRequest(group, first.member, topic))
	for _, c := range []struct {
		label string
		spoil func(*beat)
	}{
		{"no member id", func(r *beat) { r.MemberID = "" }},
		{"no rebalance timeout", func(r *beat) { r.RebalanceTimeoutMillis = -1 }},
		{"no subscription", func(r *beat) { r.SubscribedTopicNames = nil }},
		{"no list of partitions", func(r *beat) { r.Topics = nil }},
		{"owns partitions already", func(r *beat) { r.Topics = first.owned }},
		{"empty instance id", func(r *beat) { r.InstanceID = new("") }},
		{"empty rack", func(r *beat) { r.RackID = new("") }},
		{"unknown assignor", func(r *beat) { r.ServerAssignor = new("fancy") }},
		{"bad pattern", func(r *beat) { r.SubscribedTopicRegex = new("(") }},
		{"instance in use", func(r *beat) { r.InstanceID = first.instance }},
		{"another's instance", func(r *beat) { r.InstanceID, r.MemberEpoch = first.instance, first.generation }},
		{"epoch -3", func(r *beat) { r.MemberEpoch = -3 }},
		{"pause with no instance", func(r *beat) { r.MemberEpoch = -2 }},
		{"stranger leaves", func(r *beat) { r.MemberEpoch = -1 }},
	} {
		req := firstBeatRequest(group, member{id: "second"}, topic)
		c.spoil(req)
		s.as(c.label).askAt(1, newest, req)
	}
	s.as("classic heartbeat").ask(heartbeatRequest(group, member{id: "stranger", generation: 1}))

	// A lone member gets all that it asks for, under any assignor.
	more := s.topic("more", 3)
	for _, topics := range [][]string{{topic, more}, {more, s.name("missing")}, {}} {
		for range 2 {
			req := beatRequest(group, first.member)
			req.SubscribedTopicNames, req.Topics = topics, first.owned
			first.beat(s.as("new subscription"), req)
		}
	}
	s.as("range").ask(&beat{Group: group, MemberID: first.id, MemberEpoch: first.generation, RebalanceTimeoutMillis: -1, ServerAssignor: new("range")})
	s.ask(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}})
	pattern := firstBeatRequest(s.name("pattern"), member{id: "first"})
	pattern.SubscribedTopicRegex = new(s.name("mo.*"))
	s.as("pattern").askAt(1, newest, pattern)

	// A group with members of one protocol meets a member of the other.
	mixed := s.name("mixed")
	joined := s.askAt(3, 3, joinRequest(mixed, member{}, topic)).(*kmsg.JoinGroupResponse)
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic, Partitions: []int32{0}}}}
	sync := syncRequest(mixed, member{id: joined.MemberID, generation: joined.Generation})
	sync.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}}
	s.ask(sync)
	s.as("mixed protocols").ask(firstBeatRequest(mixed, member{id: "first"}, topic))
	s.as("mixed protocols").askAt(4, newest, joinRequest(group, member{}, topic))
}
