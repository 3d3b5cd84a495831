package shard

import (
	"encoding/binary"
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

// An entry of a shard's log starts with this, little-endian:
//
//	0 version   1 kind   2 topic   10 partition   14 append time (Unix ms)
//	22 encryption key id (0: none)   26 origin cluster (0: this one)
//
// and goes on according to its kind.
const (
	entryVersion   = 1
	entryHeadBytes = 30
	// batchOverhead is what an entry adds to its batch in a ledger.
	batchOverhead = frame.EntryHeaderBytes + entryHeadBytes
)

type kind byte

const (
	// kindBatch holds a record batch, stamped. The part that the producer
	// checksummed is the entry's body, so its CRC serves for both.
	kindBatch kind = 1
	// kindRows holds changes to a partition's state: for each, a key's length
	// and bytes, and a value's length plus one (0 deletes) and bytes.
	kindRows kind = 2
	// kindTrim holds a decision of retention, as a trim.
	kindTrim kind = 3
	// kindTxn holds a producer's id, and the number of the transaction that its
	// next batches and marker belong to; then 1 if its outcome is wanted in the
	// partition's state, else 0.
	kindTxn kind = 4
	// kindNotes holds what encodeNotes says of the next entry, in the same commit.
	kindNotes kind = 5
	// kindConsumed holds subscriptions' floor, and how many they settled above it.
	kindConsumed kind = 6
)

type entry struct {
	kind kind
	id   partition.ID
	time int64
	key  catalog.KeyID
	data []byte
}

func putEntryHead(head []byte, k kind, id partition.ID, time int64, key catalog.KeyID) {
	le := binary.LittleEndian
	head[0], head[1] = entryVersion, byte(k)
	le.PutUint64(head[2:], uint64(id.Topic))
	le.PutUint32(head[10:], uint32(id.Index))
	le.PutUint64(head[14:], uint64(time))
	le.PutUint32(head[22:], uint32(key))
	le.PutUint32(head[26:], 0)
}

func decodeEntry(raw frame.Entry) (entry, error) {
	b, le := raw.Payload(), binary.LittleEndian
	if len(b) < entryHeadBytes || b[0] != entryVersion || le.Uint32(b[26:]) != 0 {
		return entry{}, fmt.Errorf("an entry of an unknown version: %w", frame.ErrVersion)
	}
	e := entry{
		kind: kind(b[1]), time: int64(le.Uint64(b[14:])), key: catalog.KeyID(le.Uint32(b[22:])), data: b[entryHeadBytes:],
		id: partition.ID{Topic: partition.TopicID(le.Uint64(b[2:])), Index: int32(le.Uint32(b[10:]))},
	}
	if e.kind < kindBatch || e.kind > kindConsumed {
		return entry{}, fmt.Errorf("an entry of kind %d: %w", e.kind, frame.ErrVersion)
	}
	return e, nil
}

func (e entry) producerID() int64 {
	switch e.kind {
	case kindBatch:
		return record.Batch(e.data).ProducerID()
	case kindTxn:
		producer, _, _ := decodeTxn(e.data)
		return producer
	default:
		return noProducer
	}
}

func decodeTxn(b []byte) (producer, number int64, wanted bool) {
	r := varints{b: b}
	return r.next(), r.next(), r.next() == 1
}

// trim moves a partition's start, and forgets its producers that have been idle
// since before a time.
type trim struct {
	start, producersBefore int64
}

func (t trim) encode() []byte { return appendVarints(nil, t.start, t.producersBefore) }

func decodeTrim(b []byte) trim {
	r := varints{b: b}
	return trim{start: r.next(), producersBefore: r.next()}
}

func encodeRows(rows []partition.Row) (b []byte) {
	for _, row := range rows {
		b = append(binary.AppendVarint(b, int64(len(row.Key))), row.Key...)
		if row.Value == nil {
			b = append(b, 0)
		} else {
			b = append(binary.AppendVarint(b, int64(len(row.Value))+1), row.Value...)
		}
	}
	return b
}

func eachRow(b []byte, visit func(key, value []byte)) {
	for r := (varints{b: b}); len(r.b) > 0; {
		key := r.bytes(r.next())
		var value []byte
		if n := r.next(); n > 0 {
			value = r.bytes(n - 1)
		}
		visit(key, value)
	}
}

func appendVarints(b []byte, values ...int64) []byte {
	for _, v := range values {
		b = binary.AppendVarint(b, v)
	}
	return b
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// varints reads what we wrote and a checksum has vouched for, so running off
// the end is a fault of ours.
type varints struct{ b []byte }

func (r *varints) next() int64 {
	v, n := binary.Varint(r.b)
	if n <= 0 {
		panic("shard: a stored number is cut short")
	}
	r.b = r.b[n:]
	return v
}

func (r *varints) bytes(n int64) []byte {
	b := r.b[:n:n]
	r.b = r.b[n:]
	return b
}

// Description is an entry of a shard's log, for tools that read ledger files.
type Description struct {
	Kind      string
	Partition partition.ID
	// Key is 0 unless the entry is encrypted.
	Key catalog.KeyID
	// Batch is nil unless the entry holds one. If encrypted, only its header can be read.
	Batch record.Batch
}

// Describe explains an intact entry of a log or of repack's output.
func Describe(raw frame.Entry) (Description, error) {
	e, err := decodeEntry(raw)
	names := [...]string{kindBatch: "batch", kindRows: "state", kindTrim: "trim", kindTxn: "transaction", kindNotes: "notes", kindConsumed: "consumed"}
	d := Description{Kind: names[e.kind], Partition: e.id, Key: e.key}
	if e.kind == kindBatch {
		d.Batch = e.data
	}
	return d, err
}
