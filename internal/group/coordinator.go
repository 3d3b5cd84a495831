package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// DefaultMaxBytes is the default for Config.MaxBytes.
const DefaultMaxBytes = 256 << 20

// Config is what a Coordinator needs. State and Catalog are required.
type Config struct {
	State   partition.State
	Catalog *catalog.Catalog
	// MaxBytes bounds the memory of all the groups on this node. Past it, the
	// groups that exist carry on, and whatever would add to them is refused.
	MaxBytes int64
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
}

// Coordinator serves the groups whose partitions this node owns. It is safe for
// concurrent use. Its calls only borrow their arguments.
type Coordinator struct {
	state    partition.State
	catalog  *catalog.Catalog
	maxBytes int64
	logger   *slog.Logger
	metrics  *metrics

	slots     []slot // by partition index
	usedBytes atomic.Int64

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// slot is this node's hold on one partition of catalog.Groups.
type slot struct {
	// loading is a lock that a context can give up on. It is taken before a
	// tenure's mu, and held to replace latest.
	loading chan struct{}
	// latest may have ended.
	latest atomic.Pointer[tenure]
}

// New starts a coordinator. Close it before closing config.State.
func New(config Config) *Coordinator {
	c := &Coordinator{
		state:    config.State,
		catalog:  config.Catalog,
		maxBytes: cmp.Or(config.MaxBytes, DefaultMaxBytes),
		logger:   cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		slots:    make([]slot, catalog.Groups.Partitions),
	}
	for i := range c.slots {
		c.slots[i].loading = make(chan struct{}, 1)
	}
	c.metrics = newMetrics(config.Metrics, &c.usedBytes)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.workers.Go(c.follow)
	c.workers.Go(c.sweep)
	return c
}

// Close fails waiting calls with ErrNotCoordinator. Members stay in their groups,
// for the next coordinator to find.
func (c *Coordinator) Close() {
	c.cancel()
	for i := range c.slots {
		s := &c.slots[i]
		s.loading <- struct{}{}
		s.latest.Load().end()
		<-s.loading
	}
	c.workers.Wait()
}

// lock returns, locked, the tenure that holds a group.
func (c *Coordinator) lock(ctx context.Context, key Key) (*tenure, error) {
	if err := key.Check(); err != nil {
		return nil, err
	}
	return c.lockPartition(ctx, key.Partition())
}

func (c *Coordinator) lockPartition(ctx context.Context, id partition.ID) (*tenure, error) {
	t, err := c.tenure(ctx, id)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	if t.ended() {
		t.mu.Unlock()
		return nil, ErrNotCoordinator
	}
	return t, nil
}

// tenure returns the cache for a partition's current epoch, loading it if need be.
func (c *Coordinator) tenure(ctx context.Context, id partition.ID) (*tenure, error) {
	if _, placed := c.catalog.Locate(id); !placed || c.ctx.Err() != nil {
		return nil, ErrNotCoordinator
	}
	s := &c.slots[id.Index]
	t := s.latest.Load()
	epoch, err := c.state.Epoch(ctx, id)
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
		return nil, translate(ctx.Err())
	}
	if t = s.latest.Load(); t.serves(epoch) {
		return t, nil
	}
	t.end()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	if t != nil && t.epoch >= epoch {
		// In the same epoch, a write could still land after the scan.
		if err := t.awaitAbandonedWrites(ctx); err != nil {
			return nil, translate(err)
		}
	}
	if t, err = c.load(ctx, id); err != nil {
		return nil, translate(err)
	}
	s.latest.Store(t)
	return t, nil
}

// translate turns a failure of the partition service into one of ours.
func translate(err error) error {
	if errors.Is(err, partition.ErrNotOwner) || errors.Is(err, partition.ErrOutcomeUnknown) {
		return ErrNotCoordinator
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// followInterval is how soon the coordinator notices, without being called, that
// a partition has come or gone.
const followInterval = 500 * time.Millisecond

// follow loads the partitions that arrive, so that their members' sessions run,
// and ends the tenures of those that leave, so that waiting members move on.
func (c *Coordinator) follow() {
	reported := make([]bool, len(c.slots))
	c.every(followInterval, func(index int32) {
		// One shard that is slow to open must not hold up the others for long.
		ctx, cancel := context.WithTimeout(c.ctx, 10*time.Second)
		defer cancel()
		_, err := c.tenure(ctx, catalog.Groups.Partition(index))
		broken := errors.Is(err, ErrUnavailable) && ctx.Err() == nil
		if broken && !reported[index] {
			c.logger.Error("cannot load consumer groups", "partition", index, "error", err)
		}
		reported[index] = broken
	})
}

// every visits each partition at an interval, until Close.
func (c *Coordinator) every(interval time.Duration, visit func(index int32)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
			for index := range catalog.Groups.Partitions {
				visit(index)
			}
		}
	}
}

// afford fails if that many more bytes would take the groups past a limit.
func (c *Coordinator) afford(growthBytes int, limitBytes int64) error {
	if growthBytes > 0 && c.usedBytes.Load()+int64(growthBytes) > limitBytes {
		c.metrics.refused.Inc()
		return ErrFull
	}
	return nil
}
