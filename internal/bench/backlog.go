package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	// caughtUpMessages is a backlog that counts as none, as in the OpenMessaging Benchmark.
	caughtUpMessages = 1000
	// drainFactor bounds the draining, in times as long as the building took, so
	// that consumers who cannot catch up do not fill the disk.
	drainFactor  = 5
	backlogCheck = 5 * time.Millisecond
)

// backlog holds the consumers back once.
type backlog struct {
	building atomic.Bool
	built    chan struct{}
	// drainedAt is 0 until then.
	drainedAt atomic.Int64
	result    *Drain
}

func (b *backlog) pass(ctx context.Context) {
	if b.building.Load() {
		select {
		case <-b.built:
		case <-ctx.Done():
		}
	}
}

func (r *run) buildAndDrain(ctx context.Context) {
	b, messages := &r.backlog, r.BacklogBytes/int64(r.MessageBytes)
	var n counts
	until := func(done func(behind int64) bool) bool {
		for ; ctx.Err() == nil; time.Sleep(backlogCheck) {
			if n = r.counts(); done(n.readable - n.received) {
				return true
			}
		}
		return false
	}
	until(func(int64) bool { return r.now() >= r.WarmUp })
	b.building.Store(true)
	until(func(behind int64) bool { return behind >= messages })
	b.building.Store(false)
	close(b.built)

	began, receivedBefore := r.now(), n.received
	limit, left := drainFactor*(began-r.WarmUp)+r.Patience, max(min(caughtUpMessages, messages/2), int64(r.BacklogLeft*float64(messages)))
	if until(func(behind int64) bool {
		if r.now()-began > limit {
			r.fail(fmt.Errorf("after %s, the consumers are still %d messages behind: lower the rate", limit.Round(time.Second), behind))
		}
		return behind <= left
	}) {
		seconds := max(r.now()-began, backlogCheck).Seconds()
		b.result = &Drain{Seconds: seconds, MegabytesPerSecond: float64(n.received-receivedBefore) * float64(r.MessageBytes) / 1e6 / seconds}
		b.drainedAt.Store(int64(r.now()))
	}
}
