package route

import (
	"context"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

// Assign gives a shard to another owner, who then takes it over, unless the
// shard has changed or one of the conditions fails.
func (r *Router) Assign(ctx context.Context, was catalog.Versioned[catalog.Shard], to catalog.NodeID, conditions ...meta.Condition) error {
	now := was.Value
	now.Owner = to
	now.Epoch++
	_, err := r.catalog.Commit(ctx, append(conditions, r.catalog.Shards.Is(now.ID, was.Revision)), r.catalog.Shards.Put(now))
	return err
}

// Lightest returns the candidate that owns least of a class's ring, after the
// amounts in added, or 0 if there is none.
func (r *Router) Lightest(class catalog.Class, candidates []catalog.NodeID, added map[catalog.NodeID]uint64) (lightest catalog.NodeID) {
	owned := map[catalog.NodeID]uint64{}
	for _, s := range r.catalog.Ring(class) {
		owned[s.Owner] += s.Range.Size()
	}
	for _, id := range candidates {
		if lightest == 0 || owned[id]+added[id] < owned[lightest]+added[lightest] {
			lightest = id
		}
	}
	return lightest
}

// HandOver releases every shard here, and gives each to another broker if there
// is one. It needs no controller: nobody has to be judged dead.
func (r *Router) HandOver(ctx context.Context) {
	r.members.Leave()
	r.leaving.Store(true)
	added := map[catalog.NodeID]uint64{}
	var handing sync.WaitGroup
	for _, s := range r.catalog.Shards.All() {
		if s.Value.Owner != r.Self() {
			continue
		}
		to := r.Lightest(s.Value.Class, r.Candidates(s.Value.Class), added)
		added[to] += s.Value.Range.Size()
		handing.Go(func() {
			logger := r.config.Shards.Logger.With("shard", s.Value.ID)
			if err := r.release(ctx, s.Value.ID, false); err != nil {
				logger.Warn("cannot end a shard tidily, so its next owner will recover it", "error", err)
			}
			if now := r.catalog.Shards.Get(s.Value.ID); to != 0 && now.Value.Owner == r.Self() {
				if err := r.Assign(ctx, now, to); err != nil {
					logger.Warn("cannot hand a shard over, so it waits for the controller", "error", err)
				}
			}
		})
	}
	handing.Wait()
}
