package group

import (
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

func txn(number int64) partition.Txn { return partition.Txn{Producer: 7, Epoch: 1, Number: number} }

func marker(number int64, commit bool) partition.Marker {
	return partition.Marker{Txn: txn(number), Commit: commit}
}

func (r *rig) commitInTxnAs(who Identity, generation int32, txn partition.Txn, offsets ...Offset) *call[struct{}] {
	return start(r.t, func() (struct{}, error) {
		receipt, err := r.CommitInTxn(r.t.Context(), billing, who, generation, txn, offsets)
		if err == nil {
			err = receipt.Wait(r.t.Context())
		}
		return struct{}{}, err
	})
}

func (r *rig) commitInTxn(txn partition.Txn, id partition.ID, offset int64) *call[struct{}] {
	return r.commitInTxnAs(outsider, NoGeneration, txn, Offset{Partition: id, Offset: offset})
}

func (r *rig) endTxn(m partition.Marker) *call[struct{}] {
	return start(r.t, func() (struct{}, error) {
		done := make(chan error, 1)
		r.EndTxn(r.t.Context(), billing.Partition(), m, func(err error) { done <- err })
		return struct{}{}, <-done
	})
}

func (r *rig) wantState(id partition.ID, offset int64, unstable bool) {
	r.t.Helper()
	offsets, err := r.Offsets(r.t.Context(), billing, []partition.ID{id})
	want(r.t, err, nil)
	equal(r.t, "committed offset", offsets[0].Offset, offset)
	equal(r.t, "unstable", offsets[0].Unstable, unstable)
}

func TestTransactionsOffsetsSurviveATakeOverAndWaitForTheMarker(t *testing.T) {
	for commit, offset := range map[bool]int64{true: 6, false: NoOffset} {
		run(t, func(t *testing.T, r *rig) {
			r.commitInTxn(txn(1), p0, 5).want(nil)
			r.commitInTxn(txn(1), p0, 6).want(nil)
			r.commitInTxn(txn(1), p1, 6).want(nil)
			r.restart()
			r.wantState(p0, NoOffset, true)

			r.table.set(func() { r.table.stalled = true })
			first, repeat := r.endTxn(marker(1, commit)), r.endTxn(marker(1, commit))
			r.table.set(func() { equal(t, "writes", len(r.table.waiting), 1) })
			repeat.wantWaiting()
			r.wantState(p0, NoOffset, true)
			r.table.finish(true, nil)
			first.want(nil)
			repeat.want(nil)
			for range 2 {
				r.wantState(p0, offset, false)
				r.wantState(p1, offset, false)
				r.restart()
			}
		})
	}
}

func TestMarkerThatWasNotStoredIsReportedAndCanBeRepeated(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.commitInTxn(txn(1), p0, 5).want(nil)
		r.table.set(func() { r.table.stalled = true })
		doubtful := r.endTxn(marker(1, true))
		r.table.finish(false, partition.ErrOutcomeUnknown)
		doubtful.want(partition.ErrOutcomeUnknown)
		r.wantState(p0, NoOffset, true)
		r.endTxn(marker(1, true)).want(nil)
		r.wantState(p0, 5, false)
		r.table.set(func() { r.table.away = true })
		r.endTxn(marker(1, true)).want(partition.ErrNotOwner)
	})
}

func TestLaterCommitWinsWhicheverTakesEffectFirst(t *testing.T) {
	other := partition.Txn{Producer: 8, Number: 1}
	for _, restarts := range []bool{false, true} {
		run(t, func(_ *testing.T, r *rig) {
			step := func(c *call[struct{}]) {
				if c.want(nil); restarts {
					r.restart()
				}
			}
			step(r.commit(outsider, NoGeneration, p1, 1))
			step(r.commitInTxn(txn(1), p0, 2))
			step(r.commitInTxn(txn(1), p1, 2))
			step(r.commit(outsider, NoGeneration, p0, 3))
			r.wantState(p0, 3, true)
			step(r.endTxn(marker(1, true)))
			r.wantState(p0, 3, false)
			r.wantState(p1, 2, false)

			step(r.commitInTxn(txn(2), p0, 4))
			step(r.commitInTxn(other, p0, 5))
			step(r.commitInTxn(other, p1, 4))
			step(r.commitInTxn(txn(2), p1, 5))
			step(r.endTxn(partition.Marker{Txn: other, Commit: true}))
			step(r.endTxn(marker(2, true)))
			r.wantState(p0, 5, false)
			r.wantState(p1, 5, false)
		})
	}
}

func TestLateMarkerChangesNothingAndLateCommitIsRefused(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.endTxn(marker(1, false)).want(nil)
		r.restart()
		r.commitInTxn(txn(1), p0, 1).want(partition.ErrTxnState)
		r.commitInTxn(txn(2), p0, 2).want(nil)
		r.commitInTxn(txn(3), p0, 3).want(partition.ErrTxnState)

		r.table.takeWritten()
		r.endTxn(marker(1, true)).want(nil)
		equal(t, "rows written", r.table.takeWritten(), "")
		r.wantState(p0, NoOffset, true)

		fencing := marker(2, false)
		fencing.Epoch++
		r.endTxn(fencing).want(nil)
		r.commitInTxn(txn(3), p0, 3).want(partition.ErrStaleProducer)
		time.Sleep(producerRetention + sweepInterval + time.Second)
		equal(t, "rows left", r.table.rowCount(), 0)
		equal(t, "bytes counted", r.usedBytes.Load(), 0)
	})
}

func TestOperatorAbortsOnlyWhatIsOpenAtThatEpoch(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.endTxn(marker(0, false)).want(partition.ErrTxnState)
		r.commitInTxn(txn(4), p0, 1).want(nil)
		r.endTxn(partition.Marker{Txn: partition.Txn{Producer: 7}}).want(partition.ErrStaleProducer)
		r.endTxn(marker(0, false)).want(nil)
		r.endTxn(marker(4, true)).want(nil)
		r.wantState(p0, NoOffset, false)
	})
}

func TestDeletionTakesPendingOffsetsWithIt(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.commitInTxn(txn(1), p0, 1).want(nil)
		r.commitInTxn(txn(1), p1, 1).want(nil)
		_, err := r.DeleteOffsets(t.Context(), billing, map[string][]partition.ID{"orders": {p0}})
		want(t, err, nil)
		r.wantState(p0, NoOffset, false)
		want(t, r.Delete(t.Context(), billing, false), nil)
		r.restart()
		r.endTxn(marker(1, true)).want(nil)
		r.wantState(p1, NoOffset, false)
	})
}

func TestTransactionThatNamesAMemberIsCheckedAgainstTheGroup(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		offset := Offset{Partition: p0}
		r.commitInTxnAs(Identity{MemberID: "gone"}, 1, txn(1), offset).want(ErrNotFound)
		a, b := r.stable("", "")
		r.join(a)
		r.join(b).want(nil)
		r.commitInTxnAs(a, 1, txn(1), offset).want(ErrIllegalGeneration)
		r.commitInTxnAs(Identity{MemberID: "gone"}, 2, txn(1), offset).want(ErrUnknownMember)
		r.wantState(p0, NoOffset, false)
		r.commitInTxnAs(a, 2, txn(1), offset).want(nil)
		r.commitInTxnAs(outsider, NoGeneration, txn(1), offset).want(nil)
	})
}

func TestTransactionIsBoundedSoThatItsMarkerIsOneWrite(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		offsets, note := make([]Offset, MaxTxnBytes/MaxOffsetMetadataBytes), strings.Repeat("m", MaxOffsetMetadataBytes)
		for i := range offsets {
			offsets[i] = Offset{Partition: orders.Partition(int32(i)), Metadata: note}
		}
		half := len(offsets) / 2
		r.commitInTxnAs(outsider, NoGeneration, txn(1), offsets[:half]...).want(nil)
		r.commitInTxnAs(outsider, NoGeneration, txn(1), offsets[half:]...).want(ErrTooLarge)
	})
}
