package shard

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

var quick = Tuning{SweepInterval: time.Millisecond, SettleTime: time.Millisecond}

func TestLookupByTimeFindsTheFirstRecordHoweverTimestampsWander(t *testing.T) {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	r := newRig(t, quick)
	// Retention removes the start, and with it perhaps the largest timestamp.
	id := r.newPartition(map[string]string{"retention.bytes": "60000"})
	var timestamps []int64
	for round := range 4 {
		var appends []partition.Append
		for range 300 {
			first := len(timestamps)
			for range 1 + random.IntN(3) {
				timestamps = append(timestamps, int64(len(timestamps))+random.Int64N(1+int64(round%2)*5000))
			}
			appends = append(appends, partition.Append{ID: id, Batch: newBatch(noProducer, -1, 1, timestamps[first:]...)})
		}
		r.appendAll(appends...)
		r.reopen(round%2 == 0)
	}
	r.eventually("retention has run", func() bool { return r.bounds(id).Bytes < 60100 })
	start := r.bounds(id).Start
	kept := timestamps[start:]
	for i := range 300 {
		ask := random.Int64N(9000)
		want := slices.IndexFunc(kept, func(timestamp int64) bool { return timestamp >= ask })
		if i == 0 {
			ask, want = partition.MaxTimestamp, slices.Index(kept, slices.Max(kept))
		}
		got := must(r.OffsetAt(t.Context(), id, ask))
		if (want < 0 && got != nowhere) || (want >= 0 && (got.Offset != start+int64(want) || got.Timestamp != kept[want])) {
			t.Fatalf("time %d: got %+v, want record %d after offset %d", ask, got, want, start)
		}
	}
}

func TestEachEpochEndsWhereTheNextToAppendBegan(t *testing.T) {
	r := newRig(t, Tuning{})
	id := r.newPartition(nil)
	r.append(id, newBatch(noProducer, -1, 1, 1, 2)) // epoch 1
	r.reopen(false)
	r.reopen(true)
	r.append(id, newBatch(noProducer, -1, 1, 3)) // epoch 3
	r.reopen(false)
	for epoch, want := range []string{"0 0", "1 2", "1 2", "3 3", "4 3", "-1 -1"} {
		if got := must(r.EpochEnd(t.Context(), id, int32(epoch))); fmt.Sprint(got.Epoch, got.Offset) != want {
			t.Errorf("epoch %d: got %+v, want epoch and offset %s", epoch, got, want)
		}
	}
}

func TestARetryGetsItsOriginalOffsetAcrossTenuresAndTheWrap(t *testing.T) {
	r := newRig(t, Tuning{})
	id := r.newPartition(nil)
	wrapping, next := newBatch(7, math.MaxInt32-1, 1, 1, 2, 3), newBatch(7, 1, 1, 4)
	for round := range 3 {
		got := r.appendAll(
			partition.Append{ID: id, Batch: wrapping}, partition.Append{ID: id, Batch: next},
			partition.Append{ID: id, Batch: wrapping}, partition.Append{ID: id, Batch: newBatch(7, 3, 1, 5)},
			partition.Append{ID: id, Batch: newBatch(8, 3, 1, 5), Strict: true})
		if got[0].Offset != 0 || got[1].Offset != 3 || got[2].Offset != 0 || r.bounds(id).End != 4 {
			t.Fatalf("round %d: got %+v", round, got)
		}
		for _, a := range got[3:] {
			if !errors.Is(a.Err, partition.ErrOutOfSequence) || a.Offset != -1 {
				t.Fatalf("round %d: a gap in the sequence got offset %d, %v", round, a.Offset, a.Err)
			}
		}
		r.reopen(round == 1)
	}
}

func TestAReplacedOwnerDoesNotSayWhereAPartitionEnds(t *testing.T) {
	r := newRig(t, Tuning{})
	id, old := r.newPartition(nil), r.Shard
	defer old.Close()
	r.append(id, newBatch(7, 0, 1, 1))
	r.Shard = must(Open(t.Context(), r.config, 1))
	r.append(id, newBatch(7, 1, 1, 1))

	appends, done := []partition.Append{
		{ID: id, Batch: newBatch(7, 2, 1, 1)},
		{ID: id, Batch: newBatch(noProducer, 0, 1, 1), Demands: &partition.Demands{Offset: new(int64(2))}},
	}, make(chan error, 1)
	old.Append(appends, func(err error) { done <- err })
	<-done
	for _, a := range appends {
		if !errors.Is(a.Err, partition.ErrNotOwner) {
			t.Errorf("what the new owner would store was refused with %v", a.Err)
		}
	}
	if a := r.append(id, newBatch(7, 3, 1, 1)); !errors.Is(a.Err, partition.ErrOutOfSequence) {
		t.Errorf("the new owner answered a real gap with %v", a.Err)
	}
}

func TestAnExpiredProducerMayResumeAnywhere(t *testing.T) {
	tuning := quick
	tuning.ProducerExpiry = 50 * time.Millisecond
	r := newRig(t, tuning)
	id := r.newPartition(nil)
	r.append(id, newBatch(7, 0, 1, 1))
	r.eventually("the producer is forgotten", func() bool { return r.append(id, newBatch(7, 40, 1, 1)).Err == nil })
}

func TestRepackFreesWhatExpiredAndKeepsWhatSharedItsLedger(t *testing.T) {
	r := newRig(t, quick)
	kept, brief := r.newPartition(map[string]string{"retention.ms": "-1"}), r.newPartition(map[string]string{"retention.ms": "1"})
	var want []byte
	for i := range int64(200) {
		b := newBatch(noProducer, -1, 100, i)
		r.appendAll(partition.Append{ID: brief, Batch: newBatch(noProducer, -1, 20_000, i)}, partition.Append{ID: kept, Batch: b})
		b.Stamp(i, 1)
		want = append(want, b...)
	}
	r.eventually("4 MB have been freed", func() bool { return r.heldBytes() < 400<<10 })
	for _, tidily := range []bool{false, true} {
		r.reopen(tidily)
		var batches partition.Batches
		must(r.Read(t.Context(), kept, 0, 1<<20, &batches))
		if got := slices.Concat(batches.List...); !bytes.Equal(got, want) {
			t.Fatalf("read %d bytes that differ from the %d written", len(got), len(want))
		}
		batches.Release()
		if _, err := r.Read(t.Context(), brief, 0, 1, &batches); !errors.Is(err, partition.ErrOutOfRange) {
			t.Fatalf("reading what expired gave %v", err)
		}
		if got := r.bounds(brief); got.Start != 200 || got.End != 200 || got.Bytes != 0 {
			t.Fatalf("an emptied partition has bounds %+v", got)
		}
	}
}

// BenchmarkAppend is a request of 1,000 small batches, from the call to the sync.
func BenchmarkAppend(b *testing.B) {
	r := newRig(b, Tuning{})
	appends := make([]partition.Append, 1000)
	for i := range appends {
		appends[i] = partition.Append{ID: r.newPartition(map[string]string{"retention.ms": "1000"}), Batch: newBatch(noProducer, -1, 1024, 1)}
	}
	b.SetBytes(int64(len(appends) * len(appends[0].Batch)))
	b.ReportAllocs()
	for b.Loop() {
		r.appendAll(appends...)
	}
}
