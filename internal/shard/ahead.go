package shard

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

const (
	// A read of this much from disk, cut short by its size, is taken for a consumer
	// that is catching up and will ask for as much again.
	minAheadBytes = 256 << 10
	// maxAheadBytes bounds the batches of one guess, and maxGuesses the guesses of a shard.
	maxAheadBytes = 4 << 20
	maxGuesses    = 8
	// aheadTime is how long a guess waits for its reader.
	aheadTime = 500 * time.Millisecond
)

// readAhead has the disk fetch a consumer's next batches while it handles the last.
// A guess is used only by a read that the index has sent to the very same places,
// whose bytes never change, so it cannot be stale.
type readAhead struct {
	mu      sync.Mutex
	guesses []*guess
}

type guess struct {
	id     partition.ID
	offset int64
	// result passes the stretches to the reader, and is closed when there will be none.
	result chan stretches
}

func (a *readAhead) add(g *guess) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.guesses) == maxGuesses || a.index(g.id, g.offset) >= 0 {
		return false
	}
	a.guesses = append(a.guesses, g)
	return true
}

func (a *readAhead) index(id partition.ID, offset int64) int {
	return slices.IndexFunc(a.guesses, func(g *guess) bool { return g.id == id && g.offset == offset })
}

func (a *readAhead) remove(g *guess) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.guesses = slices.DeleteFunc(a.guesses, func(other *guess) bool { return other == g })
}

// take returns intact stretches for some leading spans, if a read from offset was guessed.
func (a *readAhead) take(ctx context.Context, id partition.ID, offset int64, spans []span) (list stretches) {
	a.mu.Lock()
	i := a.index(id, offset)
	if i < 0 {
		a.mu.Unlock()
		return nil
	}
	g := a.guesses[i]
	a.mu.Unlock()
	select {
	case list = <-g.result:
		a.remove(g)
	case <-ctx.Done():
	}
	for i := range list {
		st := &list[i]
		n := min(len(st.run), len(spans))
		if n == 0 || st.err != nil || !slices.Equal(st.run[:n], spans[:n]) {
			list[i:].release()
			return list[:i]
		}
		st.run, spans = st.run[:n], spans[n:]
	}
	return list
}

// spareBytes is what guesses may take: they leave half of the memory for reads free.
func (s *Shard) spareBytes() int64 { return s.config.Reads.Size()/2 - s.config.Reads.Used() }

// guessNext starts reading maxBytes from offset, if that takes nobody's memory.
func (s *Shard) guessNext(id partition.ID, offset int64, maxBytes int) {
	g := &guess{id: id, offset: offset, result: make(chan stretches)}
	if s.spareBytes() < int64(maxBytes) || !s.ahead.add(g) {
		return
	}
	v, err := s.look(id)
	if err != nil {
		s.ahead.remove(g)
		close(g.result)
		return
	}
	go func() {
		defer s.tableUsers.Done() // which is how Close waits for this
		defer close(g.result)
		defer s.ahead.remove(g)
		n, ctx := 0, s.log.Life()
		spans, err := s.collect(v, offset, func(sp span) bool {
			n++
			return n <= maxReadSpans && fits(sp, &maxBytes, false)
		})
		if err != nil || len(spans) == 0 || s.config.Tail.has(spans[0]) {
			return
		}
		// With the gaps between them, the batches may take many times maxBytes.
		list, _ := s.claim(ctx, spans, s.spareBytes(), false) // fails only in waiting
		s.fill(ctx, id, list)
		select {
		case g.result <- list:
			return
		case <-time.After(aheadTime):
		case <-ctx.Done():
		}
		list.release()
	}()
}
