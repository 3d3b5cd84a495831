package shard

import (
	"context"
	"fmt"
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

// fetch adds the spans' batches to into, in order, until memory runs short.
func (s *Shard) fetch(ctx context.Context, id partition.ID, spans []span, into *partition.Batches) error {
	for {
		before := into.Bytes
		spans = spans[s.config.Tail.read(spans, into):]
		s.config.Metrics.tailBytes.Add(float64(into.Bytes - before))
		if len(spans) == 0 {
			return nil
		}
		list := s.ahead.take(ctx, id, spans)
		if len(list) == 0 {
			// A reader that holds memory never waits for more, so none can deadlock.
			var err error
			if list, err = s.claim(ctx, spans, len(into.List) == 0); len(list) == 0 {
				return err
			}
			s.fill(ctx, id, list)
		}
		n, err := s.deliver(list, into)
		if list.release(); err != nil {
			return err
		}
		spans = spans[n:]
	}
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

// claim takes memory for the leading spans that the tail lacks, or for as many as
// there is room for. With wait, that is at least one.
func (s *Shard) claim(ctx context.Context, spans []span, wait bool) (list stretches, err error) {
	for len(spans) > 0 && (len(list) == 0 || !s.config.Tail.has(spans[0])) {
		run, size := nextRun(spans)
		if footprint := memory.Footprint(size); wait && len(list) == 0 {
			if err := s.config.Reads.Acquire(ctx, footprint); err != nil {
				return nil, err
			}
		} else if !s.config.Reads.TryAcquire(footprint) {
			break
		}
		buffer := memory.Get(size)
		buffer.Charge(s.config.Reads)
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

// deliver adds to into the batches of the stretches before the first that failed,
// and returns how many.
func (s *Shard) deliver(list stretches, into *partition.Batches) (n int, err error) {
	before := into.Bytes
	for _, st := range list {
		if err = st.err; err != nil {
			break
		}
		for _, sp := range st.run {
			into.Add(record.Batch(entryIn(st.buffer.Bytes, st.run, sp)[batchOverhead:]), st.buffer)
		}
		n += len(st.run)
	}
	s.config.Metrics.diskBytes.Add(float64(into.Bytes - before))
	return n, err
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
