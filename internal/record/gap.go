package record

import (
	"encoding/binary"
	"hash/crc32"
)

// Gap writes into b, which has room for a header, a batch that spans offsets and
// holds no records, as Kafka's compaction leaves behind.
func Gap(b []byte, baseOffset int64, offsets int32, timestamp int64) Batch {
	const (
		lengthEnd = 12
		none      = 1<<64 - 1
	)
	be := binary.BigEndian
	b = b[:HeaderBytes]
	clear(b)
	Batch(b).Stamp(baseOffset, -1)
	be.PutUint32(b[8:], HeaderBytes-lengthEnd)
	b[16] = 2
	be.PutUint32(b[23:], uint32(offsets-1))
	be.PutUint64(b[27:], uint64(timestamp))
	be.PutUint64(b[35:], uint64(timestamp))
	be.PutUint64(b[43:], none) // producer id
	be.PutUint64(b[49:], none) // its epoch and sequence
	be.PutUint32(b[17:], crc32.Checksum(b[ChecksummedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}
