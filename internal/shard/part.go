package shard

import (
	"math"
	"slices"

	"github.com/millrace-io/millrace/internal/partition"
)

// head is a partition's committed summary.
type head struct {
	start, end int64
	bytes      int64
	// peakTimestamp is the largest record timestamp that it has ever held.
	peakTimestamp int64
	// producersBefore is the append time below which producers are forgotten.
	producersBefore int64
	// epochs says where each leader epoch that appended began. It is replaced,
	// never changed, so a copy of the head stays valid.
	epochs []epochStart
}

type epochStart struct {
	epoch  int32
	offset int64
}

func (h head) encode(b []byte) []byte {
	b = appendVarints(b, h.start, h.end, h.bytes, h.peakTimestamp, h.producersBefore)
	for _, e := range h.epochs {
		b = appendVarints(b, int64(e.epoch), e.offset)
	}
	return b
}

func decodeHead(b []byte) head {
	r := varints{b: b}
	h := head{start: r.next(), end: r.next(), bytes: r.next(), peakTimestamp: r.next(), producersBefore: r.next()}
	for len(r.b) > 0 {
		h.epochs = append(h.epochs, epochStart{epoch: int32(r.next()), offset: r.next()})
	}
	return h
}

// part is a partition in use. An idle one is only its rows in the state table.
type part struct {
	id partition.ID
	head
	// next is the offset for the next append, counting those in flight.
	next int64
	// recent is the end of the index, which the table may not have yet.
	recent []span
	// producers caches the table's, and notes those that it lacks.
	producers map[int64]*producer
	// rows are changes to the state that the table lacks, and flushing those
	// that it is being given. A nil value is a deletion.
	rows, flushing map[string][]byte

	inFlight int
	dirty    bool // in Shard.dirty
	touched  bool // used since the last eviction
}

// load returns a partition and, unless producerID is negative, one of its
// producers. It needs s.mu, which it lets go of if it must read the table.
func (s *Shard) load(id partition.ID, producerID int64) (*part, *producer, error) {
	for {
		p := s.parts[id]
		var pr *producer
		if p != nil {
			p.touched = true
			if pr = p.producers[producerID]; pr != nil || producerID < 0 {
				return p, pr, nil
			}
		}
		if err := s.useTable(); err != nil {
			return nil, nil, err
		}
		evictions := s.evictions
		s.mu.Unlock()
		stored, storedProducer, err := s.readPart(id, p == nil, producerID)
		s.tableUsers.Done()
		s.mu.Lock()
		if err != nil {
			return nil, nil, err
		}
		if s.evictions != evictions {
			continue
		}
		if p = s.parts[id]; p == nil {
			p = stored
			s.parts[id] = p
		}
		if producerID >= 0 && p.producers[producerID] == nil {
			p.remember(producerID, storedProducer)
		}
	}
}

func (s *Shard) readPart(id partition.ID, withHead bool, producerID int64) (p *part, w window, err error) {
	if withHead {
		topic := s.config.Catalog.TopicByID(id.Topic)
		if topic == nil {
			return nil, w, partition.ErrDeleted
		}
		p = &part{id: id, head: head{peakTimestamp: math.MinInt64}}
		if err := s.get(rowKey(id, rowHead), func(b []byte) { p.head = decodeHead(b) }); err != nil {
			return nil, w, err
		}
		p.next = max(p.end, topic.OffsetFloor)
	}
	if producerID >= 0 {
		err = s.get(numberedKey(id, rowProducer, producerID), func(b []byte) { w = decodeWindow(b) })
	}
	return p, w, err
}

func (p *part) remember(producerID int64, stored window) {
	if stored.lastAppend < p.producersBefore {
		stored = window{}
	}
	if p.producers == nil {
		p.producers = map[int64]*producer{}
	}
	p.producers[producerID] = &producer{committed: stored, ahead: stored, touched: true}
}

// catchUp does for a replayed entry what appending it did.
func (p *part) catchUp(producerID int64) {
	p.next = max(p.next, p.end)
	if pr := p.producers[producerID]; pr != nil {
		pr.ahead = pr.committed
	}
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
	h.start, h.end, h.bytes = t.start, max(h.end, t.start), max(0, h.bytes-t.freedBytes)
	for len(h.epochs) > 1 && h.epochs[1].offset <= h.start {
		h.epochs = h.epochs[1:]
	}
}

// evict forgets the partitions and producers that have not been used since it
// last ran. Only the goroutine that flushes may call it.
func (s *Shard) evict() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.evictions++
	for id, p := range s.parts {
		if !p.touched && !p.dirty && p.inFlight == 0 {
			delete(s.parts, id)
			continue
		}
		p.touched = false
		for id, pr := range p.producers {
			if !pr.touched && !pr.dirty && pr.ahead == pr.committed {
				delete(p.producers, id)
			}
			pr.touched = false
		}
	}
}
