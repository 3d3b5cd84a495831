package httpapi

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/queue"
)

// credits knows which of this node's streams holds each delivery, so that settling it
// by any route of this node lets that stream have another.
type credits struct {
	mu      sync.Mutex
	holders map[queue.Receipt]*window
}

// window is one stream's unsettled deliveries. The credits' lock guards held.
type window struct {
	credits *credits
	size    int
	held    map[queue.Receipt]lease
	changed chan struct{}
}

type lease struct {
	length time.Duration
	until  time.Time
}

func (c *credits) open(size int) *window {
	return &window{credits: c, size: size, held: map[queue.Receipt]lease{}, changed: make(chan struct{}, 1)}
}

func (c *credits) settled(v queue.Verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.holders[v.Receipt]
	if w == nil {
		return
	}
	switch v.Outcome {
	case queue.Extend:
		length := w.held[v.Receipt].length
		w.held[v.Receipt] = lease{length, time.Now().Add(cmp.Or(v.Delay, length))}
	case queue.AcceptThrough:
		for r := range w.held {
			if r.Partition == v.Receipt.Partition && r.Offset <= v.Receipt.Offset {
				w.drop(r)
			}
		}
	default:
		w.drop(v.Receipt)
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *window) drop(r queue.Receipt) {
	delete(w.held, r)
	delete(w.credits.holders, r)
}

func (w *window) hold(deliveries []queue.Delivery) {
	w.credits.mu.Lock()
	defer w.credits.mu.Unlock()
	now := time.Now()
	for _, d := range deliveries {
		if d.Lease > 0 {
			w.held[d.Receipt], w.credits.holders[d.Receipt] = lease{d.Lease, now.Add(d.Lease)}, w
		}
	}
}

// room waits up to a time for credit, and returns how much there is.
func (w *window) room(ctx context.Context, most time.Duration) int {
	room, soonest := w.expire(time.Now().Add(most))
	if room > 0 {
		return room
	}
	select {
	case <-w.changed:
	case <-time.After(time.Until(soonest)):
	case <-ctx.Done():
	}
	return 0
}

// expire forgets the leases that have ended. It returns the room, and when the next ends.
func (w *window) expire(latest time.Time) (room int, soonest time.Time) {
	w.credits.mu.Lock()
	defer w.credits.mu.Unlock()
	now, soonest := time.Now(), latest
	for r, l := range w.held {
		if !l.until.After(now) {
			w.drop(r)
		} else if l.until.Before(soonest) {
			soonest = l.until
		}
	}
	return w.size - len(w.held), soonest
}

func (w *window) close() {
	w.credits.mu.Lock()
	defer w.credits.mu.Unlock()
	for r := range w.held {
		w.drop(r)
	}
}
