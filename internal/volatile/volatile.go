// Package volatile runs the shards of topics with durability=memory.
//
// They are ordinary shards, on a store and a catalog of ledgers that are private
// to this node and live in its memory. The cluster's catalog says only who owns
// such a shard and at which epoch, so repair, deletion and recovery never see its
// ledgers. Each tenure therefore starts empty, above every offset that an earlier
// one can have used.
package volatile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/shard"
)

const (
	// DefaultBytes is the default of Config.Bytes.
	DefaultBytes = 256 << 20
	// Memory fills sooner than a disk and is cheaper to copy, so it is reclaimed sooner.
	sweepInterval = 250 * time.Millisecond
	settleTime    = 2 * time.Second
)

// Config describes a Storage.
type Config struct {
	Self catalog.NodeID
	// Bytes is shared by the node's shards. As on a disk, the last of it is kept
	// for what is in flight, acknowledgements and repack.
	Bytes  int64
	Logger *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Storage costs nothing until its first shard. It is safe for concurrent use.
type Storage struct {
	config  Config
	dir     *disk.Memory
	opening sync.Mutex
	private *private
}

// New returns an empty Storage.
func New(config Config) *Storage {
	config.Bytes = cmp.Or(config.Bytes, DefaultBytes)
	s := &Storage{config: config, dir: disk.NewMemory(config.Bytes)}
	gauge := func(name, help string, read func() int64) {
		options := prometheus.GaugeOpts{Namespace: "millrace", Name: name, Help: help}
		promauto.With(config.Metrics).NewGaugeFunc(options, func() float64 { return float64(read()) })
	}
	gauge("memory_topics_size_bytes", "Memory for topics with durability=memory.", func() int64 { return config.Bytes })
	gauge("memory_topics_used_bytes", "Bytes that those topics now hold.", s.dir.Used)
	return s
}

// Full reports whether publishes are being refused.
func (s *Storage) Full() bool {
	s.opening.Lock()
	defer s.opening.Unlock()
	return s.private != nil && s.private.store.Space().Full
}

// Close frees everything. Every Tenure must have been closed.
func (s *Storage) Close() {
	if s.private != nil {
		s.private.close()
	}
}

func (s *Storage) start(ctx context.Context) (_ *private, err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.private == nil {
		s.private, err = startPrivate(context.WithoutCancel(ctx), s.config.Self, s.dir, s.config.Logger)
	}
	return s.private, err
}

// Tenure is a shard that is open here. No other node can fence it, so its holder
// must close it once the shard's record has left Revision.
type Tenure struct {
	*shard.Shard
	Revision int64

	private *private
}

// Open takes over a shard that is assigned to this node. A shard has one Tenure
// here at a time.
func (s *Storage) Open(ctx context.Context, config shard.Config, id catalog.ShardID) (*Tenure, error) {
	p, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	record, offsets, err := s.claim(ctx, config.Catalog, id)
	if err != nil {
		return nil, err
	}
	config.Ledgers, config.Volatile = p.ledgers, offsets
	config.Tuning.SweepInterval = cmp.Or(config.Tuning.SweepInterval, sweepInterval)
	config.Tuning.SettleTime = cmp.Or(config.Tuning.SettleTime, settleTime)
	t := &Tenure{Revision: record.Revision, private: p}
	if err = p.add(ctx, record.Value); err == nil {
		t.Shard, err = shard.Open(ctx, config, id)
	}
	if err != nil {
		p.remove(id)
		return nil, err
	}
	if offsets.FirstNew > 0 {
		s.config.Logger.Info("partitions with durability=memory start empty here", "shard", id, "offset", offsets.Floor)
	}
	return t, nil
}

// claim raises the shard's epoch, and decides where offsets start.
//
// The tenure's number is drawn after reading the record and before replacing it,
// so a later tenure's is higher. A topic that the catalog lacks even after that
// was never served by an earlier tenure: a node that knows of the topic knows of
// this epoch too.
func (s *Storage) claim(ctx context.Context, cat *catalog.Catalog, id catalog.ShardID) (now catalog.Versioned[catalog.Shard], _ *shard.Volatile, err error) {
	was := cat.Shards.Get(id)
	if !was.Exists() || was.Value.Owner != s.config.Self {
		return now, nil, ledger.ErrDeposed
	}
	number, err := cat.Reserve(ctx, catalog.TenureSequence, 1)
	if err != nil {
		return now, nil, err
	}
	if number >= math.MaxInt64/catalog.OffsetStep {
		return now, nil, errors.New("the offsets for topics with durability=memory have run out")
	}
	now.Value = was.Value
	now.Value.Epoch++
	if now.Revision, err = cat.Commit(ctx, []meta.Condition{cat.Shards.Is(id, was.Revision)}, cat.Shards.Put(now.Value)); err != nil {
		return now, nil, fmt.Errorf("raise the epoch: %w", err)
	}
	offsets := &shard.Volatile{Floor: int64(number) * catalog.OffsetStep}
	if was.Value.Epoch > 0 {
		offsets.FirstNew = cat.Topics.NextID()
	}
	return now, offsets, nil
}

// Close ends the tenure, and frees all that it held.
func (t *Tenure) Close() {
	t.Shard.Close()
	record, _ := t.Record()
	t.private.remove(record.ID)
}
