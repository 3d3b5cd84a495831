package sim

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

var errMetadata = errors.New("the metadata store did not answer (injected)")

// metaLink is one process's way to the metadata store.
type metaLink struct{ *process }

// travel is one leg of a call.
func (l metaLink) travel(ctx context.Context) error {
	const patience, poll = 3 * time.Second, 100 * time.Millisecond
	sleep(ctx, l.world.dice.upTo(l.world.metaLatency))
	for began := time.Now(); l.metaCuts.Load() > 0 && l.alive() && sleep(ctx, poll); {
		if time.Since(began) > patience {
			return errMetadata
		}
	}
	if !l.alive() || l.unlucky() {
		return errMetadata
	}
	return ctx.Err()
}

func (l metaLink) unlucky() bool { return l.metaFlaky.Load() > 0 && l.world.dice.chance(0.15) }

func roundTrip[T any](ctx context.Context, l metaLink, call func() (T, error)) (none T, _ error) {
	if err := l.travel(ctx); err != nil {
		return none, err
	}
	result, err := call()
	if err := l.travel(ctx); err != nil {
		return none, err
	}
	return result, err
}

func (l metaLink) Get(ctx context.Context, key string) (meta.Item, error) {
	return roundTrip(ctx, l, func() (meta.Item, error) { return l.world.meta.Get(ctx, key) })
}

func (l metaLink) Revision(ctx context.Context) (int64, error) {
	return roundTrip(ctx, l, func() (int64, error) { return l.world.meta.Revision(ctx) })
}

func (l metaLink) List(ctx context.Context, prefix string, visit func(meta.Item) error) (int64, error) {
	return roundTrip(ctx, l, func() (int64, error) { return l.world.meta.List(ctx, prefix, visit) })
}

func (l metaLink) Txn(ctx context.Context, conditions []meta.Condition, ops ...meta.Op) (int64, error) {
	w := l.world
	l.step("before a transaction")
	return roundTrip(ctx, l, func() (int64, error) {
		if l.unlucky() {
			conditions, ops := slices.Clone(conditions), slices.Clone(ops)
			w.running.Go(func() {
				time.Sleep(w.dice.upTo(pick(w.dice, 50*time.Millisecond, 4*time.Second)))
				if _, err := w.meta.Txn(context.Background(), conditions, ops...); err == nil {
					w.count("late transaction")
				}
			})
			return 0, errMetadata
		}
		defer l.step("after a transaction")
		return w.meta.Txn(ctx, conditions, ops...)
	})
}

func (l metaLink) Watch(ctx context.Context, after int64, apply func(int64, []meta.Item)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return l.world.meta.Watch(ctx, after, func(revision int64, changes []meta.Item) {
		// Only an event that is news is delayed, so the watch can catch up.
		if latest, _ := l.world.meta.Revision(ctx); latest == revision {
			sleep(ctx, l.world.dice.upTo(l.world.metaLatency))
		}
		if l.metaCuts.Load()+l.watchStalls.Load() > 0 || !l.alive() {
			cancel()
		}
		if ctx.Err() == nil {
			apply(revision, changes)
		}
	})
}

// auditor is the metadata store, and checks each transaction that it applies.
type auditor struct {
	*meta.Memory
	world *world

	mu      sync.Mutex
	ledgers map[catalog.LedgerID]catalog.Ledger // those that are gone too
	logs    map[catalog.ShardID]catalog.Log
	shards  map[catalog.ShardID]catalog.Shard
}

func newAuditor(w *world) *auditor {
	return &auditor{
		Memory: meta.NewMemory(), world: w,
		ledgers: map[catalog.LedgerID]catalog.Ledger{}, logs: map[catalog.ShardID]catalog.Log{}, shards: map[catalog.ShardID]catalog.Shard{},
	}
}

func (a *auditor) Txn(ctx context.Context, conditions []meta.Condition, ops ...meta.Op) (int64, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	revision, err := a.Memory.Txn(ctx, conditions, ops...)
	if errors.Is(err, meta.ErrInvalid) {
		a.world.fail("%v", err)
	}
	if err != nil {
		return 0, err
	}
	shardsBefore := len(a.shards)
	for _, op := range ops {
		a.world.note("revision %d: %s = %s", revision, op.Key, op.Value)
		kind, id, _ := strings.Cut(op.Key, "/")
		switch {
		case kind == "ledgers" && op.Value == nil:
			a.putLedger(catalog.Ledger{ID: parse[catalog.LedgerID]([]byte(id)), State: catalog.Deleted})
		case kind == "ledgers":
			a.putLedger(parse[catalog.Ledger](op.Value[1:]))
		case kind == "logs" && op.Value == nil:
			delete(a.logs, parse[catalog.ShardID]([]byte(id)))
		case kind == "logs":
			a.logs[parse[catalog.ShardID]([]byte(id))] = parse[catalog.Log](op.Value[1:])
		case kind == "shards" && op.Value == nil:
			delete(a.shards, parse[catalog.ShardID]([]byte(id)))
		case kind == "shards":
			a.putShard(parse[catalog.Shard](op.Value[1:]))
		}
	}
	for _, log := range a.logs {
		for _, id := range log.References {
			if a.ledgers[id].State == catalog.Deleted {
				a.world.fail("ledger %d is deleted, and shard %d refers to it", id, log.Shard)
			}
		}
	}
	if len(a.shards) < shardsBefore {
		a.world.count("merge")
	} else if len(a.shards) > shardsBefore && ops[0].Value == nil {
		a.world.count("split")
	}
	return revision, nil
}

func parse[T any](text []byte) (value T) {
	if err := json.Unmarshal(text, &value); err != nil {
		panic(err)
	}
	return value
}

func (a *auditor) putLedger(now catalog.Ledger) {
	was, order := a.ledgers[now.ID], []catalog.LedgerState{"", catalog.Open, catalog.Sealed, catalog.Deleted}
	a.ledgers[now.ID] = now
	if was.State == catalog.Open && now.State == catalog.Sealed {
		a.world.checkSeal(now)
	}
	switch {
	case slices.Index(order, now.State) < slices.Index(order, was.State):
		a.world.fail("ledger %d went from %s back to %s", now.ID, was.State, now.State)
	case was.State == catalog.Sealed && now.State == catalog.Sealed && (was.Length != now.Length || was.Checksum != now.Checksum):
		a.world.fail("ledger %d was sealed at %d, and again at %d", now.ID, was.Length, now.Length)
	case now.Loss != "" && now.Class != lazy:
		a.world.fail("ledger %d of class %s reports loss: %s", now.ID, now.Class, now.Loss)
	case now.Loss != "" && was.Loss == "":
		a.world.count("loss reported")
		a.world.lossReported.Store(true)
	}
}

func (a *auditor) putShard(now catalog.Shard) {
	was, existed := a.shards[now.ID]
	a.shards[now.ID] = now
	if existed && now.Epoch <= was.Epoch {
		a.world.fail("shard %d went from epoch %d to %d", now.ID, was.Epoch, now.Epoch)
	}
	if existed && now.Owner != was.Owner {
		a.world.count("take-over")
	}
}

// ledger returns a ledger's record as of the last transaction.
func (a *auditor) ledger(id catalog.LedgerID) catalog.Ledger {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ledgers[id]
}
