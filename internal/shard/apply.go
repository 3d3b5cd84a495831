package shard

import (
	"bytes"
	"errors"

	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

// Rough costs in memory, towards a flush.
const spanBytes, rowOverheadBytes = 64, 64

// apply is the state machine. It reads no clock and no catalog, so replay
// arrives at the same state. It needs s.mu, and the entry's producer loaded.
func (s *Shard) apply(p *part, e entry, at frame.Address) {
	switch e.kind {
	case kindBatch:
		p.applyBatch(e.data, e.time, at)
		s.unflushed += spanBytes
	case kindRows:
		eachRow(e.data, func(key, value []byte) {
			p.setRow(key, bytes.Clone(value))
			s.unflushed += rowOverheadBytes + len(key) + len(value)
		})
	case kindTrim:
		p.trim(decodeTrim(e.data))
		for id, pr := range p.producers {
			if pr.committed.known() && pr.committed.expired(p.producersBefore) && pr.ahead == pr.committed {
				p.remember(id, window{})
			}
		}
	case kindTxn:
		producer, number, wanted := decodeTxn(e.data)
		pr := p.producers[producer]
		pr.committed.enter(number, wanted)
		pr.dirty = true
	case kindNotes:
		traitsEnd := decodeNotes(e.data, e.time, func(row idRow) {
			p.rememberID(row)
			p.newIDs, p.idsEnd = append(p.newIDs, row), max(p.idsEnd, row.periodEnd)
			s.unflushed += 2 * rowOverheadBytes
		})
		p.traitsEnd = max(p.traitsEnd, traitsEnd)
	case kindConsumed:
		r := varints{b: e.data}
		p.consumed = consumed{floor: r.next(), settled: r.next()}
	}
	s.markDirty(p)
}

func (p *part) applyBatch(b record.Batch, time int64, at frame.Address) {
	p.noteEpoch(b.LeaderEpoch())
	p.peakTimestamp = max(p.peakTimestamp, b.MaxTimestamp())
	sp := span{
		offset: b.BaseOffset(), offsets: b.Offsets(), bytes: int32(len(b)),
		timestamp: b.MaxTimestamp(), peak: p.peakTimestamp, appended: time, at: at,
	}
	p.recent = append(p.recent, sp)
	p.end, p.bytes = sp.end(), p.bytes+int64(len(b))
	if pr := p.producers[b.ProducerID()]; pr != nil {
		if b.Control() {
			p.closeTxn(b, &pr.committed)
		} else if b.Transactional() && pr.committed.phase != txnOpen {
			p.openTxn(b)
		}
		pr.committed.add(b, sp.offset, time)
		pr.dirty = true
	}
}

func (p *part) setRow(key, value []byte) {
	if p.rows == nil {
		p.rows = map[string][]byte{}
	}
	p.rows[string(key)] = value
}

func (s *Shard) markDirty(p *part) {
	if !p.dirty {
		p.dirty = true
		s.dirty = append(s.dirty, p)
	}
}

// amend changes the part of a head that follows the index, and not the log. Only
// upkeep may call it, along with its change to the index, so that a checkpoint
// has both or neither.
func (s *Shard) amend(id partition.ID, change func(*head)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, _, err := s.load(id, noProducer)
	if errors.Is(err, partition.ErrDeleted) {
		return nil
	}
	if err == nil {
		change(&p.head)
		s.markDirty(p)
	}
	return err
}
