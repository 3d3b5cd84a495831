package group

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/clock"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/tenure"
)

// The defaults of Config.
const (
	DefaultMaxBytes         = 256 << 20
	DefaultOffsetsRetention = 7 * 24 * time.Hour
)

// Config is what a Coordinator needs. State and Catalog are required.
type Config struct {
	State   partition.State
	Catalog *catalog.Catalog
	// MaxBytes bounds the memory of all the groups on this node. Past it, the
	// groups that exist carry on, and whatever would add to them is refused.
	MaxBytes int64
	// OffsetsRetention is how long an offset is kept once nobody reads its topic.
	OffsetsRetention time.Duration
	Logger           *slog.Logger
	Metrics          prometheus.Registerer

	// wall stands in for the wall clock in tests.
	wall func() time.Time
}

// Coordinator serves the groups whose partitions this node owns. It is safe for
// concurrent use. Its calls only borrow their arguments.
type Coordinator struct {
	catalog   *catalog.Catalog
	maxBytes  int64
	retention time.Duration
	logger    *slog.Logger
	metrics   *metrics
	clock     *clock.Clock
	directory *directory
	homes     *tenure.Holder[*home]
	usedBytes atomic.Int64
}

// Receipt is a change that has taken its place in order, and may not yet be durable.
type Receipt = tenure.Receipt

// New starts a coordinator. Close it before closing config.State.
func New(config Config) *Coordinator {
	c := &Coordinator{
		catalog:   config.Catalog,
		maxBytes:  cmp.Or(config.MaxBytes, DefaultMaxBytes),
		retention: cmp.Or(config.OffsetsRetention, DefaultOffsetsRetention),
		logger:    cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
	}
	if config.wall == nil {
		config.wall = time.Now
	}
	c.clock = clock.New(config.wall, c.logger)
	c.metrics = newMetrics(config.Metrics, &c.usedBytes)
	c.directory = newDirectory(c.catalog, &c.usedBytes)
	c.homes = tenure.Hold(tenure.Config[*home]{
		Topic: catalog.Groups, State: config.State, Catalog: c.catalog, Logger: c.logger, New: c.newHome,
	})
	c.homes.Every(min(sweepInterval, max(c.retention/4, minSweepInterval)), (*home).sweep)
	return c
}

// Close fails waiting calls with ErrNotCoordinator. Members stay in their groups,
// for the next coordinator to find.
func (c *Coordinator) Close() {
	c.homes.Close()
	c.directory.close()
}

// lock returns a group's home, locked.
func (c *Coordinator) lock(ctx context.Context, key Key) (*home, error) {
	if err := key.Check(); err != nil {
		return nil, err
	}
	return c.homes.Lock(ctx, key.Partition())
}

// change runs decide with the group's home locked, and waits for what it wrote.
// If it wrote nothing, its outcome rests on the cache and needs proof instead.
func (c *Coordinator) change(ctx context.Context, key Key, decide func(*home) (Receipt, error)) error {
	h, err := c.lock(ctx, key)
	if err != nil {
		return err
	}
	receipt, err := decide(h)
	h.Unlock()
	if receipt == (Receipt{}) {
		return cmp.Or(h.Confirm(ctx), err)
	}
	return receipt.Wait(ctx)
}

// afford fails if that many more bytes would take the groups past a limit.
func (c *Coordinator) afford(growthBytes int, limitBytes int64) error {
	if growthBytes > 0 && c.usedBytes.Load()+int64(growthBytes) > limitBytes {
		c.metrics.refused.Inc()
		return ErrFull
	}
	return nil
}
