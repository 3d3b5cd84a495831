package shard

import (
	"slices"

	"github.com/millrace-io/millrace/internal/frame"
)

const (
	// flushBytes is how much state in memory makes a flush due.
	flushBytes = 4 << 20
	// A flush writes about three rows for each partition, however little it has.
	// So each of up to maxPatientParts may first gather this much more.
	partPatienceBytes, maxPatientParts = 4 * spanBytes, 200_000
)

// flushDue needs s.mu.
func (s *Shard) flushDue() bool {
	return s.unflushed > flushBytes+min(len(s.dirty), maxPatientParts)*partPatienceBytes
}

// snapshot is what one partition has that the table lacks.
type snapshot struct {
	part      *part
	head      head
	spans     []span
	aborts    []abort
	ids       []idRow
	rows      map[string][]byte
	producers []producerSnapshot
}

type producerSnapshot struct {
	id int64
	window
}

// flush writes all committed state to the table, and returns the place in the
// log that the table then reflects.
func (s *Shard) flush() (frame.Address, error) {
	snapshots, at := s.snapshot()
	if len(snapshots) == 0 {
		return at, nil
	}
	err := s.write(func(c changes) error {
		var value []byte
		for _, i := range inKeyOrder(snapshots) {
			snap := &snapshots[uint32(i)]
			id := snap.part.id
			value = snap.head.encode(value[:0])
			c.set(rowKey(id, rowHead), value)
			s.noteStored(id, snap.head.bytes)
			for chunk := range slices.Chunk(snap.spans, chunkSpans) {
				value = encodeChunk(value[:0], chunk)
				c.set(chunkKey(id, chunk), value)
				s.upkeep.usage.addLogged(chunk)
			}
			for _, a := range snap.aborts {
				value = a.encode(value[:0])
				c.set(numberedKey(id, rowAbort, a.Last), value)
			}
			for _, row := range snap.ids {
				value = appendVarints(value[:0], row.offset, row.time)
				c.set(row.row(id), value)
			}
			for _, pr := range snap.producers {
				value = pr.encode(value[:0])
				c.set(numberedKey(id, rowProducer, pr.id), value)
			}
			for key, value := range snap.rows {
				if key := append(rowKey(id, rowState), key...); value == nil {
					c.remove(key)
				} else {
					c.set(key, value)
				}
			}
		}
		return nil
	})
	if err != nil {
		return at, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, snap := range snapshots {
		p := snap.part
		// Readers may still hold the old slices, so they are never reused.
		p.recent, p.aborts, p.flushing = slices.Clone(p.recent[len(snap.spans):]), slices.Clone(p.aborts[len(snap.aborts):]), nil
		for _, row := range snap.ids {
			if p.idFlushes++; p.ids[row.idKey] == row.sighting {
				delete(p.ids, row.idKey)
			}
		}
	}
	return at, nil
}

// inKeyOrder returns each snapshot's index below its ring point, sorted. The table
// takes rows much faster when they come in about its own order.
func inKeyOrder(snapshots []snapshot) []uint64 {
	order := make([]uint64, len(snapshots))
	for i := range snapshots {
		order[i] = uint64(snapshots[i].part.id.Point())<<32 | uint64(i)
	}
	slices.Sort(order)
	return order
}

func (s *Shard) snapshot() ([]snapshot, frame.Address) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshots := make([]snapshot, len(s.dirty))
	producers := make([]producerSnapshot, 0, len(s.dirty))
	for i, p := range s.dirty {
		first := len(producers)
		for id, pr := range p.producers {
			if pr.dirty {
				producers, pr.dirty = append(producers, producerSnapshot{id, pr.committed}), false
			}
		}
		snapshots[i] = snapshot{part: p, head: p.head, spans: p.recent, aborts: p.aborts, ids: p.newIDs, rows: p.rows, producers: producers[first:]}
		p.rows, p.flushing, p.newIDs, p.dirty = nil, p.rows, nil, false
	}
	clear(s.dirty)
	s.dirty, s.unflushed = s.dirty[:0], 0
	return snapshots, s.applied
}
