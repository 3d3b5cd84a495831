package shard

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/store"
)

const (
	// Neighbouring entries are read together, gaps and all, within these bounds.
	maxGapBytes = 2 * memory.Alignment
	maxRunBytes = 248 << 10
	// parallelReads is how many runs one read has the disks work on at once.
	parallelReads = 4
)

// fetch adds the batches of the spans, which are those from offset on, to into: in
// order and decrypted, until memory runs short.
func (s *Shard) fetch(ctx context.Context, id partition.ID, offset int64, spans []span, into *partition.Batches) error {
	for len(spans) > 0 {
		n, short, err := s.fromTail(ctx, id, spans, into)
		if n == 0 && !short && err == nil {
			n, err = s.fromDisk(ctx, id, offset, spans, into)
		}
		if n == 0 || err != nil {
			return err
		}
		offset, spans = spans[n-1].end(), spans[n:]
	}
	return nil
}

// fromTail adds leading spans that the tail has, and returns how many. short says that
// it has some, for which there is no memory.
func (s *Shard) fromTail(ctx context.Context, id partition.ID, spans []span, into *partition.Batches) (n int, short bool, err error) {
	before := into.Bytes
	if s.config.Ledgers.Keys.On() {
		n, short, err = s.decryptTail(ctx, id, spans, into)
	} else {
		n = s.config.Tail.read(spans, into)
	}
	s.config.Metrics.tailBytes.Add(float64(into.Bytes - before))
	return n, short, err
}

// fromDisk adds as many leading spans as were read ahead, or else as there is memory
// for, and returns how many.
func (s *Shard) fromDisk(ctx context.Context, id partition.ID, offset int64, spans []span, into *partition.Batches) (n int, err error) {
	list := s.ahead.take(ctx, id, offset, spans)
	if len(list) == 0 {
		if list, err = s.claim(ctx, spans, math.MaxInt64, len(into.List) == 0); len(list) == 0 {
			return 0, err
		}
		s.fill(ctx, id, list)
	}
	defer list.release()
	return s.deliver(id, list, into)
}

// borrow returns a buffer from the memory for reads, or nil if it is not to wait and
// there is no room. A reader that holds memory never waits for more, so none can deadlock.
func (s *Shard) borrow(ctx context.Context, size int, wait bool) (*memory.Buffer, error) {
	if footprint := memory.Footprint(size); wait {
		if err := s.config.Reads.Acquire(ctx, footprint); err != nil {
			return nil, err
		}
	} else if !s.config.Reads.TryAcquire(footprint) {
		return nil, nil
	}
	buffer := memory.Get(size)
	buffer.Charge(s.config.Reads)
	return buffer, nil
}

// stretch is a run of spans, and a copy of the part of a ledger that they lie in.
type stretch struct {
	run    []span
	buffer *memory.Buffer
	err    error
}

type stretches []stretch

func (list stretches) release() {
	for _, st := range list {
		st.buffer.Release()
	}
}

// claim takes memory for the leading spans that the tail lacks, or for as many as there
// is room for within limitBytes. With wait, it waits for the first.
func (s *Shard) claim(ctx context.Context, spans []span, limitBytes int64, wait bool) (list stretches, err error) {
	for len(spans) > 0 && (len(list) == 0 || !s.config.Tail.has(spans[0])) {
		run, size := nextRun(spans)
		if limitBytes -= memory.Footprint(size); limitBytes < 0 {
			break
		}
		buffer, err := s.borrow(ctx, size, wait && len(list) == 0)
		if buffer == nil {
			return list, err
		}
		list, spans = append(list, stretch{run: run, buffer: buffer}), spans[len(run):]
	}
	return list, nil
}

// fill reads the stretches in order, several at a time, up to the first that fails.
func (s *Shard) fill(ctx context.Context, id partition.ID, list stretches) {
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(list)); i = next.Add(1) - 1 {
			st := &list[i]
			if st.err = s.readRun(ctx, id, st.run, st.buffer.Bytes, store.CatchUp); st.err != nil {
				next.Store(int64(len(list)))
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(len(list), parallelReads) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

// deliver adds to into the batches before the first that failed, and returns how many.
// A stretch has one reader, so it is decrypted where it lies: a read that has taken
// the last of the memory needs no more to return what it has read.
func (s *Shard) deliver(id partition.ID, list stretches, into *partition.Batches) (n int, err error) {
	defer func(before int) { s.config.Metrics.diskBytes.Add(float64(into.Bytes - before)) }(into.Bytes)
	var at place
	for _, st := range list {
		if st.err != nil {
			return n, st.err
		}
		for _, sp := range st.run {
			b, err := at.decrypted(s.config.Ledgers.Keys, id, record.Batch(entryIn(st.buffer.Bytes, st.run, sp)[batchOverhead:]))
			if err != nil {
				return n, err
			}
			into.Add(b, st.buffer)
			n++
		}
	}
	return n, nil
}

// nextRun returns the leading spans that one read of size bytes can fetch.
func nextRun(spans []span) (run []span, size int) {
	first := spans[0].at
	n := 0
	for _, sp := range spans {
		start := int(sp.at.Position - first.Position)
		if n > 0 && (!sp.follows(spans[n-1]) || start+sp.entryBytes() > maxRunBytes) {
			break
		}
		n, size = n+1, start+sp.entryBytes()
	}
	return spans[:n], size
}

// follows reports whether a span lies so soon after another that one read serves both.
func (s span) follows(before span) bool {
	gap := s.at.Position - before.at.Position - int64(before.entryBytes())
	return s.at.Ledger == before.at.Ledger && gap >= 0 && gap <= maxGapBytes
}

func entryIn(window []byte, run []span, sp span) frame.Entry {
	return window[sp.at.Position-run[0].at.Position:][:sp.entryBytes()]
}

// readRun fills window, and checks that each span's entry is intact and is the
// one that the index promised.
func (s *Shard) readRun(ctx context.Context, id partition.ID, run []span, window []byte, class store.Class) error {
	return s.config.Ledgers.Source(ctx, class)(window, run[0].at, func(b []byte) error {
		for _, sp := range run {
			if err := checkSpan(b, run[0].at, id, sp); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkSpan verifies a span's entry within b, which was read from at.
func checkSpan(b []byte, at frame.Address, id partition.ID, sp span) error {
	start := int(sp.at.Position - at.Position)
	if len(b) < start+sp.entryBytes() {
		return fmt.Errorf("%s: the file ends early: %w", sp.at, frame.ErrCorrupt)
	}
	raw, err := frame.CheckEntry(b[start:start+sp.entryBytes()], sp.at)
	if err != nil {
		return err
	}
	e, err := decodeEntry(raw)
	if err != nil {
		return err
	}
	if e.kind != kindBatch || e.id != id || record.Batch(e.data).BaseOffset() != sp.offset {
		return fmt.Errorf("%s does not hold offset %d of partition %s", sp.at, sp.offset, id)
	}
	return nil
}
