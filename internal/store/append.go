package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/frame"
)

const (
	// lazySyncDelay is the longest that a sync is put off.
	lazySyncDelay = 100 * time.Millisecond
	// largeGroupBytes is where a sync has little left to gain from more company.
	largeGroupBytes = 3 << 20
	// maxContinuedBytes is how much may go unsynced because more was promised.
	maxContinuedBytes = maxQueuedBytes * 3 / 4
)

// Create implements Service.
func (s *Store) Create(ctx context.Context, header frame.Header, ack func(Ack)) (Appender, error) {
	return s.create(ctx, header, ack)
}

func (s *Store) create(ctx context.Context, header frame.Header, ack func(Ack)) (*appender, error) {
	state := Open
	if header.Lazy() {
		state = Lazy
	}
	r, created, err := s.claim(ctx, header.Ledger)
	if err != nil {
		return nil, err
	}
	defer r.unlock()
	if !created {
		return nil, fmt.Errorf("create ledger %d on disk %s: it exists", r.id, s.id)
	}
	first := header.Encode()
	defer first.Buffer.Release()
	f, err := s.dir.Create(fileName(r.id, state), disk.Direct)
	if err == nil {
		if err = writeSynced(f, first.Bytes, 0); err == nil {
			err = s.dir.Sync()
		}
		if err != nil {
			// The file goes as any other does, once its ledger has been given up.
			err = errors.Join(err, f.Close())
			s.setState(r, state)
		}
	} else {
		s.forget(r.id)
	}
	if err != nil {
		return nil, s.space.react(fmt.Errorf("create ledger %d: %w", r.id, err))
	}

	end := frame.EndOf(first.Bytes, 0)
	a := &appender{
		store: s, replica: r, file: s.gate.writing(f, header), lazy: state == Lazy, ack: ack, written: end, synced: end.Length,
		wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	r.mu.Lock()
	r.state, r.end, r.known, r.appender = state, end, true, a
	r.mu.Unlock()
	s.running.Go(a.run)
	return a, nil
}

// appender writes one replica. Whatever queues up during one write and sync
// goes out in the next: that is the group commit.
type appender struct {
	store   *Store
	replica *replica
	file    disk.File
	lazy    bool
	ack     func(Ack)
	wake    chan struct{}
	done    chan struct{}

	// Owned by run.
	written frame.End
	synced  int64
	pieces  [][]byte

	mu      sync.Mutex
	queue   []frame.Commit
	hurry   bool
	stopped bool
}

func (a *appender) signal() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

func (a *appender) Append(c frame.Commit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.stopped {
		c.Buffer.Hold()
		a.queue = append(a.queue, c)
		a.signal()
	}
}

func (a *appender) Probe(n uint64) {
	a.mu.Lock()
	stopped := a.stopped
	if a.lazy {
		a.hurry = true
		a.signal()
	}
	a.mu.Unlock()
	if !stopped {
		a.ack(Ack{Probe: n, Full: a.store.space.full()})
	}
}

func (a *appender) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	a.signal()
}

func (a *appender) run() {
	defer close(a.done)
	err := a.store.space.react(a.serve())
	a.Close()
	release(a.queue)
	if err != nil {
		a.store.logger.Error("retiring a replica", "ledger", a.replica.id, "error", err)
		// What lies past the last good sync must never be read back and trusted.
		// If this fails too, the torn state that a fence gives it still says so.
		if cutErr := a.file.Truncate(a.synced); cutErr != nil {
			a.store.logger.Error("cannot cut a retired replica", "ledger", a.replica.id, "error", cutErr)
		}
	}
	if closeErr := a.file.Close(); err == nil {
		err = closeErr
	}
	r := a.replica
	r.mu.Lock()
	r.appender, r.retired = nil, err != nil
	r.mu.Unlock()
	if err == nil {
		err = ErrFenced
	}
	a.ack(Ack{Err: fmt.Errorf("ledger %d on disk %s: %w", r.id, a.store.id, err)})
}

// serve returns nil once stopped, with all that it wrote synced.
func (a *appender) serve() error {
	var batch []frame.Commit
	var syncDue <-chan time.Time
	for {
		due := false
		select {
		case <-a.wake:
		case <-syncDue:
			due = true
		}
		a.mu.Lock()
		if a.stopped {
			a.mu.Unlock()
			return a.sync()
		}
		batch = a.take(batch[:0])
		due, a.hurry = due || a.hurry, false
		a.mu.Unlock()

		err := a.write(batch)
		if len(batch) > 0 && !a.lazy {
			due = due || !batch[len(batch)-1].Continued || a.written.Length-a.synced >= maxContinuedBytes
		}
		release(batch)
		if err == nil && due {
			err, syncDue = a.sync(), nil
		}
		if err != nil {
			return err
		}
		if !due && syncDue == nil {
			syncDue = time.After(lazySyncDelay)
		}
		if due || a.lazy {
			a.ack(Ack{Written: a.written.Length, Synced: a.synced, Full: a.store.space.full()})
		}
	}
}

// take needs a.mu. It ends a group where a request ends, and as soon as the group
// is large. Acknowledging several large requests at once makes a client send the
// next as one, and it and the disk then take turns instead of overlapping.
func (a *appender) take(batch []frame.Commit) []frame.Commit {
	n, size := 0, a.written.Length-a.synced
	for i, c := range a.queue {
		if size += int64(len(c.Bytes)); c.Continued {
			continue
		}
		if n = i + 1; size >= largeGroupBytes {
			break
		}
	}
	if n == 0 {
		n = len(a.queue)
	}
	batch = append(batch, a.queue[:n]...)
	if a.queue = slices.Delete(a.queue, 0, n); len(a.queue) > 0 {
		a.signal()
	}
	return batch
}

func (a *appender) write(batch []frame.Commit) error {
	if len(batch) == 0 {
		return nil
	}
	end := a.written
	for _, c := range batch {
		a.pieces = append(a.pieces, c.Bytes)
		end = frame.EndOf(c.Bytes, end.Length)
	}
	err := a.file.WriteAt(a.pieces, a.written.Length)
	clear(a.pieces)
	a.pieces = a.pieces[:0]
	if err != nil {
		return err
	}
	a.store.written.Add(end.Length - a.written.Length)
	a.store.space.free.Add(a.written.Length - end.Length)
	a.written = end
	return nil
}

func (a *appender) sync() error {
	if a.synced == a.written.Length {
		return nil
	}
	if err := a.file.Sync(); err != nil {
		return err
	}
	a.synced = a.written.Length
	a.replica.advance(a.written)
	return nil
}

func release(commits []frame.Commit) {
	for _, c := range commits {
		c.Buffer.Release()
	}
	clear(commits)
}
