package volatile

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/member"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/rpc"
	"github.com/millrace-io/millrace/internal/store"
)

const (
	privateCluster = 1
	// skippedLedgers keeps private ledgers' ids apart from the cluster's, since a
	// node's shards all share one tail.
	skippedLedgers = 1 << 52
)

// private is a cluster of one node and one disk, which no other node can reach.
type private struct {
	meta    *meta.Memory
	catalog *catalog.Catalog
	store   *store.Store
	ledgers *ledger.Client
	keeper  *ledger.Keeper
	logger  *slog.Logger

	stop    context.CancelFunc
	running sync.WaitGroup
}

func startPrivate(ctx context.Context, self catalog.NodeID, dir disk.Dir, logger *slog.Logger) (*private, error) {
	p := &private{meta: meta.NewMemory(), logger: logger}
	var err error
	if p.catalog, err = catalog.Load(ctx, p.meta, logger); err != nil {
		return nil, err
	}
	cat := p.catalog
	if p.store, err = store.Load(store.Config{Dir: dir, Cluster: privateCluster, Logger: logger}); err != nil {
		cat.Close()
		return nil, err
	}
	p.ledgers = ledger.New(ledger.Config{
		Catalog: cat, Members: member.New(member.Config{Self: self, Catalog: cat}), Server: rpc.NewServer(privateCluster, logger),
		Stores: []*store.Store{p.store}, Logger: logger, Metrics: ledger.NewMetrics(nil),
	})
	p.keeper = p.ledgers.Keep()
	ctx, p.stop = context.WithCancel(ctx)
	p.running.Go(func() { p.collect(ctx) })

	if _, err = cat.Reserve(ctx, ledger.Sequence, skippedLedgers); err == nil {
		_, err = cat.Commit(ctx, nil,
			cat.Cluster.Put(catalog.Cluster{ID: privateCluster, Width: 1}),
			cat.Nodes.Put(catalog.Node{ID: self, Broker: true, Disks: []catalog.DiskID{p.store.ID()}}))
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// add gives a shard an empty log. Opening it raises its epoch to the real one.
func (p *private) add(ctx context.Context, s catalog.Shard) error {
	s.Epoch, s.Class.Pool = s.Epoch-1, ""
	_, err := p.catalog.Commit(ctx, nil, p.catalog.Shards.Put(s), p.catalog.Logs.Put(catalog.Log{Shard: s.ID}))
	return err
}

func (p *private) remove(id catalog.ShardID) {
	if _, err := p.catalog.Commit(context.Background(), nil, p.catalog.Shards.Delete(id), p.catalog.Logs.Delete(id)); err != nil {
		p.logger.Warn("cannot free a shard's memory", "shard", id, "error", err)
	}
}

// collect does the controller's part: it writes the tombstones of ledgers that no
// log refers to, for the keeper to delete.
func (p *private) collect(ctx context.Context) {
	cat := p.catalog
	for ctx.Err() == nil {
		changed := cat.Changed()
		for _, l := range cat.Ledgers.All() {
			if !cat.Dead(l.Value) || l.Value.State == catalog.Deleted {
				continue
			}
			l.Value.State = catalog.Deleted
			_, err := cat.Commit(ctx, []meta.Condition{cat.Ledgers.Is(l.Value.ID, l.Revision)}, cat.PutLedger(l.Value))
			if err != nil && ctx.Err() == nil && !errors.Is(err, meta.ErrConflict) {
				p.logger.Warn("cannot free a ledger's memory", "ledger", l.Value.ID, "error", err)
			}
		}
		p.meta.Compact() // or it would keep thousands of old records for a watch that has seen them
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (p *private) close() {
	p.stop()
	p.running.Wait()
	p.keeper.Close()
	if err := p.store.Close(); err != nil {
		p.logger.Warn("cannot close the store in memory", "error", err)
	}
	p.catalog.Close()
}
