package shard

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// unsorted keeps repack away from what a test has interleaved.
var unsorted = Tuning{SettleTime: time.Hour}

// sparse returns a partition of 1 MB that is read gaps and all, and so takes twice
// the memory that the rig has for reads.
func (r *rig) sparse() (id partition.ID, want []byte) {
	for id, want = range r.interleave(nil, 1100, 800) {
		break
	}
	return id, want
}

func TestAnEncryptedReadThatFillsItsMemoryReturnsAllThatItRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, unsorted)
	r.encrypt()
	id, want := r.sparse()
	var got partition.Batches
	defer got.Release()
	must(r.Read(t.Context(), id, 0, len(want), &got))
	read := valueOf(r.config.Metrics.diskBytes)
	if got.Bytes != read || got.Bytes < len(want)/4 || !bytes.HasPrefix(want, slices.Concat(got.List...)) {
		t.Errorf("%d bytes were read from disk for %d batches of %d bytes in all", read, len(got.List), got.Bytes)
	}
}

func TestAReadDecryptsTheTailWithoutChangingIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, unsorted)
	id := r.newPartition(nil)
	var want []byte
	for i := range int64(12) {
		switch i {
		case 2:
			r.encrypt()
		case 4:
			r.reopen(false) // what came before is now only on disk
		}
		a := r.append(id, newBatch(noProducer, -1, 100<<10, i))
		a.Batch.Stamp(a.Offset, r.record.Epoch)
		want = append(want, a.Batch...)
	}
	for _, maxBytes := range []int{len(want), 0, len(want) / 3} {
		if got := r.readAll(id, func() int { return maxBytes }); !bytes.Equal(got, want) {
			t.Errorf("reads of %d bytes gave %d that differ from the %d written", maxBytes, len(got), len(want))
		}
	}
	if valueOf(r.config.Metrics.tailBytes) == 0 {
		t.Error("nothing was read from the tail")
	}
	r.eventually("all memory is given back", func() bool { return r.config.Reads.Used() == 0 })
}

func TestReadingAheadLeavesHalfOfTheMemoryToReaders(t *testing.T) {
	t.Parallel()
	r := newRig(t, unsorted)
	id, want := r.sparse()
	var most int64
	r.eventually("a guess has been seen", func() bool {
		r.guessNext(id, 0, len(want))
		time.Sleep(aheadTime / 10)
		most = r.config.Reads.Used()
		return most > 0
	})
	if size := r.config.Reads.Size(); most > size/2 {
		t.Errorf("a guess took %d bytes of %d", most, size)
	}
}

func TestAGuessThatBeginsInAHoleIsUsed(t *testing.T) {
	t.Parallel()
	r := newRig(t, unsorted)
	id, _ := r.sparse()
	if err := r.inUpkeep(t.Context(), func() error { return r.discard(id, []partition.Range{{First: 10, End: 20}}) }); err != nil {
		t.Fatal(err)
	}
	r.guessNext(id, 10, 10<<10)
	var got partition.Batches
	must(r.Read(t.Context(), id, 10, 10<<10, &got))
	defer got.Release()
	r.ahead.mu.Lock()
	defer r.ahead.mu.Unlock()
	if first := got.List[0].BaseOffset(); first != 20 || len(r.ahead.guesses) > 0 {
		t.Errorf("the read began at %d, and left %d guesses unused", first, len(r.ahead.guesses))
	}
}
