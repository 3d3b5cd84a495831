package record

import "encoding/binary"

// Header is one of a record's. Value is nil if null.
type Header struct {
	Name  string
	Value []byte
}

// Builder makes an uncompressed batch with no producer. The zero value is ready.
type Builder struct {
	batch, fields []byte
	count         int32
	largest       int64
}

// Add copies a record into the batch.
func (b *Builder) Add(timestamp int64, key, value []byte, headers []Header) {
	if b.count == 0 {
		b.batch, b.largest = blank(make([]byte, HeaderBytes), timestamp), timestamp
	}
	f := binary.AppendVarint(append(b.fields[:0], 0), timestamp-Batch(b.batch).firstTimestamp())
	f = appendField(appendField(binary.AppendVarint(f, int64(b.count)), key), value)
	f = binary.AppendVarint(f, int64(len(headers)))
	for _, h := range headers {
		f = appendField(append(binary.AppendVarint(f, int64(len(h.Name))), h.Name...), h.Value)
	}
	b.batch, b.fields = append(binary.AppendVarint(b.batch, int64(len(f))), f...), f
	b.count, b.largest = b.count+1, max(b.largest, timestamp)
}

func appendField(b, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(b, -1)
	}
	return append(binary.AppendVarint(b, int64(len(field))), field...)
}

// Batch returns the batch, which must have a record, and empties the builder.
func (b *Builder) Batch() Batch {
	be, batch := binary.BigEndian, Batch(b.batch)
	be.PutUint32(batch[23:], uint32(b.count-1))
	be.PutUint64(batch[35:], uint64(b.largest))
	be.PutUint32(batch[57:], uint32(b.count))
	b.batch, b.count = nil, 0
	return batch.finish()
}
