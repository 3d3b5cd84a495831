package shard

import (
	"context"
	"errors"
	"math"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

const (
	// maxReadSpans bounds the batches in one read, however small they are.
	maxReadSpans = 16 << 10
	// maxReadAttempts bounds how often a read follows batches that keep moving.
	maxReadAttempts = 3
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
	return view{id: id, head: p.head, recent: p.recent, aborts: p.aborts, reapings: s.reapings}, s.useTable()
}

func (s *Shard) headOf(id partition.ID) (head, error) {
	v, err := s.look(id)
	if err == nil {
		s.tableUsers.Done()
	}
	return v.head, err
}

func (s *Shard) boundsOf(h head) partition.Bounds {
	return partition.Bounds{Start: h.start, End: h.end, Stable: h.stable(), Bytes: h.bytes, Epoch: s.record.Epoch, TraitsEnd: h.traitsEnd}
}

// Bounds is partition.Service's.
func (s *Shard) Bounds(ctx context.Context, id partition.ID) (partition.Bounds, error) {
	if err := s.Confirm(ctx); err != nil {
		return partition.Bounds{}, err
	}
	return s.Extent(id)
}

// Extent is Bounds for a caller that has just had Confirm succeed.
func (s *Shard) Extent(id partition.ID) (partition.Bounds, error) {
	h, err := s.headOf(id)
	return s.boundsOf(h), err
}

// Read is partition.Service's.
func (s *Shard) Read(ctx context.Context, id partition.ID, offset int64, maxBytes int, into *partition.Batches) (partition.Bounds, error) {
	for attempt := 0; ; {
		found, err := s.locate(id, offset, maxBytes, into)
		if errors.Is(err, errReaped) {
			continue
		}
		if err != nil {
			return partition.Bounds{}, err
		}
		bounds := s.boundsOf(found.head)
		if offset < found.start || offset > found.end {
			if err := s.Confirm(ctx); err != nil {
				return partition.Bounds{}, err
			}
			return bounds, partition.ErrOutOfRange
		}
		before, beforeBytes := len(into.List), into.Bytes
		if found.holeEnd > offset {
			addGap(into, span{offset: offset, offsets: int32(min(found.holeEnd-offset, math.MaxInt32)), timestamp: -1})
		} else if err = s.fetch(ctx, id, offset, found.spans, into); errors.Is(err, ledger.ErrLost) && len(into.List) == before {
			err = s.salvage(ctx, id, found.spans, into)
		} else if n := len(into.List) - before; err == nil && into.Bytes-beforeBytes >= minAheadBytes {
			if last := found.spans[n-1]; last.end() < found.end && !s.config.Tail.has(last) {
				s.guessNext(id, last.end(), min(maxBytes, maxAheadBytes))
			}
		}
		switch attempt++; {
		case len(into.List) > before:
			into.Aborted = append(into.Aborted, found.aborted...)
			fallthrough
		case err == nil:
			into.Open = append(into.Open, found.undecided...)
			return bounds, nil
		case ctx.Err() != nil:
			return bounds, ctx.Err()
		case !errors.Is(err, ledger.ErrGone) || attempt == maxReadAttempts:
			s.config.Metrics.failedReads.Inc()
			return bounds, s.unreadable(err)
		}
		// Retention or repack dropped the ledger after we had looked it up.
	}
}

var errReaped = errors.New("compaction has overtaken the view")

// located is what a read is to return. Its head is no older than its spans, so
// retention cannot have left a gap in them unnoticed.
type located struct {
	head
	spans   []span
	aborted []partition.Aborted
	// undecided is from the same moment as aborted.
	undecided []partition.Pending
	// holeEnd is set if nothing is left between the read's offset and there.
	holeEnd int64
}

func (s *Shard) locate(id partition.ID, offset int64, maxBytes int, into *partition.Batches) (found located, err error) {
	v, err := s.look(id)
	if err != nil {
		return found, err
	}
	defer s.tableUsers.Done()
	end, atLeastOne := v.end, len(into.List) == 0
	if into.Committed {
		end = v.stable()
	}
	if into.Outcomes {
		found.undecided = v.open
	}
	if found.head = v.head; offset < v.start || offset >= end {
		return found, nil
	}
	n, hole := 0, true
	take := func(sp span) bool {
		if sp.offset >= end {
			return false
		}
		hole = false
		if n == maxReadSpans || !fits(sp, &maxBytes, atLeastOne && n == 0) {
			return false
		}
		n++
		return true
	}
	inMemory := offset >= v.storedEnd()
	if inMemory {
		spans := v.recent[firstAfter(v.recent, offset):]
		for _, sp := range spans {
			if !take(sp) {
				break
			}
		}
		found.spans = spans[:n]
	} else if found.spans, err = s.collect(v, offset, take); err != nil {
		return found, err
	}
	if hole && fits(span{bytes: record.HeaderBytes}, &maxBytes, atLeastOne) {
		found.holeEnd = end
	}
	if (into.Committed || into.Outcomes) && n > 0 {
		found.aborted, err = s.aborted(nil, v, offset, found.spans[n-1].end())
	}
	if err != nil || inMemory {
		return found, err
	}
	now, err := s.look(id)
	if err != nil {
		return found, err
	}
	s.tableUsers.Done()
	if found.head = now.head; now.reapings != v.reapings {
		return found, errReaped
	}
	return found, nil
}

// collect returns the view's spans from offset on, for as long as take accepts them.
func (s *Shard) collect(v view, offset int64, take func(span) bool) (spans []span, err error) {
	err = s.each(v, offset, func(sp span) bool {
		if !take(sp) {
			return false
		}
		spans = append(spans, sp)
		return true
	})
	return spans, err
}

// addGap adds an empty batch in place of a span, which moves a consumer on.
func addGap(into *partition.Batches, sp span) {
	buffer := memory.Get(record.HeaderBytes)
	defer buffer.Release()
	into.Add(record.Gap(buffer.Bytes, sp.offset, sp.offsets, sp.timestamp), buffer)
}

func fits(sp span, roomBytes *int, anyway bool) bool {
	*roomBytes -= int(sp.bytes)
	return *roomBytes >= 0 || anyway
}
