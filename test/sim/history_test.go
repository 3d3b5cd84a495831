package sim

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

// batch is one that a producer made. Its timestamp is its serial number.
type batch struct {
	bytes  record.Batch
	madeAt time.Time
	// previous is its producer's batch before it, which must be stored before it.
	previous *batch

	// The history's mutex guards these.
	offset  int64 // -1 until it is seen
	refused error
}

func (b *batch) end() int64 { return b.offset + int64(b.bytes.Offsets()) }

func (b *batch) String() string {
	return fmt.Sprintf("batch %d (producer %d, sequence %d)", b.bytes.MaxTimestamp(), b.bytes.ProducerID(), b.bytes.BaseSequence())
}

func encodeBatch(serial, producer int64, sequence, records int32, valueBytes int) record.Batch {
	header := kmsg.RecordBatch{FirstTimestamp: serial, ProducerID: producer, FirstSequence: sequence}
	return encodeRecords(header, slices.Repeat([]kmsg.Record{{Value: bytes.Repeat([]byte{byte(serial)}, valueBytes)}}, int(records)))
}

// encodeRecords completes a header. The records' timestamps must not fall.
func encodeRecords(b kmsg.RecordBatch, records []kmsg.Record) record.Batch {
	b.Magic, b.NumRecords, b.LastOffsetDelta = 2, int32(len(records)), int32(len(records)-1)
	for i, r := range records {
		r.OffsetDelta, b.MaxTimestamp = int32(i), b.FirstTimestamp+r.TimestampDelta64
		body := r.AppendTo(nil)[1:] // less its length, one byte for zero
		b.Records = append(binary.AppendVarint(b.Records, int64(len(body))), body...)
	}
	b.Length = int32(record.HeaderBytes - 12 + len(b.Records))
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[17:], frame.Checksum(encoded[record.ChecksummedFrom:]))
	return encoded
}

// history is all that clients have learnt of one partition. It fails the run as
// soon as two things that they were told cannot both be true.
type history struct {
	world *world
	topic *topic
	id    partition.ID

	mu      sync.Mutex
	batches map[int64]*batch // by serial number
	holders map[int64]*batch // by each offset that they cover
	known   partition.Bounds // the highest of each that anyone has seen
}

func newHistory(w *world, t *topic, index int32) *history {
	return &history{world: w, topic: t, id: t.Partition(index), batches: map[int64]*batch{}, holders: map[int64]*batch{}}
}

// excused reports whether the partition's weaker promise has been called upon:
// it may lose what it acknowledged, once the loss has been reported.
func (h *history) excused() bool { return h.topic.Class == lazy && h.world.lossReported.Load() }

func (h *history) broken(format string, args ...any) {
	if !h.excused() {
		h.fail(format, args...)
	}
}

func (h *history) fail(format string, args ...any) {
	s, _ := h.world.catalog.Locate(h.id)
	h.world.fail("partition %s of %s, in shard %d: %s", h.id, h.topic.Name, s.ID, fmt.Sprintf(format, args...))
}

func (h *history) add(b *batch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.batches[b.bytes.MaxTimestamp()] = b
}

// seen returns what any answer to a later question must at least say.
func (h *history) seen() partition.Bounds {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.known
}

// place records that a batch was acknowledged or read at an offset.
func (h *history) place(b *batch, offset int64, how string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case b.refused != nil:
		h.fail("%v was %s at %d after being refused: %v", b, how, offset, b.refused)
	case b.offset >= 0 && b.offset != offset:
		h.broken("%v was at offset %d, and is now %s at %d", b, b.offset, how, offset)
	case b.previous != nil && b.previous.offset > offset:
		h.broken("%v was %s at %d, ahead of %v at %d", b, how, offset, b.previous, b.previous.offset)
	}
	b.offset = offset
	for o := offset; o < b.end(); o++ {
		if other := h.holders[o]; other != nil && other != b {
			h.broken("offset %d held %v, and now %v is %s there", o, other, b, how)
		}
		h.holders[o] = b
	}
	h.known.End = max(h.known.End, b.end())
}

// refuse records that a batch that was sent only once was not stored.
func (h *history) refuse(b *batch, why error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if b.refused = why; b.offset >= 0 {
		h.fail("%v was refused, but is at %d: %v", b, b.offset, why)
	}
}

// read checks the answer to a read from offset, and returns the offset after it.
func (h *history) read(offset int64, list []record.Batch) int64 {
	for i, got := range list {
		h.mu.Lock()
		b := h.batches[got.MaxTimestamp()]
		h.mu.Unlock()
		if b == nil || !bytes.Equal(got[16:], b.bytes[16:]) {
			h.fail("offset %d holds bytes that nobody sent", got.BaseOffset())
		}
		first, end := got.BaseOffset(), got.BaseOffset()+int64(got.Offsets())
		if first > offset || end <= offset || (i > 0 && first != offset) {
			h.broken("a read wanted offset %d next, and got %d to %d", offset, first, end)
		}
		h.place(b, first, "read")
		offset = end
	}
	return offset
}

// confirmed checks bounds that came with proof of ownership, against what had
// been seen before they were asked for.
func (h *history) confirmed(before, got partition.Bounds) {
	if got.End < before.End || got.Start < before.Start || got.Epoch < before.Epoch {
		h.broken("its bounds stepped back from %+v to %+v", before, got)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.known = partition.Bounds{Start: max(h.known.Start, got.Start), End: max(h.known.End, got.End), Epoch: max(h.known.Epoch, got.Epoch)}
	if got.Start == 0 {
		return
	}
	keepMillis, keepBytes := h.topic.Retention()
	last := h.holders[got.Start-1]
	switch {
	case keepBytes >= 0 && got.Bytes >= keepBytes:
	case keepMillis < 0 || keepMillis == catalog.DefaultRetention.Milliseconds():
		h.fail("it has expired the offsets before %d, and kept %d bytes", got.Start, got.Bytes)
	case last != nil && !h.world.clockJumped.Load() && time.Since(last.madeAt).Milliseconds()+2 < keepMillis:
		h.broken("%v expired at the age of %v", last, time.Since(last.madeAt))
	}
}
