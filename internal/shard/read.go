package shard

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/store"
)

const (
	// maxReadSpans bounds the batches in one read, however small they are.
	maxReadSpans = 16 << 10
	// Neighbouring entries are read together, gaps and all, within these bounds.
	maxGapBytes = 2 * memory.Alignment
	maxRunBytes = 2 << 20
)

// look returns a view of a partition. The caller must call s.tableUsers.Done if
// it succeeds.
func (s *Shard) look(id partition.ID) (view, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, _, err := s.load(id, noProducer)
	if err != nil {
		return view{}, err
	}
	return view{id: id, head: p.head, recent: p.recent}, s.useTable()
}

func (s *Shard) headOf(id partition.ID) (head, error) {
	v, err := s.look(id)
	if err == nil {
		s.tableUsers.Done()
	}
	return v.head, err
}

func (s *Shard) boundsOf(h head) partition.Bounds {
	return partition.Bounds{Start: h.start, End: h.end, Bytes: h.bytes, Epoch: s.record.Epoch}
}

// Bounds is partition.Service's.
func (s *Shard) Bounds(ctx context.Context, id partition.ID) (partition.Bounds, error) {
	if err := s.Confirm(ctx); err != nil {
		return partition.Bounds{}, err
	}
	h, err := s.headOf(id)
	return s.boundsOf(h), err
}

// Read is partition.Service's.
func (s *Shard) Read(ctx context.Context, id partition.ID, offset int64, maxBytes int, into *partition.Batches) (partition.Bounds, error) {
	for attempt := 0; ; attempt++ {
		h, spans, err := s.locate(id, offset, maxBytes, len(into.List) == 0)
		if err != nil {
			return partition.Bounds{}, err
		}
		if offset < h.start || offset > h.end {
			if err := s.Confirm(ctx); err != nil {
				return partition.Bounds{}, err
			}
			return s.boundsOf(h), partition.ErrOutOfRange
		}
		before := len(into.List)
		if err = s.fetch(ctx, id, spans, into); errors.Is(err, ledger.ErrLost) && len(into.List) == before {
			err = s.salvage(ctx, id, spans, into)
		}
		switch {
		case err == nil || len(into.List) > before:
			return s.boundsOf(h), nil
		case ctx.Err() != nil:
			return s.boundsOf(h), ctx.Err()
		case !errors.Is(err, ledger.ErrGone) || attempt > 1:
			s.config.Metrics.failedReads.Inc()
			return s.boundsOf(h), s.unreadable(err)
		}
		// Retention or repack dropped the ledger after we had looked it up.
	}
}

// locate finds the batches for a read. The head that it returns is no older
// than they are, so retention cannot have left a gap in them unnoticed.
func (s *Shard) locate(id partition.ID, offset int64, maxBytes int, atLeastOne bool) (head, []span, error) {
	v, err := s.look(id)
	if err != nil {
		return head{}, nil, err
	}
	defer s.tableUsers.Done()
	if offset < v.start || offset >= v.end {
		return v.head, nil, nil
	}
	if offset >= v.storedEnd() {
		spans := v.recent[firstAfter(v.recent, offset):]
		n := 0
		for n < min(len(spans), maxReadSpans) && fits(spans[n], &maxBytes, atLeastOne && n == 0) {
			n++
		}
		return v.head, spans[:n], nil
	}
	spans, err := s.collect(v, offset, maxBytes, atLeastOne)
	if err != nil {
		return head{}, nil, err
	}
	h, err := s.headOf(id)
	return h, spans, err
}

func (s *Shard) collect(v view, offset int64, maxBytes int, atLeastOne bool) (spans []span, err error) {
	err = s.each(v, offset, func(sp span) bool {
		if !fits(sp, &maxBytes, atLeastOne && len(spans) == 0) {
			return false
		}
		spans = append(spans, sp)
		return len(spans) < maxReadSpans
	})
	return spans, err
}

func fits(sp span, roomBytes *int, anyway bool) bool {
	*roomBytes -= int(sp.bytes)
	return *roomBytes >= 0 || anyway
}

// fetch adds the spans' batches to into, in order, until memory runs short.
func (s *Shard) fetch(ctx context.Context, id partition.ID, spans []span, into *partition.Batches) error {
	for {
		before := into.Bytes
		spans = spans[s.config.Tail.read(spans, into):]
		s.config.Metrics.tailBytes.Add(float64(into.Bytes - before))
		if len(spans) == 0 {
			return nil
		}
		run, size := nextRun(spans)
		// A reader that holds memory never waits for more, so none can deadlock.
		if footprint := memory.Footprint(size); len(into.List) == 0 {
			if err := s.config.Reads.Acquire(ctx, footprint); err != nil {
				return err
			}
		} else if !s.config.Reads.TryAcquire(footprint) {
			return nil
		}
		buffer := memory.Get(size)
		buffer.Charge(s.config.Reads)
		err := s.readRun(ctx, id, run, buffer.Bytes, store.Foreground)
		for _, sp := range run {
			if err == nil {
				into.Add(record.Batch(entryIn(buffer.Bytes, run, sp)[batchOverhead:]), buffer)
				s.config.Metrics.diskBytes.Add(float64(sp.bytes))
			}
		}
		buffer.Release()
		if err != nil {
			return err
		}
		spans = spans[len(run):]
	}
}

// nextRun returns the leading spans that one read of size bytes can fetch.
func nextRun(spans []span) (run []span, size int) {
	first := spans[0].at
	n := 0
	for _, sp := range spans {
		start := int(sp.at.Position - first.Position)
		if n > 0 && (sp.at.Ledger != first.Ledger || start < size || start > size+maxGapBytes || start+sp.entryBytes() > maxRunBytes) {
			break
		}
		n, size = n+1, start+sp.entryBytes()
	}
	return spans[:n], size
}

func entryIn(window []byte, run []span, sp span) frame.Entry {
	return window[sp.at.Position-run[0].at.Position:][:sp.entryBytes()]
}

// readRun fills window, and checks that each span's entry is intact and is the
// one that the index promised.
func (s *Shard) readRun(ctx context.Context, id partition.ID, run []span, window []byte, class store.Class) error {
	return s.config.Ledgers.Source(ctx, class)(window, run[0].at, func(b []byte) error {
		if len(b) < len(window) {
			return fmt.Errorf("%s: the file ends early: %w", run[0].at, frame.ErrCorrupt)
		}
		for _, sp := range run {
			raw, err := frame.CheckEntry(entryIn(b, run, sp), sp.at)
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
		}
		return nil
	})
}
