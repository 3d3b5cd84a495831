// Package meta is the cluster's one source of agreement: a small, linearizable
// key-value store, kept by etcd. No message or offset commit passes through it.
package meta

import (
	"context"
	"errors"
)

var (
	// ErrConflict means that a transaction's condition did not hold, and that
	// it changed nothing.
	ErrConflict = errors.New("metadata was changed by someone else")
	// ErrCompacted means that a watch has fallen behind the history kept. List
	// again, and watch from there.
	ErrCompacted = errors.New("metadata history was compacted")
)

// MaxOps is the most conditions, and the most operations, in one transaction.
const MaxOps = 128

// Store is safe for concurrent use. Every call but Watch gives up within a few
// seconds without a quorum, whatever its context allows.
type Store interface {
	// Get returns the key's latest value. Its Revision is 0 if it is absent.
	Get(ctx context.Context, key string) (Item, error)
	// Revision returns a revision no older than any finished transaction's.
	Revision(ctx context.Context) (int64, error)
	// List visits in order the keys with prefix, as they were at one revision,
	// and returns that revision.
	List(ctx context.Context, prefix string, visit func(Item) error) (int64, error)
	// Txn applies ops atomically if every condition holds, and returns the new
	// revision. After an error other than ErrConflict, it may have been applied
	// or may be yet.
	Txn(ctx context.Context, conditions []Condition, ops ...Op) (int64, error)
	// Watch passes each transaction after the given revision to apply, whole
	// and in order, until it fails or ctx ends. A deleted key has a nil Value.
	Watch(ctx context.Context, after int64, apply func(revision int64, changes []Item)) error
}

// Item is a key, its value and the revision at which it last changed.
type Item struct {
	Key      string
	Value    []byte
	Revision int64
}

// Condition holds if Key last changed at Revision, or, for 0, is absent.
type Condition struct {
	Key      string
	Revision int64
}

// Op sets Key to Value, which must not be empty, or deletes it if Value is nil.
type Op struct {
	Key   string
	Value []byte
}
