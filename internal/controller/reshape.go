package controller

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

// act has the owners release the shards, and then decides the rest in one
// transaction. If that never comes, the owners open them again, and by raising
// their epochs make sure that it cannot come late. No message is copied.
func (c *Controller) act(ctx context.Context, term meta.Condition, a action) error {
	if a.verb == move {
		if err := c.Router.Release(ctx, a.shard, false); err != nil {
			return err
		}
		now := c.Catalog.Shards.Get(a.shard.ID)
		if now.Value != a.shard {
			return meta.ErrConflict
		}
		return c.Router.Assign(ctx, now, a.to, term)
	}
	firstID, err := c.Catalog.Reserve(ctx, catalog.ShardSequence, 2)
	if err != nil {
		return err
	}
	parents := []catalog.Shard{a.shard}
	if a.verb == merge {
		parents = append(parents, a.next)
	}
	logs, conditions, err := c.freeze(ctx, parents)
	if err != nil {
		return err
	}
	var ops []meta.Op
	for _, p := range parents {
		ops = append(ops, c.Catalog.Shards.Delete(p.ID), c.Catalog.Logs.Delete(p.ID))
	}
	for i, child := range a.children() {
		child.ID = catalog.ShardID(firstID) + catalog.ShardID(i)
		ops = append(ops, c.Catalog.Shards.Put(child), c.Catalog.Logs.Put(inherit(child, logs)))
	}
	_, err = c.Catalog.Commit(ctx, append(conditions, term), ops...)
	return err
}

// freeze releases the shards with nothing left to replay, and returns their logs
// and the conditions that they are still so.
func (c *Controller) freeze(ctx context.Context, shards []catalog.Shard) (logs []catalog.Log, conditions []meta.Condition, err error) {
	errs := make([]error, len(shards))
	var releasing sync.WaitGroup
	for i, s := range shards {
		releasing.Go(func() { errs[i] = c.Router.Release(ctx, s, true) })
	}
	releasing.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, nil, err
	}
	for _, s := range shards {
		now, log := c.Catalog.Shards.Get(s.ID), c.Catalog.Logs.Get(s.ID)
		if now.Value != s || len(log.Value.Chain) > 0 || len(log.Value.Checkpoints) != 1 {
			return nil, nil, meta.ErrConflict
		}
		logs = append(logs, log.Value)
		conditions = append(conditions, c.Catalog.Shards.Is(s.ID, now.Revision), c.Catalog.Logs.Is(s.ID, log.Revision))
	}
	return logs, conditions, nil
}

// children returns the shards that a split or merge makes, less their ids. Their
// epoch is past every parent's, so no partition's leader epoch steps back.
func (a action) children() []catalog.Shard {
	given := catalog.Shard{Class: a.shard.Class, Range: a.piece, Owner: a.to, Epoch: max(a.shard.Epoch, a.next.Epoch) + 1}
	whole := a.shard.Range
	if a.verb == merge {
		given.Range = catalog.Range{First: min(whole.First, a.next.Range.First), Last: max(whole.Last, a.next.Range.Last)}
		return []catalog.Shard{given}
	}
	kept := given
	kept.Owner, kept.Range = a.shard.Owner, catalog.Range{First: whole.First, Last: a.piece.First - 1}
	if a.piece.First == whole.First {
		kept.Range = catalog.Range{First: a.piece.Last + 1, Last: whole.Last}
	}
	return []catalog.Shard{kept, given}
}

// inherit returns a new shard's log, which refers to all that its parents' did.
func inherit(child catalog.Shard, parents []catalog.Log) catalog.Log {
	log := catalog.Log{Shard: child.ID}
	for _, parent := range parents {
		saved := parent.Checkpoints[0]
		saved.Range = catalog.Range{First: max(saved.Range.First, child.Range.First), Last: min(saved.Range.Last, child.Range.Last)}
		log.Checkpoints = append(log.Checkpoints, saved)
		log.References = append(log.References, parent.References...)
	}
	slices.Sort(log.References)
	log.References = slices.Compact(log.References)
	return log
}
