// Package tenure is the footing of every coordinator. A coordinator's subjects
// hash to the partitions of a system topic, and each partition's owner serves
// them from a cache of its state rows. The cache is good for one epoch of one
// owner, a tenure, and is given up whole at the first doubt about it, so nothing
// in it ever needs undoing.
//
// A Holder loads the partitions that arrive at this node and ends the tenures of
// those that leave. A Tenure is the lock on one cache, and its way to the disk.
package tenure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/rpc"
)

// The ways in which a call on any coordinator fails.
var (
	// ErrNotCoordinator means that the caller should find the coordinator again.
	ErrNotCoordinator = errors.New("this node is not the coordinator")
	// ErrUnavailable means that the caller should try again shortly.
	ErrUnavailable = errors.New("the coordinator is not available")
	// ErrOutcomeUnknown comes with one of those when a change was under way.
	ErrOutcomeUnknown = errors.New("the change may or may not have been stored")
)

func init() {
	rpc.RegisterError("tenure.not-coordinator", ErrNotCoordinator)
	rpc.RegisterError("tenure.unavailable", ErrUnavailable)
	rpc.RegisterError("tenure.outcome-unknown", ErrOutcomeUnknown)
}

// Translate turns a failure of the partition service, or of a context, into
// ErrNotCoordinator or ErrUnavailable.
func Translate(err error) error {
	if errors.Is(err, partition.ErrNotOwner) || errors.Is(err, partition.ErrOutcomeUnknown) {
		return ErrNotCoordinator
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Cache is what a coordinator keeps of one partition for one tenure.
type Cache interface {
	// Load is given each stored row in order of key, before anyone else can
	// reach the cache. The bytes are only borrowed.
	Load(key, value []byte) error
	// Start is called, with the lock held, once every row is loaded.
	Start()
	// Drop is called once, with the lock held, when the tenure has ended, even
	// if it never started. It stops timers and gives back what was counted.
	Drop()
}

// Config describes a Holder. Only Logger may be left out.
type Config[C Cache] struct {
	Topic   *catalog.Topic
	State   partition.State
	Catalog *catalog.Catalog
	// New returns an empty cache, which should keep the tenure.
	New    func(*Tenure) C
	Logger *slog.Logger
}

// Holder keeps the caches of those of a system topic's partitions that this node
// owns. It is safe for concurrent use.
type Holder[C Cache] struct {
	config Config[C]
	slots  []slot // by partition index

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// slot is this node's hold on one partition.
type slot struct {
	// loading is a lock that a context can give up on. It is taken before a
	// tenure's, and held to replace latest.
	loading chan struct{}
	// latest may have ended.
	latest atomic.Pointer[Tenure]
}

// Hold starts following a topic's partitions. Close the holder before State.
func Hold[C Cache](config Config[C]) *Holder[C] {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	h := &Holder[C]{config: config, slots: make([]slot, config.Topic.Partitions)}
	for i := range h.slots {
		h.slots[i].loading = make(chan struct{}, 1)
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.workers.Go(h.follow)
	return h
}

// Close ends every tenure, which fails waiting calls with ErrNotCoordinator, and
// waits for the goroutines that they started.
func (h *Holder[C]) Close() {
	h.cancel()
	for i := range h.slots {
		s := &h.slots[i]
		s.loading <- struct{}{}
		s.latest.Load().end()
		<-s.loading
	}
	h.workers.Wait()
}

// Lock returns the cache for a partition's current epoch, loading it if need be,
// with its tenure locked. The caller unlocks it.
func (h *Holder[C]) Lock(ctx context.Context, id partition.ID) (cache C, err error) {
	t, err := h.current(ctx, id)
	if err != nil {
		return cache, err
	}
	t.Lock()
	if t.Ended() {
		t.Unlock()
		return cache, ErrNotCoordinator
	}
	return t.cache.(C), nil
}

// Every visits each loaded cache at an interval, without its lock, until Close.
func (h *Holder[C]) Every(interval time.Duration, visit func(C)) {
	h.workers.Go(func() {
		h.every(interval, func(index int32) {
			if t := h.slots[index].latest.Load(); t != nil && !t.Ended() {
				visit(t.cache.(C))
			}
		})
	})
}

func (h *Holder[C]) current(ctx context.Context, id partition.ID) (*Tenure, error) {
	if id.Topic != h.config.Topic.ID || id.Index < 0 || int(id.Index) >= len(h.slots) {
		return nil, fmt.Errorf("%s has no partition %s", h.config.Topic.Name, id)
	}
	if _, placed := h.config.Catalog.Locate(id); !placed || h.ctx.Err() != nil {
		return nil, ErrNotCoordinator
	}
	s := &h.slots[id.Index]
	t := s.latest.Load()
	epoch, err := h.config.State.Epoch(ctx, id)
	if err != nil {
		return nil, t.failed(err)
	}
	if t.serves(epoch) {
		return t, nil
	}

	select {
	case s.loading <- struct{}{}:
		defer func() { <-s.loading }()
	case <-ctx.Done():
		return nil, Translate(ctx.Err())
	}
	if t = s.latest.Load(); t.serves(epoch) {
		return t, nil
	}
	t.end()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.ctx, cancel)()
	if t != nil && t.epoch >= epoch {
		// In the same epoch, a write could still land after the scan.
		if err := t.awaitAbandonedWrites(ctx); err != nil {
			return nil, Translate(err)
		}
	}
	if t, err = h.load(ctx, id); err != nil {
		return nil, Translate(err)
	}
	s.latest.Store(t)
	return t, nil
}

func (h *Holder[C]) load(ctx context.Context, id partition.ID) (_ *Tenure, err error) {
	t := &Tenure{
		lock: make(chan struct{}, 1), id: id, state: h.config.State,
		logger: h.config.Logger.With("topic", h.config.Topic.Name), workers: &h.workers,
	}
	t.life, t.kill = context.WithCancel(h.ctx)
	t.cache = h.config.New(t)
	if t.epoch, err = t.state.ScanState(ctx, id, nil, t.cache.Load); err != nil {
		t.end()
		return nil, fmt.Errorf("load partition %d of %s: %w", id.Index, h.config.Topic.Name, err)
	}
	t.Lock()
	defer t.Unlock()
	t.cache.Start()
	return t, nil
}

// followInterval is how soon a holder notices, without being called, that a
// partition has come or gone.
const followInterval = 500 * time.Millisecond

// follow loads the partitions that arrive, so that their timers run, and ends the
// tenures of those that leave, so that waiting callers move on.
func (h *Holder[C]) follow() {
	reported := make([]bool, len(h.slots))
	h.every(followInterval, func(index int32) {
		// One shard that is slow to open must not hold up the others for long.
		ctx, cancel := context.WithTimeout(h.ctx, 10*time.Second)
		defer cancel()
		_, err := h.current(ctx, h.config.Topic.Partition(index))
		broken := errors.Is(err, ErrUnavailable) && ctx.Err() == nil
		if broken && !reported[index] {
			h.config.Logger.Error("cannot load a coordinator's state", "topic", h.config.Topic.Name, "partition", index, "error", err)
		}
		reported[index] = broken
	})
}

func (h *Holder[C]) every(interval time.Duration, visit func(index int32)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-h.ctx.Done():
			return
		case <-ticker.C:
			for index := range h.config.Topic.Partitions {
				visit(index)
			}
		}
	}
}
