package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
)

// maxHandles bounds the files kept open for reading.
const maxHandles = 128

// Read implements Service.
func (s *Store) Read(ctx context.Context, into []byte, at frame.Address, class Class) (int, error) {
	select {
	case s.reading[class] <- struct{}{}:
		defer func() { <-s.reading[class] }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	mode := disk.Cached
	if class == Background && memory.Aligned(into) && at.Position%memory.Alignment == 0 {
		mode = disk.Direct
	}
	h, err := s.handles.take(s, handleKey{at.Ledger, mode})
	if err != nil {
		return 0, err
	}
	defer s.handles.put(h)
	n, err := h.file.ReadAt(into, at.Position)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// Suspect implements Service. With many waiting, it leaves this one to the scrub.
func (s *Store) Suspect(_ context.Context, id catalog.LedgerID) error {
	select {
	case s.suspects <- id:
	default:
	}
	return nil
}

// Suspects yields the replicas in which readers have found damage.
func (s *Store) Suspects() <-chan catalog.LedgerID { return s.suspects }

func (s *Store) openReplica(id catalog.LedgerID, mode disk.Mode) (disk.File, error) {
	if _, err := s.find(id); err != nil {
		return nil, err
	}
	// The file may be in the middle of a rename, which only goes forward.
	state, _ := s.State(id)
	for _, name := range append([]State{state}, progression...) {
		if f, err := s.dir.Open(fileName(id, name), mode); !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
	}
	return nil, fmt.Errorf("ledger %d on disk %s: its file has gone: %w", id, s.id, ErrNoReplica)
}

type handleKey struct {
	ledger catalog.LedgerID
	mode   disk.Mode
}

type handle struct {
	file  disk.File
	users int // the cache counts as one
}

// handles keeps files open between reads, which keeps the kernel's read-ahead.
type handles struct {
	mu    sync.Mutex
	open  map[handleKey]*handle
	drops uint64
}

func (hs *handles) take(s *Store, key handleKey) (*handle, error) {
	hs.mu.Lock()
	h, drops := hs.open[key], hs.drops
	if h != nil {
		h.users++
	}
	hs.mu.Unlock()
	if h != nil {
		return h, nil
	}
	f, err := s.openReplica(key.ledger, key.mode)
	if err != nil {
		return nil, err
	}
	h = &handle{file: f, users: 1}

	hs.mu.Lock()
	defer hs.mu.Unlock()
	// A file deleted or replaced since we opened it must not be kept.
	if hs.drops != drops || hs.open[key] != nil {
		return h, nil
	}
	for other := range hs.open {
		if len(hs.open) < maxHandles {
			break
		}
		hs.evict(other)
	}
	if hs.open == nil {
		hs.open = map[handleKey]*handle{}
	}
	hs.open[key] = h
	h.users++
	return h, nil
}

func (hs *handles) put(h *handle) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h.leave()
}

func (h *handle) leave() {
	if h.users--; h.users == 0 {
		_ = h.file.Close() // it was only read
	}
}

func (hs *handles) evict(key handleKey) {
	if h := hs.open[key]; h != nil {
		delete(hs.open, key)
		h.leave()
	}
}

func (hs *handles) drop(id catalog.LedgerID) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.drops++
	hs.evict(handleKey{id, disk.Cached})
	hs.evict(handleKey{id, disk.Direct})
}

func (hs *handles) closeAll() {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for key := range hs.open {
		hs.evict(key)
	}
}
