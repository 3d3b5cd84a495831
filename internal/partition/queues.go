package partition

import (
	"context"
	"encoding/binary"
	"errors"
)

// Queues is what subscriptions ask of a partition, beyond reading it and its State.
type Queues interface {
	// ScanStateFrom is ScanState from the key from on, which has prefix too.
	// visit may return ErrStop.
	ScanStateFrom(ctx context.Context, id ID, prefix, from []byte, visit func(key, value []byte) error) (int32, error)

	// WriteTxnState is WriteState for a transaction that has not ended here. Its
	// marker will also set the row OutcomeKey to 1 for a commit or 0 for an
	// abort, which is the caller's to delete.
	WriteTxnState(ctx context.Context, id ID, epoch int32, txn Txn, rows []Row, done func(error))

	// Consumed records what every durable subscription has durably settled, for
	// the topic's settings on its backlog to act on.
	Consumed(ctx context.Context, id ID, epoch int32, p Progress) error
}

// ErrStop ends a scan without an error.
var ErrStop = errors.New("stop scanning")

// OutcomePrefix begins every OutcomeKey.
const OutcomePrefix = "\x00"

// OutcomeKey is the prefix, then the producer and the number, big-endian.
func OutcomeKey(txn Txn) []byte {
	be := binary.BigEndian
	return be.AppendUint64(be.AppendUint64([]byte(OutcomePrefix), uint64(txn.Producer)), uint64(txn.Number))
}

// Progress is what has been settled.
type Progress struct {
	// Floor is the first offset that has not, and Settled counts those above it
	// that have.
	Floor, Settled int64
	// Ranges is some long runs of the latter, in order.
	Ranges []Range
}

// Range is the offsets from First up to End.
type Range struct{ First, End int64 }

// Demands is what a batch's reserved headers, and its topic, ask of an append.
type Demands struct {
	// Traits says that a record has a priority, a delivery time or an expiry.
	Traits bool
	// Offset refuses the batch unless that is where it would begin.
	Offset *int64
	// IDs drops each record whose id was stored within DedupMillis. Its offset is
	// left as a hole, unless nothing at all need be stored.
	IDs         []MessageID
	DedupMillis int64
	Backlog     Backlog
	// Refusal is the result, unless the batch repeats one that is stored.
	Refusal error
}

// MessageID is the id of the record at Index in a batch, and then its result.
type MessageID struct {
	Index int32
	Hash  [16]byte
	// Original is where the id was already stored, or -1.
	Original int64
}

// Backlog is a topic's settings for what subscriptions have and have not settled.
type Backlog struct {
	// DeleteSettled deletes what they all have. KeepUnsettled holds the rest back
	// from retention.
	DeleteSettled, KeepUnsettled bool
	// The limits are for each partition, and negative if there are none. Past
	// them a publish is refused, unless DropOldest.
	MaxMessages, MaxBytes int64
	DropOldest            bool
}

// Limited reports whether there is a limit.
func (b Backlog) Limited() bool { return b.MaxMessages >= 0 || b.MaxBytes >= 0 }

// Tracked reports whether the settings rely on Consumed.
func (b Backlog) Tracked() bool { return b.DeleteSettled || b.KeepUnsettled || b.Limited() }
