// Package controller makes the cluster's decisions: who takes over from a dead
// node, how shards are spread, which ledgers are deleted and where missing
// replicas go.
//
// Every node runs one, and the one named in the catalog acts. Each of its
// transactions is conditional on that record, so a controller that has been
// replaced changes nothing. It keeps no state that matters, and moves no data:
// it edits records, and owners and disks follow them.
package controller

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/member"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/route"
)

// RepairPatience is how long, by default, a node may be down before its
// replicas are replaced. A reboot takes less.
const RepairPatience = 10 * time.Minute

const (
	failoverInterval = 50 * time.Millisecond
	// standbyDelay separates the bids of successive nodes to be controller.
	standbyDelay = 300 * time.Millisecond
)

// Tuning holds the times and thresholds that tests shrink. A zero is the default.
type Tuning struct {
	RepairPatience time.Duration
	// LoadPatience is how long a load must last before it moves, splits or
	// merges a shard: by default a minute.
	LoadPatience time.Duration
	// HotBytesPerSecond is the load on a node below which it is left alone,
	// however uneven: by default 32 MiB.
	HotBytesPerSecond int64
	// MaxStateBytes is the size of state table at which a shard is split: by
	// default 1 GiB.
	MaxStateBytes int64
}

// Config describes a Controller.
type Config struct {
	Catalog *catalog.Catalog
	Members *member.Monitor
	Ledgers *ledger.Client
	Router  *route.Router
	Logger  *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
	Tuning  Tuning
}

// Controller is a node's candidate for the role.
type Controller struct {
	Config
	actions *prometheus.CounterVec
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start runs a controller until Close.
func Start(config Config) *Controller {
	t := &config.Tuning
	t.RepairPatience = cmp.Or(t.RepairPatience, RepairPatience)
	t.LoadPatience = cmp.Or(t.LoadPatience, time.Minute)
	t.HotBytesPerSecond = cmp.Or(t.HotBytesPerSecond, 32<<20)
	t.MaxStateBytes = cmp.Or(t.MaxStateBytes, 1<<30)
	ctx, stop := context.WithCancel(context.Background())
	c := &Controller{Config: config, stop: stop}
	c.actions = promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
		Namespace: "millrace", Name: "controller_actions_total", Help: "Decisions that this node has made as controller.",
	}, []string{"action"})

	// Each duty has its own goroutine, so that a slow one never delays a failover.
	c.running.Go(func() { c.standBy(ctx) })
	c.running.Go(func() { c.duty(ctx, "failover", failoverInterval, (&failover{Controller: c}).pass) })
	c.running.Go(func() { c.duty(ctx, "balance", balanceInterval, (&balancer{Controller: c}).pass) })
	c.running.Go(func() { c.duty(ctx, "ledgers", ledgersInterval, (&ledgerDuty{Controller: c}).pass) })
	return c
}

// Close stops the controller. The other nodes replace it.
func (c *Controller) Close() {
	c.stop()
	c.running.Wait()
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}

// duty runs pass regularly while this node is the controller. term is the
// condition that it still is.
func (c *Controller) duty(ctx context.Context, name string, interval time.Duration, pass func(ctx context.Context, term meta.Condition) error) {
	var warned time.Time
	every(ctx, interval, func() {
		elected := c.Catalog.Controller.Get(catalog.Only)
		if elected.Value.Node != c.Members.Self || !c.Members.Available(c.Members.Self) {
			return
		}
		err := pass(ctx, c.Catalog.Controller.Is(catalog.Only, elected.Revision))
		if err != nil && ctx.Err() == nil && !errors.Is(err, meta.ErrConflict) && time.Since(warned) > 10*time.Second {
			warned = time.Now()
			c.Logger.Warn("the controller will try again", "duty", name, "error", err)
		}
	})
}

// standBy claims the role once its holder is dead or leaving. That needs no
// lease, so it takes no longer than noticing does.
func (c *Controller) standBy(ctx context.Context) {
	var vacantSince time.Time
	every(ctx, failoverInterval, func() {
		self, elected := c.Members.Self, c.Catalog.Controller.Get(catalog.Only)
		holder := elected.Value.Node
		if holder == self || !c.Members.Available(self) || (!c.Members.Dead(holder) && !c.Members.Report(holder).Leaving) {
			vacantSince = time.Time{}
			return
		}
		if vacantSince.IsZero() {
			vacantSince = time.Now()
		}
		var ahead time.Duration
		for _, n := range c.Catalog.Nodes.All() {
			if n.Value.ID < self && c.Members.Available(n.Value.ID) {
				ahead += standbyDelay
			}
		}
		if time.Since(vacantSince) < ahead {
			return
		}
		_, err := c.Catalog.Commit(ctx, []meta.Condition{c.Catalog.Controller.Is(catalog.Only, elected.Revision)},
			c.Catalog.Controller.Put(catalog.Controller{Node: self}))
		if err == nil && elected.Exists() {
			c.Logger.Info("this node is now the controller", "replacing", holder)
		}
	})
}
