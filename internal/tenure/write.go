package tenure

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/partition"
)

// MaxWrites is how many of a partition's writes may be in flight before Admit
// turns callers away.
const MaxWrites = 4096

type write struct {
	apply func()
	// err is set before finished is closed.
	err               error
	finished, applied chan struct{}
}

// Receipt is a change that has taken its place in order, and may not yet be
// durable. The zero Receipt is for no change. Receipts can be compared.
type Receipt struct {
	tenure *Tenure
	write  *write
}

// Wait returns nil once the change, and every earlier one, is durable and applied.
// Call it without the lock.
func (r Receipt) Wait(ctx context.Context) error {
	if r.write == nil {
		return nil
	}
	if _, err := Await(ctx, r.tenure, r.write.applied); err != nil {
		return fmt.Errorf("%w: %w", err, ErrOutcomeUnknown)
	}
	return nil
}

// Admit fails if too many writes are in flight. Call it with the lock held.
func (t *Tenure) Admit() error {
	if len(t.writes) >= MaxWrites {
		return fmt.Errorf("%w: too many changes are waiting for the disk", ErrUnavailable)
	}
	return nil
}

// Write sends rows on their way to the disk, as one atomic change. Call it with
// the lock held, which keeps the log's order the same as the caller's. Once the
// rows are durable, apply is called with the lock held, in the order of the writes;
// it may be nil, and may write. Any failure ends the tenure instead.
func (t *Tenure) Write(rows []partition.Row, apply func()) Receipt {
	w := &write{apply: apply, finished: make(chan struct{}), applied: make(chan struct{})}
	if t.writes = append(t.writes, w); len(t.writes) == 1 {
		t.Go(t.applyWrites)
	}
	t.state.WriteState(t.life, t.id, t.epoch, rows, func(err error) {
		w.err = err
		close(w.finished)
	})
	return Receipt{t, w}
}

// applyWrites runs for as long as any write is in flight.
func (t *Tenure) applyWrites() {
	t.Lock()
	defer t.Unlock()
	for len(t.writes) > 0 {
		w := t.writes[0]
		t.Unlock()
		_, err := Await(context.Background(), t, w.finished)
		if err == nil && w.err != nil {
			if !t.Ended() && !errors.Is(Translate(w.err), ErrNotCoordinator) {
				t.logger.Error("cannot store a coordinator's state", "partition", t.id.Index, "error", w.err)
			}
			t.end()
		}
		t.Lock()
		if t.Ended() {
			return
		}
		// w stays in the list meanwhile, so that a write made by apply does not
		// start a second goroutine.
		if w.apply != nil {
			w.apply()
		}
		t.writes[0], w.apply = nil, nil
		t.writes = t.writes[1:]
		close(w.applied)
	}
}

// awaitAbandonedWrites waits for the outcome of the writes that were in flight
// when the tenure ended.
func (t *Tenure) awaitAbandonedWrites(ctx context.Context) error {
	t.Lock()
	abandoned := t.writes
	t.Unlock()
	for _, w := range abandoned {
		select {
		case <-w.finished:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
