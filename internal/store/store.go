package store

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
)

// State is a replica's state, and its file's suffix.
type State string

// The package comment explains each state.
const (
	Open    State = "open"
	Lazy    State = "lazy"
	Stopped State = "fenced"
	Torn    State = "torn"
	Copied  State = "copied"
	Sealed  State = "sealed"
	partial State = "partial"
	aside   State = "aside"
)

// progression orders the states in which a file counts as a replica.
var progression = []State{Open, Lazy, Stopped, Torn, Copied, Sealed}

func fileName(id catalog.LedgerID, state State) string { return fmt.Sprintf("%012d.%s", id, state) }

func parseName(name string) (catalog.LedgerID, State, bool) {
	digits, suffix, _ := strings.Cut(name, ".")
	id, err := strconv.ParseUint(digits, 10, 64)
	return catalog.LedgerID(id), State(suffix), err == nil && name == fileName(catalog.LedgerID(id), State(suffix))
}

// upkeepInterval is how far the marks and the free space figure may lag.
const upkeepInterval = 500 * time.Millisecond

// Config describes a disk.
type Config struct {
	// Dir is the store's alone, and is closed with it.
	Dir disk.Dir
	// Cluster is the id of the cluster that the disk must belong to.
	Cluster uint64
	// Revision is the metadata store's, read after it was last changed. A disk
	// that has seen a later one refuses to open.
	Revision int64
	Logger   *slog.Logger
}

// Store is a local disk. It is safe for concurrent use.
//
// Lock order: replica.busy, then replica.mu, then Store.mu.
type Store struct {
	dir    disk.Dir
	id     catalog.DiskID
	logger *slog.Logger

	space    space
	marks    *marksFile
	handles  handles
	readers  readers
	gate     gate
	suspects chan catalog.LedgerID
	revision atomic.Int64
	written  atomic.Int64

	stop    chan struct{}
	running sync.WaitGroup

	mu       sync.Mutex
	replicas map[catalog.LedgerID]*replica
	unsealed map[catalog.LedgerID]*replica
	closed   bool
}

// Load opens a disk, formatting it if it is empty.
func Load(config Config) (_ *Store, err error) {
	s := &Store{
		dir:      config.Dir,
		logger:   config.Logger.With("disk", config.Dir.String()),
		readers:  newReaders(),
		suspects: make(chan catalog.LedgerID, 64),
		stop:     make(chan struct{}),
		replicas: map[catalog.LedgerID]*replica{},
		unsealed: map[catalog.LedgerID]*replica{},
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("open disk %s: %w", config.Dir, err), s.release())
		}
	}()
	names, err := s.dir.List()
	if err != nil {
		return nil, err
	}
	if s.id, err = identify(s.dir, names, config.Cluster); err != nil {
		return nil, err
	}
	var saved marks
	if s.marks, saved, err = openMarks(s.dir); err != nil {
		return nil, err
	}
	if saved.revision > config.Revision {
		return nil, fmt.Errorf("it has seen metadata revision %d, but the metadata store is at %d, so that was rolled back or restored; "+
			"put the newer one back, or run `millrace cluster recover`", saved.revision, config.Revision)
	}
	s.revision.Store(config.Revision)
	if err := s.adopt(names, saved); err != nil {
		return nil, err
	}
	// An earlier process may have died between a rename and its sync.
	if err := s.dir.Sync(); err != nil {
		return nil, err
	}
	s.space.start(s.dir, s.logger, slices.Contains(names, ballastName))
	s.running.Go(s.upkeep)
	return s, nil
}

func (s *Store) adopt(names []string, saved marks) error {
	found := map[catalog.LedgerID]State{}
	for _, name := range names {
		id, state, ok := parseName(name)
		if ok && state == partial {
			if err := s.dir.Remove(name); err != nil {
				return err
			}
		}
		if !ok || !slices.Contains(progression, state) {
			continue
		}
		// A file system that does not rename atomically can leave both names.
		if other, twice := found[id]; twice {
			if slices.Index(progression, other) > slices.Index(progression, state) {
				state, other = other, state
			}
			if err := s.dir.Remove(fileName(id, other)); err != nil {
				return err
			}
		}
		found[id] = state
	}
	for id, state := range found {
		r := newReplica(id, state)
		r.mark = saved.ends[id]
		s.track(r, state)
	}
	return nil
}

// track needs s.mu, once the store is shared.
func (s *Store) track(r *replica, state State) {
	s.replicas[r.id] = r
	if state == Sealed {
		delete(s.unsealed, r.id)
	} else {
		s.unsealed[r.id] = r
	}
}

func (s *Store) forget(id catalog.LedgerID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.replicas, id)
	delete(s.unsealed, id)
}

func (s *Store) find(id catalog.LedgerID) (*replica, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	if r := s.replicas[id]; r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("ledger %d on disk %s: %w", id, s.id, ErrNoReplica)
}

func (s *Store) unsealedReplicas() []*replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.unsealed))
}

// ID returns the disk's identity.
func (s *Store) ID() catalog.DiskID { return s.id }

// Ledgers returns, in order, the ledgers that the disk has a file for.
func (s *Store) Ledgers() []catalog.LedgerID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.replicas))
}

// Unsealed returns the ledgers whose files have yet to be sealed.
func (s *Store) Unsealed() []catalog.LedgerID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.unsealed))
}

// State returns a replica's state, or "" if there is none, and whether its
// writer is still attached.
func (s *Store) State(id catalog.LedgerID) (state State, attached bool) {
	r, err := s.find(id)
	if err != nil {
		return "", false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state, r.appender != nil
}

// Observe records that the metadata store has reached revision.
func (s *Store) Observe(revision int64) { s.revision.Store(revision) }

func (s *Store) upkeep() {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
		}
		s.space.measure()
		if err := s.saveMarks(); err != nil {
			s.logger.Warn("cannot record how much of each ledger is synced", "error", err)
		}
	}
}

func (s *Store) saveMarks() error {
	now := marks{revision: s.revision.Load(), ends: endsByLedger{}}
	for _, r := range s.unsealedReplicas() {
		r.mu.Lock()
		if r.mark.Length > 0 {
			now.ends[r.id] = r.mark
		}
		r.mu.Unlock()
	}
	return s.marks.save(now)
}

// Close fences the replicas being written, so that they answer exactly after a
// restart. No other call may be in progress.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	close(s.stop)
	var errs []error
	for _, r := range s.unsealedReplicas() {
		r.mu.Lock()
		known := r.known
		r.mu.Unlock()
		if known {
			errs = append(errs, s.fence(r, false))
		}
	}
	s.running.Wait()
	return errors.Join(errors.Join(errs...), s.saveMarks(), s.release())
}

func (s *Store) release() error {
	s.handles.closeAll()
	var err error
	if s.marks != nil {
		err = s.marks.file.Close()
	}
	return errors.Join(err, s.dir.Close())
}
