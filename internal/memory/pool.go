package memory

import (
	"context"
	"sync/atomic"
)

// Pool hands out a fixed number of bytes. When they run short, the claimants
// that are waiting get equal numbers of bytes, and each one's claims are served
// in order. A claim larger than the pool takes all of it, so that it runs alone
// instead of never.
type Pool struct {
	size int64
	// most is what one claim can take. If turn is set, a larger claim holds it.
	most       int64
	free, turn *fairShare
	hasTurn    atomic.Bool
	used       atomic.Int64
	waiting    atomic.Int64
	waits      atomic.Int64
}

// NewPool returns a pool of sizeBytes.
func NewPool(sizeBytes int64) *Pool {
	return &Pool{size: sizeBytes, most: sizeBytes, free: newFairShare(sizeBytes)}
}

func newSharedPool(sizeBytes int64, turn *fairShare) *Pool {
	p := NewPool(sizeBytes)
	p.most, p.turn = sizeBytes/2, turn
	return p
}

func (p *Pool) takesTurn(n int64) bool { return p.turn != nil && n > p.most }

func (p *Pool) endTurn(n int64) {
	if p.takesTurn(n) {
		p.hasTurn.Store(false)
		p.turn.release(1)
	}
}

// Acquire takes n bytes for ctx's claimant, waiting until they are free or ctx ends.
func (p *Pool) Acquire(ctx context.Context, n int64) error {
	if p.TryAcquire(n) {
		return nil
	}
	p.waits.Add(1)
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	if p.takesTurn(n) {
		if err := p.turn.acquire(ctx, 1); err != nil {
			return err
		}
		p.hasTurn.Store(true)
	}
	if err := p.free.acquire(ctx, min(n, p.most)); err != nil {
		p.endTurn(n)
		return err
	}
	p.used.Add(n)
	return nil
}

// TryAcquire takes n bytes if they are free and nobody is waiting for them.
func (p *Pool) TryAcquire(n int64) bool {
	if p.takesTurn(n) {
		if !p.turn.tryAcquire(1) {
			return false
		}
		p.hasTurn.Store(true)
	}
	if !p.free.tryAcquire(min(n, p.most)) {
		p.endTurn(n)
		return false
	}
	p.used.Add(n)
	return true
}

// Release gives back the n bytes of one earlier claim.
func (p *Pool) Release(n int64) {
	p.used.Add(-n)
	p.free.release(min(n, p.most))
	p.endTurn(n)
}

// Size returns the pool's size in bytes.
func (p *Pool) Size() int64 { return p.size }

// Used returns the bytes now taken.
func (p *Pool) Used() int64 { return p.used.Load() }

// Waits returns how many claims have ever found no room.
func (p *Pool) Waits() int64 { return p.waits.Load() }

// Waiting returns how many claims are waiting for what the pool's holders have,
// which may be a turn that another pool needs.
func (p *Pool) Waiting() int64 {
	if p.hasTurn.Load() {
		return max(p.waiting.Load(), p.turn.waiters())
	}
	return p.waiting.Load()
}
