package record

import "encoding/binary"

// Gap writes into b, which has room for a header, a batch that spans offsets and
// holds no records, as Kafka's compaction leaves behind.
func Gap(b []byte, baseOffset int64, offsets int32, timestamp int64) Batch {
	gap := blank(b, timestamp)
	gap.Stamp(baseOffset, -1)
	binary.BigEndian.PutUint32(gap[23:], uint32(offsets-1))
	return gap.finish()
}

// blank writes into b the header of a batch with no producer and no records.
func blank(b []byte, timestamp int64) Batch {
	const none = 1<<64 - 1
	be := binary.BigEndian
	b = b[:HeaderBytes]
	clear(b)
	b[magicAt] = magic
	be.PutUint64(b[27:], uint64(timestamp))
	be.PutUint64(b[35:], uint64(timestamp))
	be.PutUint64(b[43:], none) // producer id
	be.PutUint64(b[49:], none) // its epoch and sequence
	return b
}

// finish sets the length and CRC of a batch that we have built or changed.
func (b Batch) finish() Batch {
	binary.BigEndian.PutUint32(b[8:], uint32(len(b)-lengthFrom))
	binary.BigEndian.PutUint32(b[17:], b.checksum())
	return b
}
