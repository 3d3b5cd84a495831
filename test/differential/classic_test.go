//go:build long && linux

package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func joinRequest(group string, m member, topic string) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{topic}}
	return &kmsg.JoinGroupRequest{
		Group: group, MemberID: m.id, InstanceID: m.instance, SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 300_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

func syncRequest(group string, m member) *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{Group: group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, ProtocolType: new("consumer"), Protocol: new("range")}
}

func heartbeatRequest(group string, m member) *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func leaveRequest(group string, m member) *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{Group: group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
}

// classicGroup takes a group through its rebalances. The first member leads.
type classicGroup struct {
	*session
	group, topic string
	members      []*member
}

// classicSequence has members join, restart and leave, and between the steps of
// each rebalance sends requests from members, former members and strangers.
func classicSequence(s *session) {
	g := &classicGroup{session: s, group: s.name("g"), topic: s.topic("t", 2)}
	for round := range 8 {
		switch n := len(g.members); {
		case n == 0 || n < 3 && !s.oneIn(3):
			g.join(pick(s, nil, nil, new(fmt.Sprint("instance", round))))
		case s.oneIn(3):
			g.restart()
		default:
			// Who follows a leader is the server's choice, unless only one is left.
			i := s.dice.IntN(n)
			if n > 2 {
				i = max(i, 1)
			}
			s.askAt(3, newest, leaveRequest(g.group, *g.members[i]))
			g.members = slices.Delete(g.members, i, i+1)
			g.rebalance(nil, nil)
		}
		g.probe()
	}
}

func (g *classicGroup) join(instance *string) {
	m := &member{instance: instance}
	if instance == nil {
		m.id = g.askAt(5, newest, joinRequest(g.group, *m, g.topic)).(*kmsg.JoinGroupResponse).MemberID
	} else {
		g.coordinatorLoaded()
	}
	joined := g.begin(5, joinRequest(g.group, *m, g.topic))
	g.await("a member to join", func() bool {
		return len(quietly[*kmsg.DescribeGroupsResponse](g.session, &kmsg.DescribeGroupsRequest{Groups: []string{g.group}}).Groups[0].Members) > len(g.members)
	})
	g.rebalance(m, joined)
}

func (g *classicGroup) coordinatorLoaded() {
	quietly[kmsg.Response](g.session, g.offsetsRequest(g.group, ""))
}

// restart has a static member come back under a new id, which fences its old one.
func (g *classicGroup) restart() {
	m := pick(g.session, g.members...)
	if m.instance == nil {
		return
	}
	old := *m
	m.id = g.askAt(5, newest, joinRequest(g.group, member{instance: m.instance}, g.topic)).(*kmsg.JoinGroupResponse).MemberID
	g.askAt(3, newest, syncRequest(g.group, *m))
	g.as("fenced").askAt(3, newest, heartbeatRequest(g.group, old))
}

// rebalance has the members join again, beside a newcomer who is waiting already.
func (g *classicGroup) rebalance(newcomer *member, joined func() kmsg.Response) {
	var joins []func() kmsg.Response
	if len(g.members) > 0 {
		g.probe()
	}
	for _, m := range g.members {
		joins = append(joins, g.begin(5, joinRequest(g.group, *m, g.topic)))
	}
	if newcomer != nil {
		g.members, joins = append(g.members, newcomer), append(joins, joined)
	}
	if len(g.members) == 0 {
		return
	}
	var assignments []kmsg.SyncGroupRequestGroupAssignment
	for i, m := range g.members {
		resp := joins[i]().(*kmsg.JoinGroupResponse)
		m.id, m.generation = resp.MemberID, resp.Generation
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.id, MemberAssignment: fmt.Append(nil, "share ", i)})
	}
	g.probe()
	for i, m := range g.members {
		req := syncRequest(g.group, *m)
		if i == 0 {
			req.GroupAssignment = assignments
		}
		g.ask(req)
	}
}

// probe sends requests that leave the membership as it is.
func (g *classicGroup) probe() {
	s := g.session
	for range 4 {
		m := member{id: "stranger", generation: 1}
		if len(g.members) > 0 && !s.oneIn(5) {
			m = *pick(s, g.members...)
			m.generation += pick[int32](s, 0, 0, 0, -1, 1)
		}
		switch s.dice.IntN(9) {
		case 0, 1:
			s.ask(heartbeatRequest(g.group, m))
		case 2, 3:
			s.ask(s.commitRequest(g.group, pick(s, m, m, member{generation: -1}), g.topic, 0, s.dice.Int64N(100)))
		case 4:
			m.generation += 2
			s.ask(syncRequest(g.group, m))
		case 5:
			s.ask(&kmsg.DescribeGroupsRequest{Groups: []string{g.group}})
		case 6:
			s.askEach(0, &kmsg.ListGroupsRequest{StatesFilter: pick(s, nil, []string{"stable"}, []string{"Empty", "PreparingRebalance"})}, "Groups")
		case 7:
			s.ask(forgetRequest(g.group, g.topic, 0))
			s.ask(s.offsetsRequest(g.group, g.topic, 0))
		case 8:
			if len(g.members) > 0 {
				s.ask(&kmsg.DeleteGroupsRequest{Groups: []string{g.group}})
			}
			s.ask(leaveRequest(g.group, member{id: "stranger"}))
		}
	}
}

func groupCases(s *session) {
	topic, stranger := s.topic("t", 1), member{id: "stranger", generation: 1}
	for _, kind := range []int8{0, 1} {
		s.ask(&kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: s.name("g"), CoordinatorKeys: []string{s.name("g"), s.name("h")}})
	}
	for label, group := range pairs("no name", "", "unknown group", s.name("unknown")) {
		s.as(label).ask(joinRequest(group, stranger, topic))
		s.as(label).ask(syncRequest(group, stranger))
		s.as(label).ask(heartbeatRequest(group, stranger))
		s.as(label).askAt(0, 2, leaveRequest(group, stranger))
		s.as(label).askAt(3, newest, leaveRequest(group, stranger))
		s.as(label).askAt(2, 8, s.commitRequest(group, stranger, topic, 0, 1))
		s.as(label).askAt(9, newest, s.commitRequest(group, stranger, topic, 0, 1))
		s.as(label).askAt(8, newest, s.offsetsRequest(group, topic, 0))
		s.as(label).ask(forgetRequest(group, topic, 0))
		s.as(label).askAt(0, 5, &kmsg.DescribeGroupsRequest{Groups: []string{group}})
		s.as(label).askAt(6, newest, &kmsg.DescribeGroupsRequest{Groups: []string{group}})
		s.as(label).ask(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}})
		s.as(label).ask(&kmsg.DeleteGroupsRequest{Groups: []string{group}})
		s.as(label).ask(beatRequest(group, stranger))
	}
	s.as("no name").ask(s.commitRequest("", member{generation: -1}, topic, 0, 1))

	wordy := s.commitRequest(s.name("unknown"), stranger, topic, 0, 1)
	wordy.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4097))
	s.ask(wordy)
	wordy.MemberID, wordy.Generation = "", -1
	s.ask(wordy)
	s.as("after a refused commit").askAt(6, newest, &kmsg.DescribeGroupsRequest{Groups: []string{wordy.Group}})

	emptied := s.name("emptied")
	s.ask(s.commitRequest(emptied, member{generation: -1}, topic, 0, 1))
	s.ask(forgetRequest(emptied, topic, 0))
	s.as("after its last offset").askAt(6, newest, &kmsg.DescribeGroupsRequest{Groups: []string{emptied}})

	g := &classicGroup{session: s, group: s.name("g"), topic: topic}
	g.join(nil)
	for _, c := range []struct {
		label string
		spoil func(*kmsg.JoinGroupRequest)
	}{
		{"no session timeout", func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 0 }},
		{"short session timeout", func(r *kmsg.JoinGroupRequest) { r.Group, r.SessionTimeoutMillis = s.name("short"), 2000 }},
		{"long session timeout", func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1_800_001 }},
		{"another type", func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }},
		{"another protocol", func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "sticky" }},
		{"no protocol", func(r *kmsg.JoinGroupRequest) { r.Group, r.Protocols = s.name("bare"), nil }},
		{"no type", func(r *kmsg.JoinGroupRequest) { r.Group, r.ProtocolType = s.name("bare"), "" }},
		{"unknown member", func(r *kmsg.JoinGroupRequest) { r.MemberID = stranger.id }},
	} {
		req := joinRequest(g.group, member{}, topic)
		c.spoil(req)
		clear(s.aliases) // only one of the two may have made up an id
		s.as(c.label).askAt(4, newest, req)
	}
	clear(s.aliases)
	wrong := syncRequest(g.group, *g.members[0])
	wrong.Protocol = new("sticky")
	s.as("another protocol").askAt(5, newest, wrong)
	s.as("classic").ask(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{g.group}})
	consumerCases(s, topic)
}

// pairs yields its arguments two at a time, in order.
func pairs(items ...string) func(func(string, string) bool) {
	return func(yield func(string, string) bool) {
		for pair := range slices.Chunk(items, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}
