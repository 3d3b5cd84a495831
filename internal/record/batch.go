// Package record reads and checks the one stored form of messages: the Kafka
// v2 record batch. All integers in its header are big-endian.
//
//	 0 base offset    8 length      12 leader epoch   16 magic (2)   17 CRC-32C
//	21 attributes    23 last offset delta             27 first timestamp
//	35 max timestamp 43 producer id 51 producer epoch 53 base sequence
//	57 record count  61 records, perhaps compressed
//
// The CRC covers byte 21 onward, so a batch can be stamped with its offset and
// leader epoch without being checksummed again.
package record

import "encoding/binary"

const (
	// ChecksummedFrom is the position of the first byte that the CRC covers.
	ChecksummedFrom = 21
	// HeaderBytes is the size of a batch's header.
	HeaderBytes = 61
)

// Batch is exactly one record batch. Its methods assume a whole header, which
// Validate establishes for bytes from outside.
type Batch []byte

// BaseOffset returns the offset of the first record.
func (b Batch) BaseOffset() int64 { return int64(binary.BigEndian.Uint64(b)) }

// LeaderEpoch returns the epoch in which the batch was stored.
func (b Batch) LeaderEpoch() int32 { return int32(binary.BigEndian.Uint32(b[12:])) }

// CRC returns the stated CRC-32C of the bytes from ChecksummedFrom on.
func (b Batch) CRC() uint32 { return binary.BigEndian.Uint32(b[17:]) }

// Offsets returns how many offsets the batch spans.
func (b Batch) Offsets() int32 { return int32(binary.BigEndian.Uint32(b[23:])) + 1 }

// MaxTimestamp returns the largest record timestamp, in Unix milliseconds.
func (b Batch) MaxTimestamp() int64 { return int64(binary.BigEndian.Uint64(b[35:])) }

// ProducerID returns the idempotent producer's id, or a negative number.
func (b Batch) ProducerID() int64 { return int64(binary.BigEndian.Uint64(b[43:])) }

// ProducerEpoch returns the idempotent producer's epoch.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[51:])) }

// BaseSequence returns the producer's sequence number for the first record.
func (b Batch) BaseSequence() int32 { return int32(binary.BigEndian.Uint32(b[53:])) }

// Count returns how many records the batch holds, which compaction may have
// made fewer than its offsets.
func (b Batch) Count() int32 { return int32(binary.BigEndian.Uint32(b[57:])) }

// Transactional reports whether the batch is part of a transaction, or its marker.
func (b Batch) Transactional() bool { return b.attributes()&txnBit != 0 }

// Control reports whether the batch is a transaction's marker.
func (b Batch) Control() bool { return b.attributes()&controlBit != 0 }

// Compressed reports whether the records must be expanded to be read.
func (b Batch) Compressed() bool { return b.attributes()&codecBits != 0 }

// HasAppendTime reports whether MaxTimestamp is the server's, and stands for
// every record's.
func (b Batch) HasAppendTime() bool { return b.attributes()&appendTimeBit != 0 }

// Stamp sets the two fields that the server decides. It needs only the first
// ChecksummedFrom bytes.
func (b Batch) Stamp(baseOffset int64, leaderEpoch int32) {
	binary.BigEndian.PutUint64(b, uint64(baseOffset))
	binary.BigEndian.PutUint32(b[12:], uint32(leaderEpoch))
}
