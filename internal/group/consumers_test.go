package group

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// client is a well-behaved member on the consumer protocol.
type client struct {
	BeatRequest
	rig      *rig
	assigned []partition.ID
	interval time.Duration
}

func (r *rig) consumer(id string, changes ...func(*BeatRequest)) *client {
	c := &client{rig: r, BeatRequest: BeatRequest{
		Identity: Identity{MemberID: id}, RebalanceTimeout: rebalance, Topics: []string{"orders"}, Owned: []partition.ID{},
	}}
	for _, change := range changes {
		change(&c.BeatRequest)
	}
	return c
}

func matching(pattern string) func(*BeatRequest) {
	return func(r *BeatRequest) { r.Topics, r.Pattern = nil, &pattern }
}

func instance(id string) func(*BeatRequest) { return func(r *BeatRequest) { r.InstanceID = id } }

func (c *client) send(request BeatRequest) *call[BeatResult] {
	return start(c.rig.t, func() (BeatResult, error) { return c.rig.Beat(c.rig.t.Context(), billing, request) })
}

// beat says nothing but what the client owns, unless it is joining.
func (c *client) beat(err error) *client {
	c.rig.t.Helper()
	request := BeatRequest{Identity: c.Identity, Epoch: c.Epoch, RebalanceTimeout: -1, Owned: c.Owned}
	if c.Epoch == JoinEpoch {
		request = c.BeatRequest
	}
	if result := c.send(request).want(err); err == nil {
		if c.Epoch, c.interval = result.Epoch, result.Interval; result.Assignment != nil {
			c.assigned = result.Assignment
		}
	}
	return c
}

func (c *client) join() *client { c.rig.t.Helper(); return c.beat(nil) }

// ack takes up the latest assignment, and says so.
func (c *client) ack() *client {
	c.rig.t.Helper()
	c.Owned = c.assigned
	return c.beat(nil)
}

func (c *client) leave(epoch int32) {
	c.rig.t.Helper()
	c.Epoch = epoch
	equal(c.rig.t, "epoch", c.beat(nil).Epoch, epoch)
}

func (c *client) wantAssigned(ids ...partition.ID) *client {
	c.rig.t.Helper()
	equal(c.rig.t, "assignment of "+c.MemberID, fmt.Sprint(c.assigned), fmt.Sprint(ids))
	return c
}

// pair brings two members to a partition each.
func (r *rig) pair(changes ...func(*BeatRequest)) (a, b *client) {
	r.t.Helper()
	a = r.consumer("a").join().ack()
	b = r.consumer("b", changes...).join()
	a.ack().ack().wantAssigned(p0)
	b.ack().ack().wantAssigned(p1)
	r.wantGroup(Consumer, Stable)
	return a, b
}

func (r *rig) wantGroup(kind Type, state State) Description {
	r.t.Helper()
	d, err := r.Describe(r.t.Context(), billing)
	want(r.t, err, nil)
	equal(r.t, "group", d.Summary, Summary{Name: billing.Name, Type: kind, State: state, ProtocolType: ConsumerProtocol})
	return d
}

func (r *rig) configure(set map[string]string) {
	r.t.Helper()
	want(r.t, r.AlterSettings(r.t.Context(), billing, SettingsChange{Set: set}), nil)
}

func (r *rig) putTopic(id partition.TopicID, name string, partitions int32) *catalog.Topic {
	topic := &catalog.Topic{ID: id, Name: name, Partitions: partitions, Class: catalog.DefaultClass}
	err := r.catalog.Topics.Put(r.t.Context(), topic)
	want(r.t, err, nil)
	synctest.Wait()
	return topic
}

func TestPartitionMovesOnlyOnceItsOwnerHasLetGo(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a := r.consumer("a").join().wantAssigned(p0, p1).ack()
		b := r.consumer("b").join().wantAssigned()
		equal(t, "interval while waiting", b.interval, eagerInterval)
		a.beat(nil).wantAssigned(p0)
		r.restart()
		a.beat(nil)
		b.beat(nil).wantAssigned()
		r.wantGroup(Consumer, Reconciling)
		r.commit(a.Identity, a.Epoch, p1, 9).want(nil)

		a.ack()
		b.beat(nil).wantAssigned(p1)
		equal(t, "interval", b.interval, 5*time.Second)
		equal(t, "epoch", a.Epoch, r.wantGroup(Consumer, Stable).Generation)
		b.leave(LeaveEpoch)
		r.wantGroup(Consumer, Assigning)
		a.ack().wantAssigned(p0, p1).leave(LeaveEpoch)
		r.wantGroup(Consumer, Empty)
	})
}

func TestHeartbeatWritesOnlyWhatChangedAndAnswersOnceThatIsDurable(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.pair()
		r.restart()
		r.putTopic(102, "public/default/unrelated", 1)
		r.table.takeWritten()
		a.ack()
		b.send(b.BeatRequest).want(nil)
		equal(t, "rows written by steady members", r.table.takeWritten(), "")

		r.table.set(func() { r.table.stalled = true })
		third := r.consumer("c")
		joining := third.send(third.BeatRequest)
		joining.wantWaiting()
		r.table.finish(true, nil)
		joining.want(nil)
		equal(t, "rows written for a member that takes nothing", r.table.takeWritten(), "muv")
		a.ack()
		equal(t, "rows written for a new epoch", r.table.takeWritten(), "v")
	})
}

func TestMemberIsRemovedForSilenceOrForNotLettingGo(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.configure(map[string]string{sessionTimeout.Name: "10000", heartbeatInterval.Name: "1000"})
		r.restart()
		a, b := r.pair()
		equal(t, "interval", a.interval, time.Second)
		for range 11 {
			a.ack()
			time.Sleep(time.Second)
		}
		a.ack().wantAssigned(p0, p1).ack()
		b.beat(ErrUnknownMember)

		c := r.consumer("c").join()
		for range rebalance / time.Second {
			a.beat(nil).wantAssigned(p0)
			c.ack().wantAssigned()
			time.Sleep(time.Second)
		}
		synctest.Wait()
		a.beat(ErrUnknownMember)
		c.ack().wantAssigned(p0, p1)
	})
}

func TestOnlyAMemberThatMissedItsLastAnswerMayCallWithAnOldEpoch(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.pair()
		b.leave(LeaveEpoch)
		unlucky := *a
		a.ack()
		r.restart()
		for _, stray := range []client{
			{BeatRequest: BeatRequest{Epoch: a.Epoch + 1, Owned: a.Owned}},
			{BeatRequest: BeatRequest{Epoch: unlucky.Epoch - 1, Owned: a.Owned}},
			{BeatRequest: BeatRequest{Epoch: unlucky.Epoch, Owned: []partition.ID{refunds.Partition(0)}}},
		} {
			stray.rig, stray.Identity = r, a.Identity
			stray.beat(ErrFencedEpoch)
		}
		equal(t, "epoch", unlucky.beat(nil).wantAssigned(p0, p1).Epoch, a.Epoch)
		r.consumer("a").join().wantAssigned(p0, p1)
	})
}

func TestCommitAndFetchAreCheckedAgainstTheMembersEpoch(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.pair()
		old := a.Epoch
		b.leave(LeaveEpoch)
		a.ack()
		r.restart()
		r.commit(a.Identity, old, p0, 1).want(nil)
		r.commit(a.Identity, old, p1, 1).want(ErrStaleEpoch)
		r.commitInTxnAs(a.Identity, old, txn(1), Offset{Partition: p1}).want(ErrStaleEpoch)
		r.commit(a.Identity, a.Epoch+1, p0, 1).want(ErrStaleEpoch)
		r.commit(b.Identity, old, p1, 1).want(ErrUnknownMember)
		r.commit(outsider, NoGeneration, p1, 1).want(ErrUnknownMember)
		r.commit(Identity{MemberID: "a", NoEpochs: true}, a.Epoch, p0, 1).want(ErrEpochsRequired)
		want(t, r.CheckMember(t.Context(), billing, "a", old), ErrStaleEpoch)
		want(t, r.CheckMember(t.Context(), billing, "b", old), ErrUnknownMember)
		want(t, r.CheckMember(t.Context(), billing, "a", a.Epoch), nil)
	})
}

func TestStaticMemberKeepsItsPartitionsWhileAway(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.pair(instance("i"))
		next, epoch := r.consumer("next", instance("i")), b.Epoch
		next.beat(ErrUnreleased)
		b.leave(AwayEpoch)
		r.restart()
		a.ack().wantAssigned(p0)
		equal(t, "epoch", next.join().wantAssigned(p1).Epoch, epoch)
		b.Epoch = epoch
		b.beat(ErrFenced)

		next.leave(AwayEpoch)
		_, err := r.Leave(t.Context(), billing, []Identity{{InstanceID: "i"}})
		want(t, err, nil)
		a.ack().wantAssigned(p0, p1)
	})
}

func TestSubscriptionFollowsTopicsAsTheyComeGrowAndGo(t *testing.T) {
	for name, subscribe := range map[string]func(*BeatRequest){
		"names":   func(r *BeatRequest) { r.Topics = []string{"orders-eu", "orders"} },
		"pattern": matching(`orders(-\w+)?`),
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, r *rig) {
				a := r.consumer("a", subscribe).join().wantAssigned(p0, p1).ack()
				epoch := a.Epoch
				r.putTopic(102, "public/default/backorders", 1)
				r.putTopic(103, "acme/prod/orders-eu", 1)
				r.restart()
				equal(t, "epoch", a.ack().ack().wantAssigned(p0, p1).Epoch, epoch)

				eu := r.putTopic(104, "public/default/orders-eu", 1)
				a.ack().wantAssigned(p0, p1, eu.Partition(0))
				r.putTopic(eu.ID, eu.Name, 2)
				a.ack().wantAssigned(p0, p1, eu.Partition(0), eu.Partition(1))
				again := r.putTopic(105, eu.Name, 1)
				a.ack().ack().wantAssigned(p0, p1, again.Partition(0))
				err := r.catalog.Topics.Delete(t.Context(), orders.Name)
				want(t, err, nil)
				synctest.Wait()
				a.ack().wantAssigned(again.Partition(0)).leave(LeaveEpoch)

				want(t, r.Delete(t.Context(), billing, false), nil)
				time.Sleep(2*patternIdleTime + time.Second)
				equal(t, "rows left", r.table.rowCount(), 0)
				equal(t, "bytes counted", r.usedBytes.Load(), 0)
			})
		})
	}
}

func TestPatternCatchesUpAfterItsQueueOverflows(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		a := r.consumer("a", matching("re.*")).join().wantAssigned(refunds.Partition(0))
		r.directory.mu.Lock()
		r.directory.changes = make([]topicChange, maxTopicChanges)
		r.directory.mu.Unlock()
		returns := r.putTopic(102, "public/default/returns", 1)
		a.ack().wantAssigned(refunds.Partition(0), returns.Partition(0))
	})
}

func TestBadHeartbeatIsRefusedAndMakesNoGroup(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.putTopic(102, "public/default/huge", MaxPartitions+1)
		for _, test := range []struct {
			err    error
			change func(*BeatRequest)
		}{
			{ErrInvalidRequest, func(r *BeatRequest) { r.Epoch = -3 }},
			{ErrInvalidRequest, func(r *BeatRequest) { r.Epoch = AwayEpoch }},
			{ErrInvalidRequest, func(r *BeatRequest) { r.Topics = nil }},
			{ErrInvalidRequest, func(r *BeatRequest) { r.Owned = []partition.ID{p0} }},
			{ErrInvalidRequest, func(r *BeatRequest) { r.RebalanceTimeout = -1 }},
			{ErrNotFound, func(r *BeatRequest) { r.Epoch = 5 }},
			{ErrUnknownAssignor, func(r *BeatRequest) { r.Assignor = "sticky" }},
			{ErrTooLarge, instance(strings.Repeat("i", MaxNameBytes+1))},
			{ErrGroupFull, func(r *BeatRequest) { r.Topics = []string{"huge"} }},
			{ErrGroupFull, matching(".*")},
			{ErrInvalidPattern, matching("a)(b")},
			{ErrInvalidPattern, matching("(" + strings.Repeat("a", 100) + "){1000}")},
		} {
			c := r.consumer("a", test.change)
			c.send(c.BeatRequest).want(test.err)
		}
		_, err := r.Describe(t.Context(), billing)
		want(t, err, ErrNotFound)
	})
}

func TestSettingsAreCheckedAndOutliveTheirGroup(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		wantSettings := func(expected string) {
			t.Helper()
			values, err := r.Settings(t.Context(), billing)
			names, listErr := r.Configured(t.Context(), billing.Namespace, billing.Partition().Index)
			want(t, cmp.Or(err, listErr), nil)
			equal(t, "settings", fmt.Sprint(values, names), expected)
		}
		a := r.consumer("a").join()
		r.configure(map[string]string{heartbeatInterval.Name: " 100"})
		equal(t, "interval", a.ack().interval, 100*time.Millisecond)
		for _, change := range []SettingsChange{
			{Set: map[string]string{"share.unknown": "1"}},
			{Unset: []string{"share.unknown"}},
			{Set: map[string]string{sessionTimeout.Name: "soon"}},
			{Set: map[string]string{sessionTimeout.Name: "999"}},
			{Set: map[string]string{sessionTimeout.Name: "2000"}, Replace: true},
		} {
			want(t, r.AlterSettings(t.Context(), billing, change), ErrInvalidSetting)
		}
		want(t, r.AlterSettings(t.Context(), billing, SettingsChange{Replace: true, DryRun: true}), nil)
		a.leave(LeaveEpoch)
		want(t, r.Delete(t.Context(), billing, false), nil)
		r.restart()
		wantSettings("map[consumer.heartbeat.interval.ms:100] [billing]")
		want(t, r.AlterSettings(t.Context(), billing, SettingsChange{Unset: []string{heartbeatInterval.Name}}), nil)
		wantSettings("map[] []")
		equal(t, "rows left", r.table.rowCount(), 0)
	})
}

func TestGroupChangesProtocolOneMemberAtATimeAndBack(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		old := Identity{MemberID: r.join(Identity{}).want(nil).MemberID}
		_, err := r.Sync(t.Context(), billing, SyncRequest{Identity: old, Generation: 1, Assignments: map[string][]byte{
			old.MemberID: encodeAssignment(map[string][]int32{"orders": {0, 1}}),
		}})
		want(t, err, nil)
		// round is the cooperative member's answer to being told to join again.
		round := func(generation int32, owned []int32, assigned string) int32 {
			t.Helper()
			r.beat(old, generation, ErrRebalancing)
			joined := r.join(old, func(r *JoinRequest) { r.Protocols[0].Metadata = owning(map[string][]int32{"orders": owned}) }).want(nil)
			synced := r.sync(old, joined.Generation).want(nil)
			equal(t, "assignment", fmt.Sprint(Member{Assignment: synced.Assignment}.AssignedPartitions()["orders"]), assigned)
			r.restart()
			return joined.Generation
		}

		fresh := r.consumer("fresh").join().wantAssigned()
		r.restart()
		r.commit(old, 1, p1, 5).want(nil)
		generation := round(1, []int32{0, 1}, "[0]")
		fresh.ack().wantAssigned()
		generation = round(generation, []int32{0}, "[0]")
		fresh.ack().wantAssigned(p1)
		r.beat(old, generation, nil)
		equal(t, "type of the old member", r.wantGroup(Consumer, Stable).Members[0].Type, Classic)

		fresh.leave(LeaveEpoch)
		r.beat(old, generation, ErrRebalancing)
		generation = r.join(old).want(nil).Generation
		r.restart()
		r.wantGroup(Classic, Joining)
		r.sync(old, generation).want(ErrRebalancing)
		equal(t, "leader", r.join(old).want(nil).Leader, old.MemberID)
		equal(t, "rows: the group and an offset", r.table.rowCount(), 2)
	})
}

func TestGroupWhoseAssignmentsAreOpaqueChangesProtocolOnlyWhenEmpty(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.stable("", "")
		r.commit(a, 1, p0, 3).want(nil)
		c := r.consumer("c").beat(ErrNotFound)
		r.beat(a, 1, nil)
		_, err := r.Leave(t.Context(), billing, []Identity{a, b})
		want(t, err, nil)

		c.join().wantAssigned(p0, p1)
		r.join(Identity{}, func(r *JoinRequest) { r.ProtocolType = "connect" }).want(ErrInconsistentProtocol)
		c.leave(LeaveEpoch)
		r.stable("", "")
		r.restart()
		r.wantGroup(Classic, Stable)
		r.wantOffset(p0, 3)
	})
}
