// Package store keeps one disk's ledger replicas, a file each, and serves them
// to this node and to others.
//
// A replica is a gapless prefix of its ledger. It takes appends only through
// the Appender that created it, so nothing can revive it once that has ended:
// not a restart, a duplicate or a late call. Its file's suffix is its state,
// changed by a rename:
//
//	open, lazy   being written, or left so by a crash; lazy acknowledges before syncing
//	fenced       closed to its writer, and ends exactly where its bytes do
//	torn         closed to its writer, and may once have held more
//	copied       made by a take-over that has yet to record the end; never answers a fence
//	sealed       ends where the metadata store says
//	partial      a copy in progress, removed at the next start
//	aside        bytes that we did not dare delete, for an operator
package store

import (
	"context"
	"errors"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
)

var (
	// ErrNoReplica means that the disk has no such file: it knows nothing.
	ErrNoReplica = errors.New("no such replica")
	// ErrFenced means that the replica takes no more appends.
	ErrFenced = errors.New("the replica is fenced")
	// ErrIncomplete means that the replica ends before the position asked.
	ErrIncomplete = errors.New("the replica is incomplete")
	// ErrClosed means that the store is shutting down.
	ErrClosed = errors.New("the store is closed")
)

// Service is one disk, here or on another node.
type Service interface {
	// Create durably makes a replica that holds only its header. ack is then
	// called with its progress, from any goroutine, and must not block.
	Create(ctx context.Context, header frame.Header, ack func(Ack)) (Appender, error)

	// Fence ends appends for good, and reports all that was written, synced.
	// It trusts what was synced long ago unless told to rescan.
	Fence(ctx context.Context, id catalog.LedgerID, rescan bool) (Fenced, error)

	// Extend durably adds to a fenced replica whatever it lacks of a run of
	// commits, which must leave no gap. The run is borrowed.
	Extend(ctx context.Context, run []byte, at frame.Address) error

	// Read fills into, or as much of it as the file holds. It checks nothing.
	Read(ctx context.Context, into []byte, at frame.Address, class Class) (int, error)

	// Suspect has the replica verified soon.
	Suspect(ctx context.Context, id catalog.LedgerID) error
}

// Appender is a writer's stream to one replica. No method blocks, and the
// writer must bound what it has outstanding.
type Appender interface {
	// Append queues the next sealed commit, and holds its buffer until done.
	// It never calls ack itself.
	Append(frame.Commit)
	// Probe asks for an Ack that carries n, if the replica is not fenced. It
	// also hurries a lazy replica's sync. It may call ack itself.
	Probe(n uint64)
	// Close ends the stream. What is still queued may not be written.
	Close()
}

// Ack is a replica's progress. A field that says nothing new may be zero.
type Ack struct {
	// Written is the length that may be acknowledged. It runs ahead of Synced
	// only in a lazy replica.
	Written int64
	Synced  int64
	Probe   uint64
	// Full says that the disk is down to its reserve.
	Full bool
	// Err is final: the replica acknowledges nothing more.
	Err error
}

// Fenced is a replica's answer to a fence.
type Fenced struct {
	End frame.End `json:"end"`
	// Exact is false if the replica may have acknowledged more than End.
	Exact bool `json:"exact"`
	// Marked is a length that the replica is known to have synced. If it is
	// beyond End, the replica is damaged and not merely torn.
	Marked int64 `json:"marked"`
}

// Class is the urgency of a read.
type Class int

const (
	// Foreground is a read of a state table or for a take-over, which publishers
	// may be waiting for.
	Foreground Class = iota
	// CatchUp is a consumer's read of what has left the tail. It gives way to commits.
	CatchUp
	// Background is repair, scrub, repack or compaction. It gives way further.
	Background

	classes = iota
)
