package memory

import (
	"container/list"
	"context"
	"slices"
	"sync"
)

type claimantKey struct{}

// WithClaimant returns a context whose claims wait in the line that name gives.
// name is called only when a claim has to wait. Claims with no claimant share
// the line "".
func WithClaimant(ctx context.Context, name func() string) context.Context {
	return context.WithValue(ctx, claimantKey{}, name)
}

func claimantOf(ctx context.Context) string {
	if name, ok := ctx.Value(claimantKey{}).(func() string); ok {
		return name()
	}
	return ""
}

// fairShare is a semaphore with start-time fair queuing. Each claimant has a
// line, and the line that has been given least goes next. Nothing overtakes its
// first claim, so a large claim is not starved by small ones.
type fairShare struct {
	mu      sync.Mutex
	free    int64
	waiting int64
	// clock is the given of the line last served, before it was. A new line
	// starts there, so that being idle earns nothing.
	clock int64
	// lines keeps an empty line while it is ahead of the clock, or a claimant with
	// one claim at a time would always be new.
	lines []*line
}

type line struct {
	claimant string
	given    int64
	claims   list.List
}

type claim struct {
	n       int64
	granted chan struct{}
}

func newFairShare(n int64) *fairShare { return &fairShare{free: n} }

func (f *fairShare) tryAcquire(n int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiting > 0 || f.free < n {
		return false
	}
	f.free -= n
	return true
}

func (f *fairShare) acquire(ctx context.Context, n int64) error {
	claimant, c := claimantOf(ctx), claim{n, make(chan struct{})}
	f.mu.Lock()
	l := f.lineOf(claimant)
	place := l.claims.PushBack(c)
	f.waiting++
	f.grant()
	f.mu.Unlock()

	select {
	case <-c.granted:
		return nil
	case <-ctx.Done():
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-c.granted:
		f.free += n
	default:
		l.claims.Remove(place)
		f.waiting--
	}
	f.grant()
	return ctx.Err()
}

func (f *fairShare) lineOf(claimant string) *line {
	f.lines = slices.DeleteFunc(f.lines, func(l *line) bool { return l.claims.Len() == 0 && (l.given <= f.clock || f.waiting == 0) })
	for _, l := range f.lines {
		if l.claimant == claimant {
			return l
		}
	}
	l := &line{claimant: claimant, given: f.clock}
	f.lines = append(f.lines, l)
	return l
}

func (f *fairShare) release(n int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.free += n
	f.grant()
}

func (f *fairShare) grant() {
	for f.waiting > 0 {
		var next *line
		for _, l := range f.lines {
			if l.claims.Len() > 0 && (next == nil || l.given < next.given) {
				next = l
			}
		}
		c := next.claims.Front().Value.(claim)
		if c.n > f.free {
			return
		}
		next.claims.Remove(next.claims.Front())
		f.free, f.waiting = f.free-c.n, f.waiting-1
		f.clock, next.given = next.given, next.given+c.n
		close(c.granted)
	}
}

func (f *fairShare) waiters() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.waiting
}
