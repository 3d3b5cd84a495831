package shard

import (
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

const (
	// maxUnflushedBytes is reached only if upkeep is stuck, as it is while the
	// metadata store is away.
	maxUnflushedBytes = 256 << 20
	maxRowsBytes      = 32 << 20
)

var errBacklog = notOwner(errors.New("its shard has waited too long for the metadata store"))

// Append decides each element's result now, and calls done once those results
// hold. If done is given an error, the elements that have none yet may or may
// not have been stored. It reports whether all were accepted.
func (s *Shard) Append(appends []partition.Append, done func(error)) (accepted bool) {
	now := s.clock.nowMillis()
	accepted = true
	s.mu.Lock()
	for i := range appends {
		a := &appends[i]
		if a.Offset, a.Start, a.Err = s.appendBatch(a, now); a.Err != nil {
			accepted = false
		}
	}
	s.finish(done)
	return accepted
}

func (s *Shard) appendBatch(a *partition.Append, now int64) (offset, start int64, err error) {
	b := a.Batch
	p, pr, err := s.loadToWrite(a.ID, b.ProducerID())
	if err != nil {
		return -1, -1, err
	}
	if pr != nil {
		pr.touched = true
		if original, err := pr.ahead.check(b, a.Strict); err != nil || original >= 0 {
			return original, p.start, err
		}
	}
	if s.log.Full() {
		return -1, p.start, partition.ErrDiskFull
	}
	offset = p.next
	p.next += int64(b.Offsets())
	if pr != nil {
		pr.ahead.add(b, offset, now)
	}
	head := s.add(p, kindBatch, now, record.ChecksummedFrom, b[record.ChecksummedFrom:], b.CRC())
	copy(head, b)
	record.Batch(head).Stamp(offset, s.record.Epoch)
	return offset, p.start, nil
}

func (s *Shard) loadToWrite(id partition.ID, producerID int64) (*part, *producer, error) {
	p, pr, err := s.load(id, producerID)
	switch {
	case s.refusal != nil:
		err = s.refusal
	case s.unflushed > maxUnflushedBytes:
		err = errBacklog
	}
	return p, pr, err
}

// WriteState logs changes to a partition's state, and calls done once they are
// committed or have failed.
func (s *Shard) WriteState(id partition.ID, rows []partition.Row, done func(error)) {
	body := encodeRows(rows)
	if len(body) > maxRowsBytes {
		done(fmt.Errorf("a change of %d bytes to a partition's state is over the limit of %d", len(body), maxRowsBytes))
		return
	}
	crc := frame.Checksum(body)
	s.mu.Lock()
	p, _, err := s.loadToWrite(id, noProducer)
	if err != nil {
		s.mu.Unlock()
		done(err)
		return
	}
	s.add(p, kindRows, s.clock.nowMillis(), 0, body, crc)
	s.finish(done)
}
