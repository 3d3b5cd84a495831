package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

const (
	// linger is how long changes that nobody waits for may wait for company.
	linger = 5 * time.Millisecond
	// maxWriteBytes is well within what a shard takes at once.
	maxWriteBytes = 16 << 20
)

// writer keeps one write in flight, which carries every change made before it began.
type writer struct {
	running bool
	// current is in flight, and next will take what has changed since. Either may be nil.
	current, next *write
	hurry         chan struct{}
}

// write is durable if done closes without err.
type write struct {
	done chan struct{}
	err  error
}

func newWrite() *write { return &write{done: make(chan struct{})} }

func (w *write) finish(err error) {
	if err != nil {
		w.err = fmt.Errorf("%w: %w", partition.ErrOutcomeUnknown, err)
	}
	close(w.done)
}

// wait is called unlocked, and accepts a nil write.
func (w *write) wait(ctx context.Context) error {
	if w == nil {
		return nil
	}
	if err := await(ctx, w.done); err != nil {
		return fmt.Errorf("%w: gave up waiting for the disk: %w", ErrUnavailable, err)
	}
	return w.err
}

// commit returns the write that makes all changes so far durable, or nil if they are.
func (s *station) commit() *write {
	w := &s.writer
	if s.life.Err() == nil && !s.core.Changed() {
		return w.current
	}
	if !s.startWriter() {
		failed := newWrite()
		failed.finish(context.Cause(s.life))
		return failed
	}
	if w.next == nil {
		w.next = newWrite()
		signal(w.hurry)
	}
	return w.next
}

// flush waits for commit.
func (s *station) flush(ctx context.Context) error {
	w := s.commit()
	if w == nil {
		return nil
	}
	return s.unlocked(func() error { return w.wait(ctx) })
}

func (s *station) startWriter() (running bool) {
	s.writer.running = s.writer.running || s.spawn(s.writeChanges)
	return s.writer.running
}

func (s *station) writeChanges() {
	w := &s.writer
	defer func() {
		if w.running = false; w.next != nil {
			w.next.finish(context.Cause(s.life))
			w.next = nil
		}
	}()
	for s.life.Err() == nil && (w.next != nil || s.core.Changed()) {
		if w.next == nil {
			_ = s.unlocked(s.linger) // a write after the end does no harm
		}
		select {
		case <-w.hurry:
		default:
		}
		if w.current, w.next = w.next, nil; w.current == nil {
			w.current = newWrite()
		}
		rows, current := s.core.Changes(), w.current
		if err := s.unlocked(func() error {
			err := s.store(rows)
			current.finish(err)
			return err
		}); err != nil {
			s.fail(err)
		} else {
			s.core.Stored()
		}
		w.current = nil
	}
}

func (s *station) linger() error {
	timer := time.NewTimer(linger)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-s.writer.hurry:
	}
	return nil
}

// store is called unlocked.
func (s *station) store(rows []partition.Row) error {
	for len(rows) > 0 {
		n := 0
		for size := 0; n < len(rows) && size < maxWriteBytes; n++ {
			size += len(rows[n].Key) + len(rows[n].Value) + 10
		}
		if err := s.e.written(func(done func(error)) { s.e.config.Router.WriteState(s.life, s.id, s.epoch, rows[:n], done) }); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// written waits for a write even if its station ends, since the next must not load
// while one could still land.
func (e *Engine) written(start func(done func(error))) error {
	result := make(chan error, 1)
	start(func(err error) { result <- err })
	select {
	case err := <-result:
		return err
	case <-e.life.Done():
		return errClosed
	}
}
