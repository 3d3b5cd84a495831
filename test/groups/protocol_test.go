package groups_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

const (
	intervalSetting = "consumer.heartbeat.interval.ms"
	sessionSetting  = "consumer.session.timeout.ms"
)

func (w wire) configure(name, value string) int16 {
	return send[*kmsg.IncrementalAlterConfigsResponse](w, &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: billing,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
		}},
	}).Resources[0].ErrorCode
}

func (w wire) setting(name string) string {
	described := send[*kmsg.DescribeConfigsResponse](w, &kmsg.DescribeConfigsRequest{
		Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: billing, ConfigNames: []string{name},
		}},
	}).Resources[0]
	wantCode(w.t, described.ErrorCode, nil)
	return *described.Configs[0].Value
}

// startBrisk is start with members on the consumer protocol calling often.
func startBrisk(t *testing.T) (*rig, wire) {
	r := start(t)
	w := r.wire(r.seeds[0], 10)
	wantCode(t, w.configure(intervalSetting, "50"), nil)
	return r, w
}

func (w wire) describeConsumers() kmsg.ConsumerGroupDescribeResponseGroup {
	return send[*kmsg.ConsumerGroupDescribeResponse](w, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{billing}}).Groups[0]
}

func (w wire) list(states, types []string) (listed []string) {
	for _, g := range send[*kmsg.ListGroupsResponse](w, &kmsg.ListGroupsRequest{StatesFilter: states, TypesFilter: types}).Groups {
		listed = append(listed, fmt.Sprint(g.Group, " ", g.GroupType, " ", g.GroupState))
	}
	return listed
}

func (w wire) awaitListing(expected string) {
	w.t.Helper()
	proc.Eventually(w.t, func() error {
		if listed := w.list(nil, nil); len(listed) != 1 || listed[0] != expected {
			return fmt.Errorf("the groups are %q, want %q", listed, expected)
		}
		return nil
	})
}

func TestCoordinatorAssignsAndMovesOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	for assignor, balancer := range map[string]kgo.GroupBalancer{"uniform": kgo.StickyBalancer(), "range": kgo.RangeBalancer()} {
		t.Run(assignor, func(t *testing.T) {
			t.Parallel()
			r, w := startBrisk(t)
			first := r.consumer(kgo.ServerSideBalancer(), kgo.Balancers(balancer))
			first.awaitOwning(partitions)
			second := r.consumer(kgo.ServerSideBalancer(), kgo.Balancers(balancer))
			second.awaitOwning(partitions / 2)
			_, revoked := first.holdings()
			wantEqual(t, "partitions revoked for the newcomer", revoked, partitions/2)
			r.produce(0, 40)
			wantRange(t, append(first.read(20), second.read(20)...), 0, 40)

			detail := r.subscription()
			wantEqual(t, "subscription", []any{detail.State, detail.Protocol, detail.Lag}, []any{"Stable", assignor, int64(0)})
			wantEqual(t, "first member's partitions", detail.Members[0].Assignment[orders], first.awaitOwning(partitions/2))
			wantEqual(t, "listed", w.list([]string{"stable"}, []string{"Consumer"}), []string{"billing consumer Stable"})
			wantEqual(t, "listed as classic or empty", append(w.list(nil, []string{"classic"}), w.list([]string{"Empty"}, nil)...), nil)
			_, err := r.http.Seek(patient(t), billing, api.Seek{To: api.ToStart}, false)
			wantRefusal(t, err, api.SubscriptionActive)

			first.Close()
			_, err = r.admin.UpdatePartitions(patient(t), partitions+1, orders)
			wantError(t, err, nil)
			second.awaitOwning(partitions + 1)
			r.produce(40, 80)
			wantRange(t, second.read(40), 40, 80)

			second.Close()
			_, err = r.http.Seek(patient(t), billing, api.Seek{To: api.ToTime, Time: new(r.timeOf(60))}, false)
			wantError(t, err, nil)
			wantEqual(t, "listed", w.list(nil, nil), []string{"billing consumer Empty"})
			wantRange(t, r.consumer().read(20), 60, 80)
		})
	}
}

func TestPatternFindsANewTopicAndLetsGoOfADeletedOne(t *testing.T) {
	t.Parallel()
	r, w := startBrisk(t)
	member := r.consumer(kgo.ServerSideBalancer(), kgo.ConsumeRegex(), kgo.ConsumeTopics("^ord"))
	member.awaitOwning(partitions)
	producer := r.client(kgo.AllowAutoTopicCreation())
	for topic, value := range map[string]string{"backorders": "-1", "ordinals": "0"} {
		wantError(t, producer.ProduceSync(patient(t), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr(), nil)
	}
	wantRange(t, member.read(1), 0, 1)
	_, err := r.admin.DeleteTopic(patient(t), orders)
	wantError(t, err, nil)
	member.awaitOwning(0)
	w.awaitListing("billing consumer Stable")
	assigned := w.describeConsumers().Members[0].Assignment.TopicPartitions
	wantEqual(t, "assigned", []any{len(assigned), assigned[0].Topic}, []any{1, "ordinals"})
}

func TestStaticMemberOnTheConsumerProtocolKeepsItsPlaceForItsSession(t *testing.T) {
	t.Parallel()
	r, w := startBrisk(t)
	static := func() *consumer { return r.consumer(kgo.ServerSideBalancer(), kgo.InstanceID("restless")) }
	steady := r.consumer(kgo.ServerSideBalancer())
	steady.awaitOwning(partitions)
	restless := static()
	owned, epoch := restless.awaitOwning(partitions/2), w.describeConsumers().Epoch

	restless.Close()
	restless = static()
	wantEqual(t, "partitions after a restart", restless.awaitOwning(partitions/2), owned)
	wantEqual(t, "epoch", w.describeConsumers().Epoch, epoch)

	wantCode(t, w.configure(sessionSetting, "1000"), nil)
	restless.Close()
	steady.awaitOwning(partitions)
}

func TestApplicationChangesProtocolOneProcessAtATimeAndBack(t *testing.T) {
	t.Parallel()
	for name, balancer := range map[string]kgo.GroupBalancer{"eager": kgo.RangeBalancer(), "cooperative": kgo.CooperativeStickyBalancer()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, w := startBrisk(t)
			r.owners = &sync.Map{}
			members, produced := [2]*consumer{r.consumer(kgo.Balancers(balancer)), r.consumer(kgo.Balancers(balancer))}, 0
			share := func(listing string) {
				t.Helper()
				members[1].awaitOwning(partitions / 2)
				members[0].awaitOwning(partitions / 2)
				w.awaitListing("billing " + listing)
				r.produce(produced, produced+8)
				wantRange(t, append(members[0].read(4), members[1].read(4)...), produced, produced+8)
				produced += 8
			}
			replace := func(option kgo.Opt) {
				members[0].Close()
				members[1].awaitOwning(partitions)
				members = [2]*consumer{members[1], r.consumer(option)}
			}
			share("classic Stable")
			replace(kgo.ServerSideBalancer())
			share("consumer Stable")
			described := w.describeConsumers().Members
			wantEqual(t, "members' types", []int8{described[0].MemberType, described[1].MemberType}, []int8{0, 1})
			replace(kgo.ServerSideBalancer())
			share("consumer Stable")
			replace(kgo.Balancers(balancer))
			share("consumer Stable")
			replace(kgo.Balancers(balancer))
			share("classic Stable")
		})
	}
}

// beater is a member on the consumer protocol, played request by request.
type beater struct {
	wire
	kmsg.ConsumerGroupHeartbeatRequest
}

func (r *rig) beater(addr, id string) *beater {
	return &beater{r.wire(addr, 10), kmsg.ConsumerGroupHeartbeatRequest{
		Group: billing, MemberID: id, RebalanceTimeoutMillis: 30_000,
		SubscribedTopicNames: []string{orders}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}}
}

// beat takes up whatever the answer assigns.
func (b *beater) beat(err error) *kmsg.ConsumerGroupHeartbeatResponse {
	b.t.Helper()
	request := b.ConsumerGroupHeartbeatRequest
	resp := send[*kmsg.ConsumerGroupHeartbeatResponse](b.wire, &request)
	if wantCode(b.t, resp.ErrorCode, err); err != nil {
		return resp
	}
	if b.MemberID, b.MemberEpoch = *resp.MemberID, resp.MemberEpoch; resp.Assignment != nil {
		b.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, t := range resp.Assignment.Topics {
			b.Topics = append(b.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic(t))
		}
	}
	return resp
}

func TestConsumerProtocolsRequestsGetItsErrors(t *testing.T) {
	t.Parallel()
	r, w := startBrisk(t)
	wantCode(t, w.configure(sessionSetting, "10"), kerr.InvalidConfig)
	member := r.beater(r.seeds[0], "")
	member.beat(kerr.InvalidRequest)
	member.wire, member.InstanceID = r.wire(r.seeds[0], 0), new("i")
	member.beat(nil) // v0 has the coordinator choose the id

	for err, spoil := range map[error]func(*beater){
		kerr.InvalidRequest:           func(b *beater) { b.Topics = nil },
		kerr.UnsupportedAssignor:      func(b *beater) { b.ServerAssignor = new("sticky") },
		kerr.InvalidRegularExpression: func(b *beater) { b.SubscribedTopicRegex = new("[") },
		kerr.UnreleasedInstanceID:     func(b *beater) { b.InstanceID = member.InstanceID },
		kerr.FencedInstanceID:         func(b *beater) { b.InstanceID, b.MemberEpoch = member.InstanceID, member.MemberEpoch },
		kerr.UnknownMemberID:          func(b *beater) { b.MemberEpoch = member.MemberEpoch },
		kerr.FencedMemberEpoch:        func(b *beater) { b.MemberID, b.MemberEpoch = member.MemberID, member.MemberEpoch+1 },
		kerr.GroupIDNotFound:          func(b *beater) { b.Group, b.MemberEpoch = "absent", 1 },
	} {
		stranger := r.beater(r.seeds[0], "stranger")
		spoil(stranger)
		stranger.beat(err)
	}

	commit := func(version int16, group string, epoch int32) int16 {
		return send[*kmsg.OffsetCommitResponse](r.wire(r.seeds[0], version), &kmsg.OffsetCommitRequest{
			Group: group, MemberID: member.MemberID, Generation: epoch,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: orders, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 3}}}},
		}).Topics[0].Partitions[0].ErrorCode
	}
	wantCode(t, commit(8, "absent", 1), kerr.IllegalGeneration)
	wantCode(t, commit(9, "absent", 1), kerr.GroupIDNotFound)
	wantCode(t, commit(8, billing, member.MemberEpoch), kerr.UnsupportedVersion)
	for epoch, err := range map[int32]error{member.MemberEpoch: nil, member.MemberEpoch + 1: kerr.StaleMemberEpoch} {
		wantCode(t, commit(9, billing, epoch), err)
		wantCode(t, send[*kmsg.OffsetFetchResponse](w, &kmsg.OffsetFetchRequest{
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: billing, MemberID: &member.MemberID, MemberEpoch: epoch}},
		}).Groups[0].ErrorCode, err)
	}

	administrator := life{wire: w, group: billing}
	deleteOffset := func() int16 {
		return send[*kmsg.OffsetDeleteResponse](w, &kmsg.OffsetDeleteRequest{
			Group: billing, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: orders, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}},
		}).Topics[0].Partitions[0].ErrorCode
	}
	wantCode(t, administrator.describe().ErrorCode, kerr.GroupIDNotFound)
	wantCode(t, deleteOffset(), kerr.GroupSubscribedToTopic)
	administrator.delete(kerr.NonEmptyGroup)
	member.SubscribedTopicNames = []string{}
	member.beat(nil)
	wantCode(t, deleteOffset(), nil)
	wantEqual(t, "offsets", r.committed(), []int64{-1, -1, -1, -1})
	member.MemberEpoch = -1
	member.beat(nil)
	administrator.delete(nil)
	wantCode(t, w.describeConsumers().ErrorCode, kerr.GroupIDNotFound)
}
