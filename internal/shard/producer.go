package shard

import (
	"fmt"
	"math"

	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

const (
	noProducer = -1
	// windowBatches is how many batches an idempotent producer may have in
	// flight, and so how many of them it may send again.
	windowBatches = 5
)

// producer is an idempotent producer's standing in one partition.
type producer struct {
	// ahead counts batches in flight too, and is what appends are checked against.
	committed, ahead window
	dirty, touched   bool
}

// window is a producer's latest batches, oldest first. Empty means unknown.
type window struct {
	epoch      int16
	n          int
	lastAppend int64
	batches    [windowBatches]sequenced
}

type sequenced struct {
	first, last int32
	offset      int64
}

// Sequence numbers wrap from the largest int32 to 0.
func sequenceAfter(sequence, n int32) int32 { return (sequence + n) & math.MaxInt32 }

// check returns the offset of a batch that is already stored, or -1 for the
// producer's next.
func (w *window) check(b record.Batch, strict bool) (offset int64, err error) {
	first, want := b.BaseSequence(), int32(0)
	switch {
	case w.n == 0 && !strict:
		return -1, nil
	case w.n > 0 && b.ProducerEpoch() < w.epoch:
		return -1, fmt.Errorf("%w: %d, not %d", partition.ErrStaleProducer, w.epoch, b.ProducerEpoch())
	case w.n > 0 && b.ProducerEpoch() == w.epoch:
		for _, stored := range w.batches[:w.n] {
			if stored.first == first && stored.last == sequenceAfter(first, b.Offsets()-1) {
				return stored.offset, nil
			}
		}
		want = sequenceAfter(w.batches[w.n-1].last, 1)
	}
	if first != want {
		return -1, fmt.Errorf("%w: producer %d sent %d, and %d is next", partition.ErrOutOfSequence, b.ProducerID(), first, want)
	}
	return -1, nil
}

func (w *window) add(b record.Batch, offset, time int64) {
	if b.ProducerEpoch() != w.epoch {
		*w = window{epoch: b.ProducerEpoch()}
	}
	if w.n == windowBatches {
		w.n = copy(w.batches[:], w.batches[1:])
	}
	w.batches[w.n] = sequenced{b.BaseSequence(), sequenceAfter(b.BaseSequence(), b.Offsets()-1), offset}
	w.n++
	w.lastAppend = time
}

func (w *window) encode(b []byte) []byte {
	b = appendVarints(b, int64(w.epoch), w.lastAppend)
	for _, s := range w.batches[:w.n] {
		b = appendVarints(b, int64(s.first), int64(s.last), s.offset)
	}
	return b
}

func decodeWindow(b []byte) window {
	r := varints{b: b}
	w := window{epoch: int16(r.next()), lastAppend: r.next()}
	for ; len(r.b) > 0; w.n++ {
		w.batches[w.n] = sequenced{int32(r.next()), int32(r.next()), r.next()}
	}
	return w
}
