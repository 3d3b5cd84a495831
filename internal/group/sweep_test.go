package group

import (
	"sync/atomic"
	"testing"
	"time"
)

const (
	retention = 4 * time.Minute
	// sweeps is the interval that goes with it.
	sweeps = retention / 4
)

// runExpiring is run with a short retention, and a wall clock that skew moves.
func runExpiring(t *testing.T, test func(t *testing.T, r *rig, skew *atomic.Int64)) {
	run(t, func(t *testing.T, r *rig) {
		var skew atomic.Int64
		r.config.OffsetsRetention = retention
		r.config.wall = func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
		r.restart()
		test(t, r, &skew)
	})
}

func TestOffsetsOfAGroupWithoutMembersExpireEachFromItsCommit(t *testing.T) {
	runExpiring(t, func(t *testing.T, r *rig, _ *atomic.Int64) {
		r.commit(outsider, NoGeneration, p0, 1).want(nil)
		time.Sleep(2*sweeps + time.Second)
		r.commit(outsider, NoGeneration, p1, 2).want(nil)
		receipt, err := r.Commit(t.Context(), billing, outsider, NoGeneration, []Offset{{Partition: refunds.Partition(0), Retention: 3 * retention}})
		want(t, err, nil)
		want(t, receipt.Wait(t.Context()), nil)
		time.Sleep(retention - sweeps)
		r.wantOffset(p0, NoOffset)
		r.wantOffset(p1, 2)
		r.restart()
		time.Sleep(retention + sweeps + time.Second)
		r.wantOffset(p1, NoOffset)
		r.wantOffset(refunds.Partition(0), 0)
		time.Sleep(2 * retention)
		equal(t, "rows left", r.table.rowCount(), 0)
	})
}

func TestSubscribedOffsetsExpireOnlyOnceTheGroupHasBeenEmptyLongEnough(t *testing.T) {
	for name, member := range map[string]func(*rig) (who Identity, generation int32, beat func()){
		"classic": func(r *rig) (Identity, int32, func()) {
			who := Identity{MemberID: r.join(Identity{}, func(r *JoinRequest) { r.SessionTimeout = MaxSessionTimeout }).want(nil).MemberID}
			r.sync(who, 1).want(nil)
			return who, 1, func() { r.beat(who, 1, nil) }
		},
		"consumer": func(r *rig) (Identity, int32, func()) {
			r.configure(map[string]string{sessionTimeout.Name: "1800000"})
			c := r.consumer("m", matching("ord.*")).join()
			return c.Identity, c.Epoch, func() { c.ack() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			runExpiring(t, func(t *testing.T, r *rig, _ *atomic.Int64) {
				who, generation, beat := member(r)
				r.commit(who, generation, p0, 1).want(nil)
				r.commit(who, generation, refunds.Partition(0), 2).want(nil)
				for range retention/sweeps + 2 {
					time.Sleep(sweeps)
					beat()
				}
				r.wantOffset(refunds.Partition(0), NoOffset)
				_, err := r.Leave(t.Context(), billing, []Identity{who})
				want(t, err, nil)
				r.restart()
				time.Sleep(retention - sweeps)
				r.wantOffset(p0, 1)
				time.Sleep(5 * sweeps)
				_, err = r.Describe(t.Context(), billing)
				want(t, err, ErrNotFound)
			})
		})
	}
}

func TestOffsetDoesNotExpireUnderAnOpenTransaction(t *testing.T) {
	runExpiring(t, func(_ *testing.T, r *rig, _ *atomic.Int64) {
		r.commit(outsider, NoGeneration, p0, 1).want(nil)
		r.commitInTxn(txn(1), p0, 2).want(nil)
		time.Sleep(retention + 2*sweeps)
		r.wantState(p0, 1, true)
	})
}

func TestClockJumpPausesExpiry(t *testing.T) {
	for restarts, pause := range map[bool]time.Duration{false: time.Hour, true: retention} {
		runExpiring(t, func(_ *testing.T, r *rig, skew *atomic.Int64) {
			time.Sleep(retention)
			r.commit(outsider, NoGeneration, p0, 1).want(nil)
			if skew.Store(int64(1000 * time.Hour)); restarts {
				r.restart()
			}
			time.Sleep(pause - time.Second)
			r.wantOffset(p0, 1)
			time.Sleep(2 * sweeps)
			r.wantOffset(p0, NoOffset)
		})
	}
}
