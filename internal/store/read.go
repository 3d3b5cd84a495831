package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
)

const (
	// maxHandles bounds the files kept open for reading.
	maxHandles = 128
	// directBytes is the size from which a read that can wait bypasses the page cache.
	// Smaller ones share pages with their neighbours, and are often repeated.
	directBytes = 32 << 10
	// stageBytes is the most that an unaligned read fetches at a time.
	stageBytes = 256 << 10
	// cachedTime is less than any disk takes, so a quicker read came from the page cache.
	cachedTime = 20 * time.Microsecond
)

// readers has a slot for each read in progress, by Class. A class that reads
// directly has a stage in each, cut from huge pages: the disk fills those about four
// times as fast as ordinary memory, which more than pays for the copy.
type readers struct {
	slots  [classes]chan []byte
	stages *memory.Buffer
}

func newReaders() readers {
	counts := [classes]int{Foreground: 16, CatchUp: 14, Background: 2}
	r := readers{stages: memory.Get((counts[CatchUp] + counts[Background]) * stageBytes)}
	rest := r.stages.Bytes
	for class, count := range counts {
		r.slots[class] = make(chan []byte, count)
		for range count {
			var stage []byte
			if Class(class) != Foreground {
				stage, rest = rest[:stageBytes], rest[stageBytes:]
			}
			r.slots[class] <- stage
		}
	}
	return r
}

// Read implements Service.
func (s *Store) Read(ctx context.Context, into []byte, at frame.Address, class Class) (n int, err error) {
	var stage []byte
	select {
	case stage = <-s.readers.slots[class]:
		defer func() { s.readers.slots[class] <- stage }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	mode := disk.Cached
	if class != Foreground && len(into) >= directBytes {
		mode = disk.Direct
	}
	h, err := s.handles.take(s, handleKey{at.Ledger, mode})
	if err != nil {
		return 0, err
	}
	defer s.handles.put(h)
	switch {
	case class == Foreground:
		n, err = h.file.ReadAt(into, at.Position)
	case mode == disk.Cached:
		s.gate.admit(class, len(into), 1)
		began := time.Now()
		if n, err = h.file.ReadAt(into, at.Position); time.Since(began) < cachedTime {
			s.gate.refund(class)
		}
	case memory.Aligned(into) && at.Position%memory.Alignment == 0:
		n, err = s.gate.yielding(h.file, class).ReadAt(into, at.Position)
	default:
		n, err = readStaged(s.gate.yielding(h.file, class), into, at.Position, stage)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// readStaged reads any range of a direct file, by way of an aligned stage.
func readStaged(f yieldingFile, into []byte, position int64, stage []byte) (done int, err error) {
	for done < len(into) && err == nil {
		from := position + int64(done)
		skip := int(from % memory.Alignment)
		var n int
		n, err = f.ReadAt(stage[:min(len(stage), memory.AlignUp(skip+len(into)-done))], from-int64(skip))
		done += copy(into[done:], stage[min(skip, n):n])
	}
	return done, err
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
