package txn

import (
	"context"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/tenure"
)

// Describe returns an id's state.
func (c *Coordinator) Describe(ctx context.Context, key Key) (Description, error) {
	r, err := c.change(ctx, key, proveAll, func(r *record, _ input) error {
		if !r.exists() {
			return ErrNotFound
		}
		return nil
	})
	return r.describe(key.ID), err
}

// List describes, in no order, a namespace's ids in one partition of
// catalog.Transactions: all of them, or only those with an active transaction.
func (c *Coordinator) List(ctx context.Context, namespace string, index int32, onlyActive bool) ([]Description, error) {
	t, err := c.caches.Lock(ctx, catalog.Transactions.Partition(index))
	if err != nil {
		return nil, err
	}
	var list []Description
	var saves []tenure.Receipt
	for key, e := range t.entries {
		if key.Namespace == namespace && (!onlyActive || e.state.Active()) {
			list, saves = append(list, e.describe(key.ID)), append(saves, e.saved)
		}
	}
	t.Unlock()
	for _, saved := range saves {
		if err := saved.Wait(ctx); err != nil {
			return nil, err
		}
	}
	return list, t.Confirm(ctx)
}

// Abort is an operator's end to an open transaction, and fences its producer for
// good. Unless only is NoProducer, the transaction must be that producer's. It
// returns what the transaction was, once its markers are stored.
func (c *Coordinator) Abort(ctx context.Context, key Key, only Producer, dryRun bool) (Description, error) {
	return c.overrule(ctx, key, dryRun, func(r *record, in input) error { return r.abort(in, only) })
}

// Resolve is Abort for a prepared transaction, which may also commit.
func (c *Coordinator) Resolve(ctx context.Context, key Key, commit, dryRun bool) (Description, error) {
	return c.overrule(ctx, key, dryRun, func(r *record, in input) error { return r.resolve(in, commit) })
}

func (c *Coordinator) overrule(ctx context.Context, key Key, dryRun bool, decide func(*record, input) error) (before Description, err error) {
	var decision State
	_, err = c.change(ctx, key, proveAll, func(r *record, in input) error {
		if decision != "" {
			return nil
		}
		after := *r
		if err := decide(&after, in); err != nil {
			return err
		}
		if before = r.describe(key.ID); dryRun {
			return nil
		}
		*r, decision = after, after.state
		return errAwaitMarkers
	})
	if decision != "" {
		c.config.Logger.Warn("an operator ended a transaction", "id", key, "was", before.State, "now", decision, "error", err)
	}
	return before, err
}
