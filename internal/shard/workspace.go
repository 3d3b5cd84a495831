package shard

import (
	"context"

	"github.com/millrace-io/millrace/internal/memory"
)

// Workspace is the memory that a node lends to compaction and repack. One of each
// runs at a time, with at most a quarter of a pool, so that the largest of the
// pool's other claims always fits beside them.
type Workspace struct {
	compaction, repack desk
}

// NewWorkspace returns a workspace that borrows from pool.
func NewWorkspace(pool *memory.Pool) *Workspace {
	return &Workspace{
		compaction: desk{pool: pool, taken: make(chan struct{}, 1)},
		repack:     desk{pool: pool, taken: make(chan struct{}, 1)},
	}
}

// desk is one job's place. But for enter, its methods are for the job that is in it.
type desk struct {
	pool      *memory.Pool
	taken     chan struct{}
	heldBytes int64
}

func (b *desk) enter(ctx context.Context) error {
	select {
	case b.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// hold sees that the job has wantBytes, or else all that it may, and returns which.
func (b *desk) hold(ctx context.Context, wantBytes int64) (int, error) {
	if wantBytes = min(wantBytes, b.pool.Size()/4); wantBytes > b.heldBytes {
		b.giveBack()
		if err := b.pool.Acquire(ctx, wantBytes); err != nil {
			return 0, err
		}
		b.heldBytes = wantBytes
	}
	return int(wantBytes), nil
}

func (b *desk) giveBack() {
	if b.heldBytes > 0 {
		b.pool.Release(b.heldBytes)
		b.heldBytes = 0
	}
}

func (b *desk) leave() {
	b.giveBack()
	<-b.taken
}
