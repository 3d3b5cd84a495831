package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/partition"
)

const (
	// maxWrites bounds a partition's writes in flight. Past it, commits are
	// told to try again.
	maxWrites = 4096
	// splitBytes is the size at which a change of offsets goes on in another
	// write, so that none is too large for the log.
	splitBytes = 1 << 20
)

// write is a change to one group, on its way to the disk. Writes are applied to
// the cache in the order made, each once it is durable.
type write struct {
	entry *entry
	put   []Offset
	drop  []partition.ID
	// answers are given when the write is applied.
	answers []answer

	// err is set before finished is closed.
	err               error
	finished, applied chan struct{}
}

// Receipt is a change that has taken its place in order, and may not yet be
// durable. The zero Receipt is for no change.
type Receipt struct {
	tenure *tenure
	write  *write
}

// Wait returns nil once the change is durable and can be read.
func (r Receipt) Wait(ctx context.Context) error {
	if r.write == nil {
		return nil
	}
	if _, err := await(ctx, r.tenure, r.write.applied); err != nil {
		return fmt.Errorf("%w: %w", err, ErrOutcomeUnknown)
	}
	return nil
}

// await receives from ready, unless the tenure or ctx ends first.
func await[T any](ctx context.Context, t *tenure, ready <-chan T) (value T, err error) {
	select {
	case value = <-ready:
		return value, nil
	case <-t.life.Done():
		return value, ErrNotCoordinator
	case <-ctx.Done():
		return value, translate(ctx.Err())
	}
}

// admitWrite fails if too many writes are in flight.
func (t *tenure) admitWrite() error {
	if len(t.writes) >= maxWrites {
		return fmt.Errorf("%w: too many commits are waiting for the disk", ErrUnavailable)
	}
	return nil
}

// submit sends w's rows on their way, and returns w. Holding mu meanwhile is
// what keeps the log's order the same as ours.
func (t *tenure) submit(w *write, rows []partition.Row) *write {
	w.finished, w.applied = make(chan struct{}), make(chan struct{})
	w.entry.writes++
	t.writes = append(t.writes, w)
	if len(t.writes) == 1 {
		t.workers.Go(t.applyWrites)
	}
	t.state.WriteState(t.life, t.id, t.epoch, rows, func(err error) {
		w.err = err
		close(w.finished)
	})
	return w
}

// changeOffsets stores put, then deletes drop.
func (t *tenure) changeOffsets(e *entry, put []Offset, drop []partition.ID) Receipt {
	receipt := Receipt{tenure: t}
	for len(put)+len(drop) > 0 {
		w := &write{entry: e}
		var rows []partition.Row
		for size := 0; size < splitBytes && len(put)+len(drop) > 0; {
			var row partition.Row
			if len(put) > 0 {
				row = partition.Row{Key: offsetKey(e.key, put[0].Partition), Value: encodeOffset(put[0])}
				w.put, put = append(w.put, put[0]), put[1:]
			} else {
				row = partition.Row{Key: offsetKey(e.key, drop[0])}
				w.drop, drop = append(w.drop, drop[0]), drop[1:]
			}
			rows = append(rows, row)
			size += len(row.Key) + len(row.Value)
		}
		receipt.write = t.submit(w, rows)
	}
	return receipt
}

// applyWrites runs for as long as any write is in flight.
func (t *tenure) applyWrites() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.writes) > 0 {
		w := t.writes[0]
		t.mu.Unlock()
		_, err := await(t.ctx, t, w.finished)
		if err == nil && w.err != nil {
			if !t.ended() && !errors.Is(translate(w.err), ErrNotCoordinator) {
				t.logger.Error("cannot store a consumer group", "group", w.entry.key, "error", w.err)
			}
			t.end()
		}
		t.mu.Lock()
		if t.ended() {
			return
		}
		t.writes[0] = nil
		t.writes = t.writes[1:]
		t.apply(w)
	}
}

func (t *tenure) apply(w *write) {
	e := w.entry
	e.writes--
	for _, o := range w.put {
		e.putOffset(o)
	}
	for _, id := range w.drop {
		e.dropOffset(id)
	}
	t.metrics.commits.Add(float64(len(w.put)))
	t.deliver(e, w.answers)
	if e.saving == w {
		e.saving = nil
		t.schedule(e)
	}
	t.account(e)
	close(w.applied)
}

// awaitAbandonedWrites waits for the outcome of the writes that were in flight
// when the tenure ended.
func (t *tenure) awaitAbandonedWrites(ctx context.Context) error {
	t.mu.Lock()
	abandoned := t.writes
	t.mu.Unlock()
	for _, w := range abandoned {
		select {
		case <-w.finished:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
