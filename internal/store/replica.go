package store

import (
	"context"
	"fmt"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
)

type replica struct {
	id catalog.LedgerID
	// busy is held for the whole of any operation that changes the file, but
	// for appends, which such an operation stops first.
	busy chan struct{}

	mu       sync.Mutex
	state    State // empty while there is no file
	appender *appender
	known    bool      // whether end is; it is not after a restart
	end      frame.End // how much is synced and intact
	mark     frame.End // the most that was ever synced
	retired  bool
	torn     bool // found to be so, whether or not its state says it yet
}

func newReplica(id catalog.LedgerID, state State) *replica {
	return &replica{id: id, state: state, busy: make(chan struct{}, 1)}
}

func (r *replica) unlock() { <-r.busy }

func (r *replica) advance(end frame.End) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end, r.known = end, true
	if end.Length > r.mark.Length {
		r.mark = end
	}
}

// detach returns once the writer's last write is over.
func (r *replica) detach() {
	r.mu.Lock()
	a := r.appender
	r.mu.Unlock()
	if a != nil {
		a.Close()
		<-a.done
	}
}

// lock returns an existing replica, busy.
func (s *Store) lock(ctx context.Context, id catalog.LedgerID) (*replica, error) {
	for {
		r, err := s.find(id)
		if err != nil {
			return nil, err
		}
		select {
		case r.busy <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if now, _ := s.find(id); now == r {
			return r, nil
		}
		r.unlock()
	}
}

// claim is lock, but makes a replica without a file if there is none. The
// caller must then give it one, or forget it.
func (s *Store) claim(ctx context.Context, id catalog.LedgerID) (r *replica, created bool, err error) {
	s.mu.Lock()
	if !s.closed && s.replicas[id] == nil {
		r = newReplica(id, "")
		r.busy <- struct{}{}
		s.track(r, "")
	}
	s.mu.Unlock()
	if r != nil {
		return r, true, nil
	}
	r, err = s.lock(ctx, id)
	return r, false, err
}

// become durably changes a busy replica's state.
func (s *Store) become(r *replica, state State) error {
	if r.state != state {
		if err := s.dir.Rename(fileName(r.id, r.state), fileName(r.id, state)); err != nil {
			return fmt.Errorf("mark ledger %d %s: %w", r.id, state, err)
		}
		s.setState(r, state)
	}
	// Sync even if the name is unchanged: the last attempt's sync may have failed.
	return s.dir.Sync()
}

func (s *Store) setState(r *replica, state State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = state
	s.mu.Lock()
	defer s.mu.Unlock()
	s.track(r, state)
}
