package shard

import (
	"sort"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/partition"
)

// Tail keeps a node's latest commits in the buffers that they were written
// from, so that consumers who keep up cost neither a read nor a copy. Only
// writes fill it. A buffer counts against the pool until its last reader lets
// go, so slow readers shrink the tail instead of growing the heap.
type Tail struct {
	pool *memory.Pool

	mu      sync.RWMutex
	commits map[catalog.LedgerID][]cached // in order of position
	order   []catalog.LedgerID            // of every commit, oldest first
}

type cached struct {
	frame.Commit
	position int64
}

// NewTail returns an empty tail that lives within pool.
func NewTail(pool *memory.Pool) *Tail {
	return &Tail{pool: pool, commits: map[catalog.LedgerID][]cached{}}
}

func (t *Tail) add(c frame.Commit, at frame.Address) {
	if int64(cap(c.Buffer.Bytes)) > t.pool.Size()/2 && cap(c.Buffer.Bytes) > slabBytes {
		return // one large batch must not empty the tail
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !c.Buffer.Charged() {
		for !t.pool.TryAcquire(int64(cap(c.Buffer.Bytes))) {
			if !t.evict() {
				return
			}
		}
		c.Buffer.Charge(t.pool)
	}
	c.Buffer.Hold()
	t.commits[at.Ledger] = append(t.commits[at.Ledger], cached{c, at.Position})
	t.order = append(t.order, at.Ledger)
}

func (t *Tail) evict() bool {
	if len(t.order) == 0 {
		return false
	}
	id := t.order[0]
	commits := t.commits[id]
	commits[0].Buffer.Release()
	commits[0] = cached{}
	if t.order, t.commits[id] = t.order[1:], commits[1:]; len(commits) == 1 {
		delete(t.commits, id)
	}
	return true
}

// read adds to into the leading spans that the tail has, and returns how many.
func (t *Tail) read(spans []span, into *partition.Batches) int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for n, sp := range spans {
		entry, buffer := t.find(sp)
		if buffer == nil {
			return n
		}
		into.Add(entry[batchOverhead:], buffer)
	}
	return len(spans)
}

func (t *Tail) has(sp span) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	_, buffer := t.find(sp)
	return buffer != nil
}

// find needs t.mu. It returns a span's entry and the buffer that it lies in, or nil.
func (t *Tail) find(sp span) ([]byte, *memory.Buffer) {
	commits := t.commits[sp.at.Ledger]
	i := sort.Search(len(commits), func(i int) bool { return commits[i].position > sp.at.Position }) - 1
	if i < 0 || sp.at.Position-commits[i].position >= int64(len(commits[i].Bytes)) {
		return nil, nil
	}
	return commits[i].Bytes[sp.at.Position-commits[i].position:][:sp.entryBytes()], commits[i].Buffer
}

// Clear empties the tail.
func (t *Tail) Clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for more := true; more; {
		more = t.evict()
	}
}
