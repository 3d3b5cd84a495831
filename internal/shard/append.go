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
	now := s.clock.NowMillis()
	accepted = true
	s.mu.Lock()
	for i := range appends {
		a := &appends[i]
		a.Offset, a.Start, a.AppendTime = -1, -1, -1
		if a.Err = s.appendBatch(a, now); a.Err != nil {
			accepted = false
		}
	}
	s.finish(done)
	return accepted
}

func (s *Shard) appendBatch(a *partition.Append, now int64) error {
	b := a.Batch
	p, pr, err := s.loadToWrite(a.ID, b.ProducerID())
	if err != nil {
		return err
	}
	a.Start = p.start
	var stored sequenced
	repeated := false
	if pr != nil {
		pr.touched = true
		if stored, repeated, err = pr.ahead.check(b, a.Strict); err == nil && !repeated {
			err = pr.ahead.checkTxn(b, a.Txn)
		}
	}
	switch {
	case err != nil:
		return err
	case repeated:
	case s.log.Full():
		return partition.ErrDiskFull
	default:
		stored = sequenced{offset: s.addBatch(p, pr, b, a.Txn, now), timestamp: b.MaxTimestamp()}
	}
	if a.Offset = stored.offset; b.HasAppendTime() {
		a.AppendTime = stored.timestamp
	}
	return nil
}

// addBatch gives a batch or marker its offset, and adds it to the open commit.
func (s *Shard) addBatch(p *part, pr *producer, b record.Batch, txn, now int64) (offset int64) {
	offset = p.next
	p.next += int64(b.Offsets())
	if b.Transactional() && pr.ahead.txn != txn {
		s.addEntry(p, kindTxn, now, appendVarints(nil, b.ProducerID(), txn))
		pr.ahead.enter(txn)
	}
	if pr != nil {
		pr.ahead.add(b, offset, now)
	}
	head := s.add(p, kindBatch, now, record.ChecksummedFrom, b[record.ChecksummedFrom:], b.CRC())
	copy(head, b)
	record.Batch(head).Stamp(offset, s.record.Epoch)
	return offset
}

func (s *Shard) addEntry(p *part, k kind, now int64, body []byte) {
	s.add(p, k, now, 0, body, frame.Checksum(body))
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
	s.add(p, kindRows, s.clock.NowMillis(), 0, body, crc)
	s.finish(done)
}
