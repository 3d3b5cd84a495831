package shard

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-io/millrace/internal/partition"
)

var unlimited = partition.Backlog{MaxMessages: -1, MaxBytes: -1}

// identified is a batch with a record for each id, which is also its key.
func identified(id partition.ID, txn partition.Txn, sequence int32, windowMillis int64, ids ...string) partition.Append {
	d := &partition.Demands{DedupMillis: windowMillis, Backlog: unlimited}
	var pairs []pair
	for i, name := range ids {
		d.IDs, pairs = append(d.IDs, partition.MessageID{Index: int32(i)}), append(pairs, pair{name, "v"})
		copy(d.IDs[i].Hash[:], name)
	}
	return partition.Append{ID: id, Batch: keyed(txn, sequence, pairs...), Demands: d}
}

func (r *rig) keys(id partition.ID) string {
	var keys []string
	for offset, p := range r.committedRecords(id, 1<<20) {
		keys = append(keys, fmt.Sprintf("%d=%s", offset, p.key))
	}
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

func (r *rig) countRows(id partition.ID, row byte) (n int) {
	_ = scan(r.table, rowKey(id, row), rowKey(id, row+1), func(_, _ []byte) bool { n++; return true })
	return n
}

func TestARepeatedIDIsDroppedAcrossTenures(t *testing.T) {
	const hour = 3_600_000
	r := newRig(t, Tuning{})
	id, producer := r.newPartition(map[string]string{"dedup.window.ms": "3600000"}), partition.Txn{Producer: 7}
	r.appendAll(identified(id, plain, 0, hour, "a", "b", "a"))
	r.reopen(false)
	if a := r.appendAll(identified(id, plain, 0, hour, "b"))[0]; a.Offset != 1 || a.Demands.IDs[0].Original != 1 {
		t.Fatalf("the repeat got %+v", a)
	}
	r.reopen(true)
	// A producer's sequence moves on even when all of a batch is dropped.
	got := r.appendAll(identified(id, producer, 0, hour, "a", "c"), identified(id, producer, 2, hour, "c"), identified(id, producer, 3, hour, "d"))
	if keys := r.keys(id); keys != "0=a 1=b 4=c 6=d" || got[2].Err != nil {
		t.Fatalf("stored %s, and the last got %v", keys, got[2].Err)
	}
}

func TestRacingRepeatsStoreEachIDOnceWhileTheTableIsWritten(t *testing.T) {
	r := newRig(t, quick)
	id := r.newPartition(nil)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for i := range 400 {
				r.appendAll(identified(id, plain, 0, 120_000, strconv.Itoa(i)))
			}
		})
	}
	if writers.Wait(); r.bounds(id).End != 400 {
		t.Fatalf("%d were stored", r.bounds(id).End)
	}
}

func TestAnIDIsForgottenAfterItsWindow(t *testing.T) {
	r := newRig(t, quick)
	id := r.newPartition(map[string]string{"dedup.window.ms": "50"})
	r.eventually("it is stored again", func() bool { return r.appendAll(identified(id, plain, 0, 50, "a"))[0].Offset > 0 })
	r.eventually("its rows are gone", func() bool { return must(r.headOf(id)).idsEnd == 0 && r.countRows(id, rowMessageID) == 0 })
}

func TestOneUnsettledMessageHoldsOnlyItsOwnBatch(t *testing.T) {
	r := newRig(t, quick)
	id := r.newPartition(map[string]string{"retention.acknowledged": "delete", "retention.unacknowledged": "keep", "retention.ms": "1"})
	for range 100 {
		r.append(id, newBatch(noProducer, -1, 40_000, 1))
	}
	if err := r.Consumed(t.Context(), id, partition.Progress{Floor: 3, Settled: 95, Ranges: []partition.Range{{First: 4, End: 99}}}); err != nil {
		t.Fatal(err)
	}
	r.eventually("4 MB have been freed", func() bool { return r.heldBytes() < 400<<10 })
	r.reopen(false)
	if keys := r.keys(id); keys != "3= 99=" {
		t.Fatalf("kept %s", keys)
	}
}

func TestATransactionsOutcomeReachesTheStateThatItWrote(t *testing.T) {
	r := newRig(t, Tuning{})
	id := r.newPartition(nil)
	write := func(txn partition.Txn) error {
		done := make(chan error, 1)
		r.WriteState(id, &txn, []partition.Row{{Key: []byte("k"), Value: []byte{9}}}, func(err error) { done <- err })
		return <-done
	}
	for number := range int64(2) {
		txn := partition.Txn{Producer: 7, Number: number + 1}
		if err := write(txn); err != nil {
			t.Fatal(err)
		}
		r.reopen(number == 0)
		if err := r.end(id, txn, number == 1); err != nil || !errors.Is(write(txn), partition.ErrTxnState) {
			t.Fatalf("ending gave %v, or a late write was taken", err)
		}
	}
	r.reopen(false)
	var values []byte
	err := r.ScanState(id, nil, nil, func(_, value []byte) error { values = append(values, value...); return nil })
	if err != nil || !slices.Equal(values, []byte{0, 1, 9}) {
		t.Fatalf("the rows hold %v: %v", values, err)
	}
}
