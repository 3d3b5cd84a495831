package route

import (
	"context"
	"errors"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/member"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/shard"
)

const (
	minReopenDelay = 25 * time.Millisecond
	maxReopenDelay = time.Second
	// releaseTimeout bounds a tidy end. After it the next owner recovers instead.
	releaseTimeout = 10 * time.Second
	// releasedTime is how long a released shard waits for its record to change,
	// before concluding that whoever asked has gone, and opening again.
	releasedTime = 2 * time.Second
	// loadInterval is the time between samples of a shard's load.
	loadInterval = time.Second
)

// host keeps one shard open for as long as it is assigned to this node. The
// router's mutex guards all but its first two fields.
type host struct {
	id       catalog.ShardID
	releases chan release

	shard          *shard.Shard
	epoch          int32
	problem        error
	failingSince   time.Time
	bytesPerSecond int64
	// sureUntil is zero unless the shard is in memory. Only await renews it.
	sureUntil time.Time
}

type release struct {
	whole  bool
	result chan error
}

// follow starts a host for each shard that comes to be assigned here.
func (r *Router) follow(ctx context.Context) {
	for {
		changed := r.catalog.Changed()
		for _, s := range r.catalog.Shards.All() {
			r.mu.Lock()
			if id := s.Value.ID; s.Value.Owner == r.Self() && r.hosts[id] == nil && !r.leaving.Load() {
				h := &host{id: id, releases: make(chan release)}
				r.hosts[id] = h
				r.running.Go(func() { r.host(ctx, h) })
			}
			r.mu.Unlock()
		}
		select {
		case <-changed:
		case <-r.topicDeleted:
			r.watchers.TellAll(func(id partition.ID) bool { return r.catalog.TopicByID(id.Topic) == nil })
		case <-ctx.Done():
			return
		}
	}
}

func (r *Router) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

// assigned reports whether the host has work, and retires it if not. Doing both
// under the lock means that follow misses no assignment.
func (r *Router) assigned(ctx context.Context, h *host) (assigned bool) {
	r.update(func() {
		if assigned = ctx.Err() == nil && !r.leaving.Load() && r.catalog.Shards.Get(h.id).Value.Owner == r.Self(); !assigned {
			delete(r.hosts, h.id)
		}
	})
	return assigned
}

func (r *Router) host(ctx context.Context, h *host) {
	logger := r.config.Shards.Logger.With("shard", h.id)
	for delay := minReopenDelay; r.assigned(ctx, h); {
		began := time.Now()
		s, err := r.open(ctx, h.id)
		if err == nil {
			logger.Debug("opened a shard", "took", time.Since(began))
			r.serve(ctx, h, s)
			delay = minReopenDelay
			continue
		}
		if ctx.Err() != nil {
			continue
		}
		r.update(func() {
			if h.problem == nil {
				h.failingSince = time.Now()
			}
			if delay == maxReopenDelay && h.problem.Error() != err.Error() || delay == 8*minReopenDelay {
				logger.Error("cannot open a shard; trying again", "error", err)
			}
			h.problem = err
		})
		select {
		case <-time.After(delay):
			delay = min(2*delay, maxReopenDelay)
		case <-ctx.Done():
		}
	}
}

// serve returns once the shard has been closed.
func (r *Router) serve(ctx context.Context, h *host, s tenure) {
	record, _ := s.Record()
	r.update(func() { h.shard, h.epoch, h.problem, h.sureUntil = s.Shard, record.Epoch, nil, s.sureUntil })
	request := r.await(ctx, h, s)
	var err error
	if request.result != nil {
		releasing, cancel := context.WithTimeout(ctx, releaseTimeout)
		err = s.Release(releasing, request.whole)
		cancel()
	} else if why := s.Err(); why != nil {
		r.config.Shards.Logger.Warn("a shard has stopped serving here", "shard", h.id, "reason", why)
	}
	r.update(func() { h.shard, h.bytesPerSecond = nil, 0 })
	s.close()
	r.watchers.TellAll(func(id partition.ID) bool { return record.Range.Contains(id.Point()) })
	if request.result == nil {
		return
	}
	request.result <- err
	for timeout := time.After(releasedTime); err == nil; {
		changed := r.catalog.Changed()
		if r.catalog.Shards.Get(h.id).Revision != s.revision {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}

// await returns when the shard must end, with the request to release it if that
// is why.
func (r *Router) await(ctx context.Context, h *host, s tenure) release {
	ticker := time.NewTicker(loadInterval)
	defer ticker.Stop()
	var watch <-chan time.Time
	if !s.sureUntil.IsZero() {
		watch = time.Tick(member.Interval)
	}
	var before int64
	for {
		select {
		case request := <-h.releases:
			return request
		case <-s.Done():
			return release{}
		case <-ctx.Done():
			return release{}
		case <-watch:
			if !r.reassure(ctx, h, s.revision) {
				r.config.Shards.Logger.Warn("a shard in memory has been taken over, and its messages are lost", "shard", h.id)
				return release{}
			}
		case <-ticker.C:
			logged, _ := s.Load()
			r.mu.Lock()
			h.bytesPerSecond += (logged - before - h.bytesPerSecond) / 8 // averages over about eight seconds
			r.mu.Unlock()
			before = logged
		}
	}
}

// release ends a shard that is serving here, and leaves it closed for a moment so
// that the caller can change its record.
func (r *Router) release(ctx context.Context, id catalog.ShardID, whole bool) error {
	r.mu.RLock()
	h := r.hosts[id]
	serving := h != nil && h.shard != nil
	r.mu.RUnlock()
	if !serving {
		return errors.New("the shard is not serving here")
	}
	request := release{whole: whole, result: make(chan error, 1)}
	select {
	case h.releases <- request:
	case <-time.After(openPatience):
		return errors.New("the shard stopped serving here")
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-request.result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Reports describes the shards that are assigned to this node.
func (r *Router) Reports() map[catalog.ShardID]member.ShardReport {
	reports := map[catalog.ShardID]member.ShardReport{}
	shards := r.catalog.Shards.All()
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, s := range shards {
		if s.Value.Owner != r.Self() {
			continue
		}
		var report member.ShardReport
		if h := r.hosts[s.Value.ID]; h != nil && h.shard != nil {
			report = member.ShardReport{Serving: true, BytesPerSecond: h.bytesPerSecond}
			_, report.StateBytes = h.shard.Load()
			report.Full = s.Value.Class.Durability == catalog.Memory && r.config.Volatile.Full()
		} else if h != nil && h.problem != nil {
			report.Problem = h.problem.Error()
		}
		reports[s.Value.ID] = report
	}
	return reports
}
