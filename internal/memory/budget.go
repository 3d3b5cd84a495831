// Package memory bounds and recycles the bytes that messages occupy.
//
// A node has one Budget, divided into pools so that no kind of work can starve
// another. Buffers are aligned for direct I/O, counted by reference and reused,
// so moving a message allocates nothing. Everything here is safe for
// concurrent use.
package memory

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Budget is a node's allowance for message bytes.
type Budget struct {
	// Requests is taken before a request's body is read and given back when
	// the request is answered. Waiting for it is what slows publishers down.
	Requests *Pool
	// Tail holds the most recent commits, from which consumers that keep up
	// are served. Nothing waits for it: the oldest commits make room.
	Tail *Pool
	// Reads holds what was read from disk until it has been sent.
	Reads *Pool
}

// NewBudget gives half of totalBytes to requests, and a quarter each to the
// tail and to reads. Among requests, and among reads, claims above half the pool
// run one at a time and leave the other half, so that they starve nobody.
func NewBudget(totalBytes int64) *Budget {
	return &Budget{
		Requests: newSharedPool(totalBytes / 2),
		Tail:     NewPool(totalBytes / 4),
		Reads:    newSharedPool(totalBytes / 4),
	}
}

// Pool hands out a fixed number of bytes, first come first served. A claim
// larger than the pool takes all of it, so that it runs alone instead of never.
type Pool struct {
	size int64
	// most is what one claim can take. If turn is set, a larger claim holds it.
	most       int64
	free, turn *semaphore.Weighted
	used       atomic.Int64
	waiting    atomic.Int64
}

// NewPool returns a pool of sizeBytes.
func NewPool(sizeBytes int64) *Pool {
	return &Pool{size: sizeBytes, most: sizeBytes, free: semaphore.NewWeighted(sizeBytes)}
}

func newSharedPool(sizeBytes int64) *Pool {
	p := NewPool(sizeBytes)
	p.most, p.turn = sizeBytes/2, semaphore.NewWeighted(1)
	return p
}

func (p *Pool) takesTurn(n int64) bool { return p.turn != nil && n > p.most }

func (p *Pool) endTurn(n int64) {
	if p.takesTurn(n) {
		p.turn.Release(1)
	}
}

// Acquire takes n bytes, waiting until they are free or ctx ends.
func (p *Pool) Acquire(ctx context.Context, n int64) error {
	if p.TryAcquire(n) {
		return nil
	}
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	if p.takesTurn(n) {
		if err := p.turn.Acquire(ctx, 1); err != nil {
			return err
		}
	}
	if err := p.free.Acquire(ctx, min(n, p.most)); err != nil {
		p.endTurn(n)
		return err
	}
	p.used.Add(n)
	return nil
}

// TryAcquire takes n bytes if they are free and nobody is waiting for them.
func (p *Pool) TryAcquire(n int64) bool {
	if p.takesTurn(n) && !p.turn.TryAcquire(1) {
		return false
	}
	if !p.free.TryAcquire(min(n, p.most)) {
		p.endTurn(n)
		return false
	}
	p.used.Add(n)
	return true
}

// Release gives back the n bytes of one earlier claim.
func (p *Pool) Release(n int64) {
	p.used.Add(-n)
	p.free.Release(min(n, p.most))
	p.endTurn(n)
}

// Size returns the pool's size in bytes.
func (p *Pool) Size() int64 { return p.size }

// Used returns the bytes now taken.
func (p *Pool) Used() int64 { return p.used.Load() }

// Waiting returns how many claims are waiting.
func (p *Pool) Waiting() int64 { return p.waiting.Load() }
