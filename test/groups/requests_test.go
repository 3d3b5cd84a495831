package groups_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// wire sends requests to one broker, as they are, at a version or the
// highest below it that there is.
type wire struct {
	t      *testing.T
	broker *kgo.Broker
}

func (r *rig) wire(addr string, version int16) wire {
	versions := kversion.Stable()
	for key := range int16(kmsg.MaxKey + 1) {
		if req := kmsg.RequestForKey(key); req != nil && key != kmsg.ApiVersions.Int16() {
			versions.SetMaxKeyVersion(key, min(version, req.MaxVersion()))
		}
	}
	return wire{r.t, r.client(kgo.SeedBrokers(addr), kgo.MaxVersions(versions)).SeedBrokers()[0]}
}

func send[Resp kmsg.Response](w wire, req kmsg.Request) Resp {
	w.t.Helper()
	resp, err := w.broker.Request(patient(w.t), req)
	wantError(w.t, err, nil)
	return resp.(Resp)
}

func wantCode(t *testing.T, code int16, err error) {
	t.Helper()
	wantError(t, kerr.ErrorForCode(code), err)
}

func TestEveryVersionTakesAGroupThroughItsLife(t *testing.T) {
	t.Parallel()
	r := start(t)
	topics, err := r.admin.ListTopics(patient(t), orders)
	wantError(t, err, nil)
	for version := range int16(11) {
		w := r.wire(r.seeds[0], version)
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			w.t = t
			l := life{wire: w, version: version, group: t.Name(), topicID: topics[orders].ID}
			l.find(r.seeds[0])
			l.commit(-1)
			l.join()
			l.beat()
			l.commit(l.generation)
			l.inspect()
			l.delete(kerr.NonEmptyGroup)
			l.leave()
			l.end()
		})
	}
}

// life is one group, with one member, spoken to at one version.
type life struct {
	wire
	version       int16
	group, member string
	generation    int32
	topicID       [16]byte
}

func (l *life) find(addr string) {
	resp := send[*kmsg.FindCoordinatorResponse](l.wire, &kmsg.FindCoordinatorRequest{CoordinatorKey: l.group, CoordinatorKeys: []string{l.group}})
	host, port := resp.Host, resp.Port
	if l.version >= 4 {
		host, port = resp.Coordinators[0].Host, resp.Coordinators[0].Port
	}
	wantEqual(l.t, "coordinator", fmt.Sprint(host, ":", port), addr)
}

func (l *life) join() {
	join := &kmsg.JoinGroupRequest{
		Group: l.group, SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 30_000,
		ProtocolType: "connect", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: []byte("offer")}},
	}
	joined := send[*kmsg.JoinGroupResponse](l.wire, join)
	if l.version >= 4 {
		wantCode(l.t, joined.ErrorCode, kerr.MemberIDRequired)
		join.MemberID = joined.MemberID
		joined = send[*kmsg.JoinGroupResponse](l.wire, join)
	}
	wantCode(l.t, joined.ErrorCode, nil)
	l.member, l.generation = joined.MemberID, joined.Generation
	wantEqual(l.t, "leader", joined.LeaderID, l.member)
	wantEqual(l.t, "metadata", string(joined.Members[0].ProtocolMetadata), "offer")

	synced := send[*kmsg.SyncGroupResponse](l.wire, &kmsg.SyncGroupRequest{
		Group: l.group, MemberID: l.member, Generation: l.generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: l.member, MemberAssignment: []byte("share")}},
	})
	wantEqual(l.t, "assignment", string(synced.MemberAssignment), "share")
}

func (l *life) beat() {
	for generation, err := range map[int32]error{l.generation: nil, l.generation + 1: kerr.IllegalGeneration} {
		beat := send[*kmsg.HeartbeatResponse](l.wire, &kmsg.HeartbeatRequest{Group: l.group, MemberID: l.member, Generation: generation})
		wantCode(l.t, beat.ErrorCode, err)
	}
}

func (l *life) commit(generation int32) {
	if l.version == 0 && generation >= 0 {
		return // v0 cannot name a member
	}
	offset := int64(100 + generation)
	resp := send[*kmsg.OffsetCommitResponse](l.wire, &kmsg.OffsetCommitRequest{
		Group: l.group, MemberID: l.member, Generation: generation,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: orders, TopicID: l.topicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: 0, Offset: offset, Metadata: new("note")},
			{Partition: 1, Offset: offset, Metadata: new(strings.Repeat("x", 4097))},
			{Partition: partitions, Offset: offset},
		}}},
	})
	for i, err := range []error{nil, kerr.OffsetMetadataTooLarge, kerr.UnknownTopicOrPartition} {
		wantCode(l.t, resp.Topics[0].Partitions[i].ErrorCode, err)
	}
	wantEqual(l.t, "offsets", l.fetch(orders), []string{fmt.Sprint(offset, " note"), "-1 ", "-1 "})
}

func (l *life) fetch(topic string) (offsets []string) {
	asked := []int32{0, 1, partitions}
	resp := send[*kmsg.OffsetFetchResponse](l.wire, &kmsg.OffsetFetchRequest{
		Group: l.group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: asked}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: l.group, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, TopicID: l.topicID, Partitions: asked}}}},
	})
	add := func(p kmsg.OffsetFetchResponseTopicPartition) {
		wantCode(l.t, p.ErrorCode, nil)
		offsets = append(offsets, fmt.Sprint(p.Offset, " ", *p.Metadata))
	}
	if l.version < 8 {
		for _, p := range resp.Topics[0].Partitions {
			add(p)
		}
		return offsets
	}
	for _, p := range resp.Groups[0].Topics[0].Partitions {
		add(kmsg.OffsetFetchResponseTopicPartition(p))
	}
	return offsets
}

func (l *life) describe() kmsg.DescribeGroupsResponseGroup {
	return send[*kmsg.DescribeGroupsResponse](l.wire, &kmsg.DescribeGroupsRequest{Groups: []string{l.group}}).Groups[0]
}

func (l *life) delete(err error) {
	wantCode(l.t, send[*kmsg.DeleteGroupsResponse](l.wire, &kmsg.DeleteGroupsRequest{Groups: []string{l.group}}).Groups[0].ErrorCode, err)
}

func (l *life) inspect() {
	d := l.describe()
	wantEqual(l.t, "description", []string{d.State, d.ProtocolType, d.Protocol, string(d.Members[0].MemberAssignment)}, []string{"Stable", "connect", "p", "share"})
	for state, expected := range map[string]bool{"stable": true, "Empty": l.version < 4} {
		listed := false
		for _, g := range send[*kmsg.ListGroupsResponse](l.wire, &kmsg.ListGroupsRequest{StatesFilter: []string{state}}).Groups {
			listed = listed || g.Group == l.group
		}
		wantEqual(l.t, "listed among "+state, listed, expected)
	}
	if l.version < 10 {
		wantEqual(l.t, "offsets of an unknown topic", l.fetch("no/such topic"), []string{"-1 ", "-1 ", "-1 "})
	}
}

func (l *life) leave() {
	left := send[*kmsg.LeaveGroupResponse](l.wire, &kmsg.LeaveGroupRequest{
		Group: l.group, MemberID: l.member, Members: []kmsg.LeaveGroupRequestMember{{MemberID: l.member}},
	})
	wantCode(l.t, left.ErrorCode, nil)
	wantEqual(l.t, "state", l.describe().State, "Empty")
}

func (l *life) end() {
	l.delete(nil)
	l.delete(kerr.GroupIDNotFound)
	wantEqual(l.t, "state", l.describe().State, "Dead")
	wantEqual(l.t, "offsets of an unknown group", l.fetch(orders), []string{"-1 ", "-1 ", "-1 "})
}

func TestBadGroupRequestsGetTheProtocolsErrors(t *testing.T) {
	t.Parallel()
	r := start(t)
	w := r.wire(r.seeds[0], 9)
	for err, join := range map[error]*kmsg.JoinGroupRequest{
		kerr.InvalidGroupID:            {SessionTimeoutMillis: 10_000},
		kerr.InvalidSessionTimeout:     {Group: billing, SessionTimeoutMillis: -1},
		kerr.InconsistentGroupProtocol: {Group: billing, SessionTimeoutMillis: 10_000},
	} {
		wantCode(t, send[*kmsg.JoinGroupResponse](w, join).ErrorCode, err)
	}
}

func TestTopicMadeAgainInheritsNoOffsets(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.commit(5, 5, 5, 5)
	_, err := r.admin.DeleteTopic(patient(t), orders)
	wantError(t, err, nil)
	r.createOrders()
	wantEqual(t, "offsets", r.committed(), []int64{-1, -1, -1, -1})
	wantEqual(t, "partitions described", len(r.subscription().Partitions), 0)
}

func TestOffsetsCanBeDeletedOnlyWhileNobodySubscribes(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.commit(0, 0, 0, 0)
	member := r.consumer()
	member.awaitOwning(partitions)
	remove := func() error {
		resp, err := r.admin.DeleteOffsets(patient(t), billing, kadm.TopicsSet{orders: {1: {}}})
		wantError(t, err, nil)
		return resp[orders][1]
	}
	wantError(t, remove(), kerr.GroupSubscribedToTopic)
	member.Close()
	wantError(t, remove(), nil)
	wantEqual(t, "offsets", r.committed(), []int64{0, -1, 0, 0})
}
