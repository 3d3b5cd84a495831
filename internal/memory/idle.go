package memory

import (
	"runtime"
	"slices"
	"sync"
)

// Idle buffers wait by size class. Up to a huge page they are in pools, which give
// a processor back what it last used. Larger ones are on shelves, because a pool
// keeps one for each processor where makeRoom cannot reach it.
var (
	pools   [4 * 64]sync.Pool
	shelves [4 * 64]shelf
)

// takeIdle returns an idle buffer of that size class, or nil.
func takeIdle(class, capacity int) *Buffer {
	if capacity > HugeBytes {
		return shelves[class].take()
	}
	b, _ := pools[class].Get().(*Buffer)
	return b
}

func putIdle(b *Buffer) {
	class, capacity := sizeClass(cap(b.Bytes))
	if capacity > HugeBytes {
		shelves[class].put(b)
		return
	}
	pools[class].Put(b)
}

// makeRoom frees idle buffers until n more bytes fit in half the budget, since
// the other half may be in the heap. Otherwise each size class could keep as much
// as the budget allows to all of them: idle buffers go only at a collection, and
// these bring none on.
func makeRoom(n int) {
	for size := maxRecycledBytes; size >= HugeBytes; size /= 2 {
		for MappedBytes()+int64(n) > Adopted().Size()/2 {
			b := takeIdle(sizeClass(size))
			if b == nil {
				break
			}
			b.free()
		}
	}
}

// shelf is a stack of idle buffers. Like a pool, it lets go of those that lie
// unused from one collection to the next.
type shelf struct {
	mu   sync.Mutex
	idle []*Buffer
	// unused is how many at the bottom have lain there since the last collection.
	unused int
}

func (s *shelf) put(b *Buffer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, b)
}

func (s *shelf) take() *Buffer {
	s.mu.Lock()
	defer s.mu.Unlock()
	top := len(s.idle) - 1
	if top < 0 {
		return nil
	}
	b := s.idle[top]
	s.idle[top] = nil
	s.idle, s.unused = s.idle[:top], min(s.unused, top)
	return b
}

func (s *shelf) sweep() {
	s.mu.Lock()
	unused := slices.Clone(s.idle[:s.unused])
	s.idle = slices.Delete(s.idle, 0, s.unused)
	s.unused = len(s.idle)
	s.mu.Unlock()
	for _, b := range unused {
		b.free()
	}
}

func init() { sweepAfterCollection() }

// sweepAfterCollection drops an object, whose cleanup tells that a collection has
// run. It holds a pointer, so that it shares its allocation with no other.
func sweepAfterCollection() {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		for i := range shelves {
			shelves[i].sweep()
		}
		sweepAfterCollection()
	}, struct{}{})
}
