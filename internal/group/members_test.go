package group

import (
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

func twoStep(r *JoinRequest) { r.TwoStep = true }

func offering(names ...string) func(*JoinRequest) {
	return func(r *JoinRequest) {
		r.Protocols = nil
		for _, name := range names {
			r.Protocols = append(r.Protocols, Protocol{Name: name, Metadata: subscription("orders")})
		}
	}
}

func TestMembersStartedTogetherShareTheFirstGeneration(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		first := r.join(Identity{})
		time.Sleep(gatherDelay / 2)
		second := r.join(Identity{})
		leader, follower := first.want(nil), second.want(nil)
		equal(t, "generation", follower.Generation, 1)
		equal(t, "leader", follower.Leader, leader.MemberID)
		equal(t, "members shown to the leader", len(leader.Members), 2)
		equal(t, "members shown to the follower", len(follower.Members), 0)

		a, b := Identity{MemberID: leader.MemberID}, Identity{MemberID: follower.MemberID}
		waiting := r.sync(b, 1)
		waiting.wantWaiting()
		r.sync(a, 1, a, b).want(nil)
		equal(t, "assignment", string(waiting.want(nil).Assignment), b.MemberID)
	})
}

func TestSilentMemberIsRemovedAfterItsSession(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.stable("", "")
		r.beatFor(session, b, 1, nil)
		r.beat(b, 1, ErrRebalancing)
		joined := r.join(b).want(nil)
		equal(t, "leader", joined.Leader, b.MemberID)
		r.beat(a, 1, ErrUnknownMember)
		r.beat(b, 1, ErrIllegalGeneration)
	})
}

func TestMemberWaitingToJoinOutlivesItsSession(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.stable("", "")
		waiting := r.join(a)
		r.beatFor(rebalance, b, 1, ErrRebalancing)
		equal(t, "members after the rebalance timeout", len(waiting.want(nil).Members), 1)
		r.beat(b, 1, ErrUnknownMember)
	})
}

func TestLeaderThatNeverAssignsIsRemoved(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		first, second := r.join(Identity{}), r.join(Identity{})
		a, b := Identity{MemberID: first.want(nil).MemberID}, Identity{MemberID: second.want(nil).MemberID}
		waiting := r.sync(b, 1)
		r.beatFor(rebalance, a, 1, nil)
		waiting.want(ErrRebalancing)
		equal(t, "leader", r.join(b).want(nil).Leader, b.MemberID)
	})
}

func TestPendingMemberHoldsUpARebalanceOnlyUntilItLapses(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		ghost := r.join(Identity{}, twoStep).want(ErrMemberIDRequired).MemberID
		id := r.join(Identity{}, twoStep).want(ErrMemberIDRequired).MemberID
		waiting := r.join(Identity{MemberID: id}, twoStep)
		time.Sleep(session - time.Second)
		waiting.wantWaiting()
		equal(t, "members", len(waiting.want(nil).Members), 1)
		r.join(Identity{MemberID: ghost}, twoStep).want(ErrUnknownMember)
	})
}

func TestFollowerRebalancesTheGroupOnlyWithNewMetadata(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.stable("", "")
		equal(t, "generation", r.join(b).want(nil).Generation, 1)
		r.beat(a, 1, nil)

		// This is the second round of a cooperative rebalance.
		waiting := r.join(b, func(j *JoinRequest) { j.Protocols[0].Metadata = append(subscription("orders"), "owned"...) })
		r.beat(a, 1, ErrRebalancing)
		r.join(a).want(nil)
		equal(t, "generation", waiting.want(nil).Generation, 2)
	})
}

func TestGroupChoosesTheFavouriteProtocolThatAllOffer(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		first := r.join(Identity{}, offering("own", "range", "sticky"))
		r.join(Identity{}, offering("sticky", "range"))
		r.join(Identity{}, offering("sticky", "range"))
		r.join(Identity{}, offering("own")).want(ErrInconsistentProtocol)
		r.join(Identity{}, func(j *JoinRequest) { j.ProtocolType = "connect" }).want(ErrInconsistentProtocol)
		equal(t, "protocol", first.want(nil).Protocol, "sticky")
	})
}

func TestRestartedStaticMemberKeepsItsAssignmentAndFencesItsPast(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.stable("a", "b")
		next := Identity{InstanceID: "b", MemberID: r.join(Identity{InstanceID: "b"}, twoStep).want(nil).MemberID}
		r.restart()
		equal(t, "assignment", string(r.sync(next, 1).want(nil).Assignment), b.MemberID)
		r.beat(a, 1, nil)
		r.beat(b, 1, ErrFenced)
		r.join(b).want(ErrFenced)
		r.sync(b, 1).want(ErrFenced)
		r.commit(b, 1, orders.Partition(0), 1).want(ErrFenced)
	})
}

func TestRestartedStaticLeaderIsKeptFromAssigning(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		_, b := r.stable("a", "b")
		old := r.join(Identity{InstanceID: "a"}).want(nil)
		equal(t, "an old client is told that it leads", old.Leader == old.MemberID, false)
		recent := r.join(Identity{InstanceID: "a"}, func(j *JoinRequest) { j.CanSkipAssignment = true }).want(nil)
		equal(t, "leader", recent.Leader, recent.MemberID)
		equal(t, "skip", recent.SkipAssignment, true)
		r.beat(b, 1, nil)
	})
}

func TestStaticMemberThatReturnsWithOtherTopicsRebalances(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, _ := r.stable("a", "b")
		r.join(Identity{InstanceID: "b"}, func(j *JoinRequest) { j.Protocols[0].Metadata = subscription("refunds") })
		r.beat(a, 1, ErrRebalancing)
	})
}

func TestStaticMemberCanBeRemovedByInstanceID(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, _ := r.stable("a", "b")
		outcomes, err := r.Leave(t.Context(), billing, []Identity{{InstanceID: "b"}, {InstanceID: "c"}, {InstanceID: "a", MemberID: "x"}})
		want(t, err, nil)
		for i, err := range []error{nil, ErrUnknownMember, ErrFenced} {
			want(t, outcomes[i], err)
		}
		r.beat(a, 1, ErrRebalancing)
	})
}

func TestRestartedCoordinatorCausesNoRebalance(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.stable("", "")
		r.restart()
		r.beat(a, 1, nil)
		equal(t, "generation", r.join(b).want(nil).Generation, 1)
		equal(t, "assignment", string(r.sync(b, 1).want(nil).Assignment), b.MemberID)
		r.commit(a, 1, orders.Partition(0), 7).want(nil)
	})
}

func TestMembersThatDiedWithTheCoordinatorExpireUnasked(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.stable("", "")
		r.restart()
		time.Sleep(session + time.Second)
		d, err := r.Describe(t.Context(), billing)
		want(t, err, nil)
		equal(t, "state", d.State, Empty)
	})
}

func TestNoAssignmentIsRevealedBeforeItIsDurable(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		first, second := r.join(Identity{}), r.join(Identity{})
		a, b := Identity{MemberID: first.want(nil).MemberID}, Identity{MemberID: second.want(nil).MemberID}
		r.table.set(func() { r.table.stalled = true })
		leader, follower := r.sync(a, 1, a, b), r.sync(b, 1)
		time.Sleep(2 * session)
		leader.wantWaiting()
		follower.wantWaiting()
		r.table.finish(true, nil)
		leader.want(nil)
		follower.want(nil)
		r.beatFor(session/2, a, 1, nil)
	})
}

func TestWaitingMembersAreToldWhenTheCoordinatorMoves(t *testing.T) {
	for name, move := range map[string]func(*table){
		"away":          func(s *table) { s.away = true },
		"away and back": func(s *table) { s.epoch++ },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(_ *testing.T, r *rig) {
				a, _ := r.stable("", "")
				waiting := r.join(a)
				r.table.set(func() { move(r.table) })
				waiting.want(ErrNotCoordinator)
			})
		})
	}
}

func TestGenerationThatWasNotStoredIsNeverAnnounced(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.table.set(func() { r.table.stalled = true })
		waiting := r.join(Identity{})
		time.Sleep(time.Second)
		r.table.finish(false, partition.ErrOutcomeUnknown)
		waiting.want(ErrNotCoordinator)
	})
}

func TestRequestsPastALimitAreRefusedAndLeaveNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for err, change := range map[error]func(*JoinRequest){
			ErrInvalidSessionTimeout: func(j *JoinRequest) { j.SessionTimeout = MaxSessionTimeout + 1 },
			ErrInconsistentProtocol:  offering(),
			ErrTooLarge:              func(j *JoinRequest) { j.InstanceID = strings.Repeat("i", MaxNameBytes+1) },
			ErrGroupFull:             func(j *JoinRequest) { j.Protocols[0].Metadata = make([]byte, MaxMembershipBytes) },
			ErrUnknownMember:         func(j *JoinRequest) { j.MemberID = "stranger" },
		} {
			r.join(Identity{}, change).want(err)
		}
		for _, name := range []string{"", "\xff", strings.Repeat("g", MaxNameBytes+1)} {
			_, err := r.Join(t.Context(), Key{Name: name}, joinRequest(Identity{}))
			want(t, err, ErrInvalidName)
		}
		equal(t, "bytes counted", r.usedBytes.Load(), 0)
	})
}
