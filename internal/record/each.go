package record

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// Record is one record of a batch. Its bytes are only borrowed.
type Record struct {
	Offset, Timestamp int64
	// Key and Value are nil if null. A null value is a tombstone.
	Key, Value []byte

	whole, headers []byte
}

// ReservedPrefix begins the names of the headers that are Millrace's own.
const ReservedPrefix = "millrace."

// Reserved reports whether a header's name has ReservedPrefix.
func Reserved(name []byte) bool {
	return len(name) >= len(ReservedPrefix) && string(name[:len(ReservedPrefix)]) == ReservedPrefix
}

// EachHeader lends visit the record's headers, in order. A null value is nil.
func (r Record) EachHeader(visit func(name, value []byte)) {
	count, at := varint(r.headers, 0, maxVarint32Bytes)
	for ; count > 0; count-- {
		var name, value []byte
		name, at = field(r.headers, at)
		if value, at = field(r.headers, at); at == failed {
			return
		}
		visit(name, value)
	}
}

// Each passes visit the records of a valid batch, until it returns false. visit
// must not wait, since the room in which batches expand is shared.
func (b Batch) Each(visit func(Record) bool) error {
	records, err := b.expand(MaxExpandedBytes)
	if err != nil {
		return err
	}
	defer records.release()
	return b.each(records.bytes, visit)
}

// EachFrom is Each for the records at or after an offset.
func (b Batch) EachFrom(offset int64, visit func(Record) bool) error {
	if b.Count() != b.Offsets() {
		return b.Each(func(r Record) bool { return r.Offset < offset || visit(r) })
	}
	records, err := b.expand(MaxExpandedBytes)
	if err != nil {
		return err
	}
	defer records.release()
	// No offset is missing, so earlier records can be passed by their lengths alone.
	rest := records.bytes
	for skip := offset - b.BaseOffset(); skip > 0 && len(rest) > 0; skip-- {
		length, at := varint(rest, 0, maxVarint32Bytes)
		if length < 1 || length > int64(len(rest)-at) {
			return b.unreadable()
		}
		rest = rest[at+int(length):]
	}
	return b.each(rest, visit)
}

func (b Batch) each(records []byte, visit func(Record) bool) error {
	for len(records) > 0 {
		length, at := varint(records, 0, maxVarint32Bytes)
		if length < 1 || length > int64(len(records)-at) {
			return b.unreadable()
		}
		r := Record{whole: records[:at+int(length)]}
		r.Timestamp, at = varint(r.whole, at+1, binary.MaxVarintLen64)
		r.Offset, at = varint(r.whole, at, maxVarint32Bytes)
		r.Key, at = field(r.whole, at)
		if r.Value, at = field(r.whole, at); at == failed {
			return b.unreadable()
		}
		r.headers = r.whole[at:]
		if r.Offset, r.Timestamp = b.BaseOffset()+r.Offset, b.firstTimestamp()+r.Timestamp; b.HasAppendTime() {
			r.Timestamp = b.MaxTimestamp()
		}
		if !visit(r) {
			break
		}
		records = records[len(r.whole):]
	}
	return nil
}

func (b Batch) unreadable() error {
	return fmt.Errorf("%w: a record of the batch at offset %d cannot be read", ErrCorrupt, b.BaseOffset())
}

// field reads a length and that many bytes.
func field(b []byte, at int) (bytes []byte, next int) {
	n, at := varint(b, at, maxVarint32Bytes)
	switch {
	case n < -1 || n > int64(len(b)-at):
		return nil, failed
	case n == -1:
		return nil, at
	}
	return b[at : at+int(n)], at + int(n)
}

// Search finds the first record whose offset is at least minOffset and whose
// timestamp is at least timestamp. The batch must be stamped with its offset.
func (b Batch) Search(timestamp, minOffset int64) (offset, recordTimestamp int64, found bool, err error) {
	if b.MaxTimestamp() < timestamp || b.BaseOffset()+int64(b.Offsets()) <= minOffset {
		return 0, 0, false, nil
	}
	err = b.Each(func(r Record) bool {
		if found = r.Offset >= minOffset && r.Timestamp >= timestamp; found {
			offset, recordTimestamp = r.Offset, r.Timestamp
		}
		return !found
	})
	return offset, recordTimestamp, found, err
}

// Filter returns the batch with only the records that keep accepts: b itself if
// that is all of them, and nil if it is none. Records keep their offsets, and
// the batch its span of offsets, its producer and its codec.
func (b Batch) Filter(keep func(Record) bool) (Batch, error) {
	records, err := b.expand(MaxExpandedBytes)
	if err != nil {
		return nil, err
	}
	defer records.release()
	var kept []byte
	// Nothing is copied until a record is left out, since mostly none is.
	leadingBytes, count, largest, dropped := 0, int32(0), int64(math.MinInt64), false
	err = b.each(records.bytes, func(r Record) bool {
		switch {
		case keep(r):
			if count, largest = count+1, max(largest, r.Timestamp); dropped {
				kept = append(kept, r.whole...)
			} else {
				leadingBytes += len(r.whole)
			}
		case !dropped:
			kept, dropped = slices.Clone(records.bytes[:leadingBytes]), true
		}
		return true
	})
	switch {
	case err != nil || count == 0:
		return nil, err
	case !dropped:
		return b, nil
	}
	if id := b.attributes() & codecBits; id != 0 {
		if kept, err = codecs[id].encode(kept); err != nil {
			return nil, err
		}
	}
	filtered := slices.Concat(b[:HeaderBytes], kept)
	binary.BigEndian.PutUint64(filtered[35:], uint64(largest))
	binary.BigEndian.PutUint32(filtered[57:], uint32(count))
	return filtered.finish(), nil
}

// Emptied returns a batch with b's offsets and producer, and no records.
func (b Batch) Emptied() Batch {
	empty := slices.Clone(b[:HeaderBytes])
	binary.BigEndian.PutUint16(empty[21:], b.attributes()&^codecBits)
	binary.BigEndian.PutUint32(empty[57:], 0)
	return empty.finish()
}
