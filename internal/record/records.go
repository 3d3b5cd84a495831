package record

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A record is these fields, all zigzag varints but the bytes and attributes. A
// length of -1 is null.
//
//	length | attributes (1 byte) | timestamp delta | offset delta
//	key length | key | value length | value
//	header count | { name length | name | value length | value }

const (
	maxVarint32Bytes = 5
	// failed is the position after a field that could not be read. Reading
	// from it fails too, so a run of fields needs one check at its end.
	failed = math.MaxInt32
)

// varint reads the number at b[at:], of at most maxBytes, and returns it with
// the position after it.
func varint(b []byte, at, maxBytes int) (value int64, next int) {
	if at >= len(b) {
		return 0, failed
	}
	value, n := binary.Varint(b[at:])
	if n <= 0 || n > maxBytes {
		return 0, failed
	}
	return value, at + n
}

// skipBytes steps over a length of at least shortest and that many bytes.
func skipBytes(b []byte, at int, shortest int64) (next int) {
	n, at := varint(b, at, maxVarint32Bytes)
	if n < shortest || n > int64(len(b)-at) {
		return failed
	}
	return at + int(max(n, 0))
}

// readRecord checks the framing of the record that b starts with. Its size is
// 0 if the framing is broken. It sets reserved if the record has such a header.
func readRecord(b []byte, reserved *bool) (size int, timestampDelta, offsetDelta int64) {
	length, at := varint(b, 0, maxVarint32Bytes)
	if length < 1 || length > int64(len(b)-at) {
		return 0, 0, 0
	}
	b = b[:at+int(length)]
	timestampDelta, at = varint(b, at+1, binary.MaxVarintLen64)
	offsetDelta, at = varint(b, at, maxVarint32Bytes)
	at = skipBytes(b, skipBytes(b, at, -1), -1)
	headers, at := varint(b, at, maxVarint32Bytes)
	for ; headers > 0 && at != failed; headers-- {
		name, next := field(b, at)
		if name == nil {
			return 0, 0, 0
		}
		at, *reserved = skipBytes(b, next, -1), *reserved || Reserved(name)
	}
	if headers != 0 || at != len(b) {
		return 0, 0, 0
	}
	return at, timestampDelta, offsetDelta
}

// plainWindow is how far readPlainRecord may look ahead of a position.
const plainWindow = 16

// short decodes a varint of up to three bytes at w[at:], without undoing the
// zigzag. A longer one yields a number of 1<<21 or more.
func short(w *[plainWindow]byte, at uint) (zigzag, next uint) {
	x := uint(w[at%plainWindow])
	if x < 0x80 {
		return x, at + 1
	}
	y := uint(w[(at+1)%plainWindow])
	if y < 0x80 {
		return x&0x7f | y<<7, at + 2
	}
	return x&0x7f | y&0x7f<<7 | uint(w[(at+2)%plainWindow])<<14, at + 3
}

// readPlainRecord is readRecord, several times faster, for what nearly every
// record is: no headers, and no number longer than three bytes. It returns a
// size of 0 for any other record, which readRecord then judges.
func readPlainRecord(b []byte) (size int, timestampDelta, offsetDelta int64) {
	if len(b) < plainWindow {
		return 0, 0, 0
	}
	w := (*[plainWindow]byte)(b)
	length, at := short(w, 0)
	end := at + length>>1
	timestamp, at := short(w, at+1)
	offset, at := short(w, at)
	key, at := short(w, at)
	if key != 1 { // null
		at += key >> 1
	}
	if at+plainWindow > uint(len(b)) {
		return 0, 0, 0
	}
	value, n := short((*[plainWindow]byte)(b[at:]), 0)
	at += n + value>>1
	if (length|timestamp|offset|key|value)>>21 != 0 || (length|offset|value)&1 != 0 || key&1 != 0 && key != 1 ||
		at+1 != end || at >= uint(len(b)) || b[at] != 0 {
		return 0, 0, 0
	}
	return int(end), int64(timestamp>>1) ^ -int64(timestamp&1), int64(offset >> 1)
}

// checkRecords checks that b is exactly count records with consecutive offsets,
// and returns their largest timestamp.
func checkRecords(b []byte, count int32, firstTimestamp int64, reserved *bool) (largest int64, err error) {
	largest = math.MinInt64
	for i := range int64(count) {
		size, timestampDelta, offsetDelta := readPlainRecord(b)
		if size == 0 {
			size, timestampDelta, offsetDelta = readRecord(b, reserved)
		}
		switch {
		case len(b) == 0:
			return 0, fmt.Errorf("%w: it states %d records and has %d", ErrInvalid, count, i)
		case size == 0:
			return 0, fmt.Errorf("%w: the fields of record %d do not fit its length", ErrInvalid, i)
		case offsetDelta != i:
			return 0, fmt.Errorf("%w: record %d has offset delta %d", ErrInvalid, i, offsetDelta)
		}
		largest = max(largest, firstTimestamp+timestampDelta)
		b = b[size:]
	}
	if len(b) > 0 {
		return 0, fmt.Errorf("%w: %d bytes follow the %d records that it states", ErrInvalid, len(b), count)
	}
	return largest, nil
}
