package group

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

var (
	outsider = Identity{}
	p0, p1   = orders.Partition(0), orders.Partition(1)
)

func TestCommitIsAcknowledgedAndVisibleOnlyOnceDurable(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.table.set(func() { r.table.stalled = true })
		first, second := r.commit(outsider, NoGeneration, p0, 5), r.commit(outsider, NoGeneration, p0, 3)
		r.table.set(func() { equal(t, "writes in flight together", len(r.table.waiting), 2) })
		first.wantWaiting()
		r.wantOffset(p0, NoOffset)

		r.table.finish(true, nil)
		first.want(nil)
		second.want(nil)
		r.wantOffset(p0, 3)
		r.restart()
		r.wantOffset(p0, 3)
	})
}

func TestUnknownOutcomeIsSettledByWhatWasStored(t *testing.T) {
	for stored, offset := range map[bool]int64{true: 2, false: 1} {
		run(t, func(_ *testing.T, r *rig) {
			r.commit(outsider, NoGeneration, p0, 1).want(nil)
			r.table.set(func() { r.table.stalled = true })
			doubtful := r.commit(outsider, NoGeneration, p0, 2)
			r.table.finish(stored, partition.ErrOutcomeUnknown)
			doubtful.want(ErrNotCoordinator)
			doubtful.want(ErrOutcomeUnknown)
			r.wantOffset(p0, offset)
		})
	}
}

func TestReloadWaitsForWritesThatMayStillLand(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.table.set(func() { r.table.stalled = true })
		failing := r.commit(outsider, NoGeneration, p0, 1)
		r.commit(outsider, NoGeneration, p1, 2)
		r.table.set(func() {
			r.table.waiting[0](false, errors.New("refused"))
			r.table.waiting = r.table.waiting[1:]
		})
		failing.want(ErrNotCoordinator)
		read := start(t, func() ([]Offset, error) { return r.Offsets(t.Context(), billing, []partition.ID{p1}) })
		r.table.finish(true, nil)
		equal(t, "offset", read.want(nil)[0].Offset, 2)
	})
}

func TestDeposedCoordinatorAnswersNoOffset(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.commit(outsider, NoGeneration, p0, 1).want(nil)
		r.table.set(func() { r.table.deposed = true })
		_, err := r.AllOffsets(t.Context(), billing)
		want(t, err, ErrNotCoordinator)
		_, err = r.Describe(t.Context(), Key{Name: "absent"})
		want(t, err, ErrNotCoordinator)
	})
}

func TestOnlyTheCurrentGenerationMayCommit(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		a, b := r.stable("", "")
		r.commit(outsider, NoGeneration, p0, 1).want(ErrUnknownMember)
		r.join(a)
		r.commit(b, 1, p0, 2).want(nil) // hands its partitions over
		r.join(b).want(nil)
		r.commit(b, 1, p0, 3).want(ErrIllegalGeneration)
		r.commit(b, 2, p0, 4).want(ErrRebalancing)
		r.wantOffset(p0, 2)
	})
}

func TestNamespacesDoNotShareGroups(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.commit(outsider, NoGeneration, p0, 1).want(nil)
		for namespace, n := range map[string]int{billing.Namespace: 1, "acme/prod": 0} {
			offsets, err := r.AllOffsets(t.Context(), Key{Namespace: namespace, Name: billing.Name})
			want(t, err, nil)
			equal(t, "offsets", len(offsets), n)
			list, err := r.List(t.Context(), namespace)
			want(t, err, nil)
			equal(t, "groups", len(list), n)
		}
	})
}

func TestSeekAndDeleteWaitForMembersToLeave(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.stable("", "")
		r.commit(a, 1, p0, 9).want(nil)
		target := []Offset{{Partition: p0, Offset: 4}}
		_, err := r.Seek(t.Context(), billing, target, false)
		want(t, err, ErrNotEmpty)
		want(t, r.Delete(t.Context(), billing, false), ErrNotEmpty)

		_, err = r.Leave(t.Context(), billing, []Identity{a, b})
		want(t, err, nil)
		for _, dryRun := range []bool{true, false} {
			before, err := r.Seek(t.Context(), billing, target, dryRun)
			want(t, err, nil)
			equal(t, "offset before", before[0].Offset, 9)
		}
		want(t, r.Delete(t.Context(), billing, true), nil)
		r.wantOffset(p0, 4)
		want(t, r.Delete(t.Context(), billing, false), nil)
		want(t, r.Delete(t.Context(), billing, false), ErrNotFound)
		equal(t, "rows left", r.table.rowCount(), 0)
	})
}

func TestDeleteCoversEarlierCommitsInFlightAndSparesLaterOnes(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.table.set(func() { r.table.stalled = true })
		r.commit(outsider, NoGeneration, p0, 1)
		deletion := start(t, func() (struct{}, error) { return struct{}{}, r.Delete(t.Context(), billing, false) })
		r.commit(outsider, NoGeneration, p1, 2)
		r.table.finish(true, nil)
		deletion.want(nil)
		for range 2 {
			r.wantOffset(p0, NoOffset)
			r.wantOffset(p1, 2)
			r.restart()
		}
	})
}

func TestOffsetsOfASubscribedTopicCannotBeDeleted(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, _ := r.stable("", "")
		r.commit(a, 1, p0, 1).want(nil)
		r.commit(a, 1, refunds.Partition(0), 2).want(nil)
		subscribed, err := r.DeleteOffsets(t.Context(), billing, map[string][]partition.ID{"orders": {p0}, "refunds": {refunds.Partition(0)}})
		want(t, err, nil)
		equal(t, "orders is subscribed to", subscribed["orders"], true)
		r.wantOffset(p0, 1)
		r.wantOffset(refunds.Partition(0), NoOffset)
	})
}

func TestDeletedTopicsOffsetsAndThenTheirGroupAreReclaimed(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, _ := r.stable("", "")
		r.commit(a, 1, p0, 1).want(nil)
		r.commit(a, 1, refunds.Partition(0), 2).want(nil)

		err := r.catalog.Topics.Delete(t.Context(), orders.Name)
		want(t, err, nil)
		time.Sleep(3*sweepInterval + time.Second)
		r.wantOffset(p0, NoOffset)
		r.wantOffset(refunds.Partition(0), 2)

		err = r.catalog.Topics.Delete(t.Context(), refunds.Name)
		want(t, err, nil)
		time.Sleep(3 * sweepInterval)
		equal(t, "rows left", r.table.rowCount(), 0)
		equal(t, "bytes counted", r.usedBytes.Load(), 0)
	})
}

func TestFullCoordinatorRefusesGrowthAndServesOn(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.stable("", "")
		r.commit(a, 1, p0, 1).want(nil)
		r.config.MaxBytes = r.usedBytes.Load()
		r.restart()
		r.commit(a, 1, p1, 1).want(ErrFull)
		r.join(Identity{}).want(ErrFull)
		r.commit(a, 1, p0, 2).want(nil)

		r.join(a)
		r.join(b).want(nil)
		huge := SyncRequest{Identity: a, Generation: 2, Assignments: map[string][]byte{a.MemberID: make([]byte, r.config.MaxBytes)}}
		_, err := r.Sync(t.Context(), billing, huge)
		want(t, err, ErrFull)
		r.sync(a, 2, a, b).want(nil)
	})
}

func TestLargeCommitIsSplitAndStoredWhole(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		offsets := make([]Offset, 1000)
		for i := range offsets {
			offsets[i] = Offset{Partition: orders.Partition(int32(i)), Offset: int64(i), Metadata: strings.Repeat("m", MaxOffsetMetadataBytes)}
		}
		_, err := r.Seek(t.Context(), billing, offsets, false)
		want(t, err, nil)
		r.restart()
		r.wantOffset(orders.Partition(999), 999)
		equal(t, "rows", r.table.rowCount(), len(offsets))

		offsets[0].Metadata += "m"
		_, err = r.Seek(t.Context(), billing, offsets, false)
		want(t, err, ErrMetadataTooLarge)
	})
}

func TestRowOfAnUnknownVersionStopsItsPartitionAndIsKept(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.commit(outsider, NoGeneration, p0, 1).want(nil)
		r.table.set(func() { r.table.rows[billing.Partition()][string(offsetKey(billing, offsetRow, p0))][0]++ })
		r.restart()
		r.commit(outsider, NoGeneration, p0, 2).want(errUnreadableRow)
		equal(t, "rows", r.table.rowCount(), 1)
	})
}
