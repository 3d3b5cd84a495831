package shard

import (
	"slices"

	"github.com/millrace-io/millrace/internal/partition"
)

// head is a partition's committed summary.
type head struct {
	start, end int64
	// bytes is the size of the batches in the index.
	bytes int64
	// peakTimestamp is the largest record timestamp that it has ever held.
	peakTimestamp int64
	// producersBefore is the append time below which producers are forgotten.
	producersBefore int64
	// abortsEnd is the offset after the latest aborted transaction's marker.
	abortsEnd int64
	// traitsEnd is the offset after the latest batch with traits, and idsEnd the
	// end of the latest period with message ids.
	traitsEnd, idsEnd int64
	cleaned           cleaned
	consumed          consumed

	// These are replaced, never changed, so a copy of the head stays valid.
	open   []partition.Pending // in order of first offset
	epochs []epochStart        // where each leader epoch that appended began
}

type epochStart struct {
	epoch  int32
	offset int64
}

func (h head) encode(b []byte) []byte {
	b = appendVarints(b, h.start, h.end, h.bytes, h.peakTimestamp, h.producersBefore, h.abortsEnd,
		h.cleaned.end, h.cleaned.bytes, h.cleaned.gravesEnd, h.cleaned.gravesSince,
		h.traitsEnd, h.idsEnd, h.consumed.floor, h.consumed.settled, int64(len(h.open)))
	for _, t := range h.open {
		b = appendVarints(b, t.Producer, t.First)
	}
	for _, e := range h.epochs {
		b = appendVarints(b, int64(e.epoch), e.offset)
	}
	return b
}

func decodeHead(b []byte) head {
	r := varints{b: b}
	h := head{
		start: r.next(), end: r.next(), bytes: r.next(), peakTimestamp: r.next(), producersBefore: r.next(), abortsEnd: r.next(),
		cleaned:   cleaned{end: r.next(), bytes: r.next(), gravesEnd: r.next(), gravesSince: r.next()},
		traitsEnd: r.next(), idsEnd: r.next(), consumed: consumed{floor: r.next(), settled: r.next()},
	}
	for range r.next() {
		h.open = append(h.open, partition.Pending{Producer: r.next(), First: r.next()})
	}
	for len(r.b) > 0 {
		h.epochs = append(h.epochs, epochStart{epoch: int32(r.next()), offset: r.next()})
	}
	return h
}

// noteEpoch records that a batch of epoch is about to be added.
func (h *head) noteEpoch(epoch int32) {
	if n := len(h.epochs); n == 0 || h.epochs[n-1].epoch < epoch {
		h.epochs = append(slices.Clip(h.epochs), epochStart{epoch, h.end})
	}
}

// epochEnd answers for an epoch that has begun.
func (h head) epochEnd(epoch int32) partition.Position {
	found := partition.Position{Epoch: epoch, Offset: h.end}
	for _, e := range h.epochs {
		if e.epoch > epoch {
			found.Offset = e.offset
			break
		}
		found.Epoch = e.epoch
	}
	return found
}

func (h *head) trim(t trim) {
	h.producersBefore = max(h.producersBefore, t.producersBefore)
	if t.start <= h.start {
		return
	}
	// The batches that it trims may be among those given up as lost.
	h.start, h.end = t.start, max(h.end, t.start)
	for len(h.epochs) > 1 && h.epochs[1].offset <= h.start {
		h.epochs = h.epochs[1:]
	}
}
