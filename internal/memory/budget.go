// Package memory bounds and recycles the bytes that messages occupy.
//
// A node has one Budget, divided into pools so that no kind of work can starve
// another. Buffers are aligned for direct I/O, counted by reference and reused,
// so moving a message allocates nothing. Everything here is safe for
// concurrent use.
package memory

import "sync/atomic"

// DefaultBudgetBytes is the budget where nothing calls for a smaller one.
const DefaultBudgetBytes = 256 << 20

// Budget is a node's allowance for message bytes.
type Budget struct {
	// Requests is taken before a request's body is read and given back when
	// the request is answered. Waiting for it is what slows publishers down.
	Requests *Pool
	// Expansions holds compressed batches while they are checked or searched. Its
	// claimants may hold other memory, so its holders must wait for nothing.
	Expansions *Pool
	// Tail holds the most recent commits, from which consumers that keep up
	// are served. Nothing waits for it: the oldest commits make room.
	Tail *Pool
	// Reads holds what was read from disk until it has been sent.
	Reads *Pool

	size int64
}

// NewBudget gives three eighths of totalBytes to requests, an eighth to
// expansions, and a quarter each to the tail and to reads.
//
// A claim above half of its pool counts for half, so that it starves nobody, and
// is the one way to exceed the budget. So there is one at a time among requests
// and reads together, and one among expansions.
func NewBudget(totalBytes int64) *Budget {
	turn := newFairShare(1)
	return &Budget{
		Requests:   newSharedPool(totalBytes/8*3, turn),
		Expansions: newSharedPool(totalBytes/8, newFairShare(1)),
		Tail:       NewPool(totalBytes / 4),
		Reads:      newSharedPool(totalBytes/4, turn),
		size:       totalBytes,
	}
}

// Size returns the bytes in all the pools.
func (b *Budget) Size() int64 { return b.size }

var (
	adopted   atomic.Pointer[Budget]
	unadopted = NewBudget(DefaultBudgetBytes)
)

// Adopt makes b the budget of what belongs to the process and not to a node:
// expansions, and idle buffers. Nodes in one process share the last one adopted.
func (b *Budget) Adopt() { adopted.Store(b) }

// Adopted returns the budget of the process.
func Adopted() *Budget {
	if b := adopted.Load(); b != nil {
		return b
	}
	return unadopted
}
