package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/txn"
)

// These empty the coordinators of a namespace that is being deleted. Each asks
// proceed after it has listed what to delete, so that it lists nothing of a successor's.

var forgetTxnsCall = ownerCall[listTxnsRequest, int]{"txn.forget",
	func(b *Broker, ctx context.Context, r listTxnsRequest) (int, error) {
		return b.config.Transactions.Forget(ctx, r.Namespace, r.Index)
	}}

var forgetGroupCall = ownerCall[group.Key, struct{}]{"group.forget",
	func(b *Broker, ctx context.Context, key group.Key) (_ struct{}, err error) {
		if err = b.config.Groups.Delete(ctx, key, false); errors.Is(err, group.ErrNotEmpty) {
			if err = b.config.Groups.Evict(ctx, key); err == nil {
				err = b.config.Groups.Delete(ctx, key, false)
			}
		}
		return struct{}{}, err
	}}

func (c *Caller) forgetTransactions(ctx context.Context, proceed func() error) error {
	b := c.broker
	if len(b.config.Catalog.Ring(catalog.Transactions.Class)) == 0 {
		return nil
	}
	list, err := b.listTxns(ctx, c.namespace, false)
	if err = cmp.Or(err, b.sync(ctx), proceed()); err != nil {
		return err
	}
	homes := map[int32]bool{}
	for _, d := range list {
		homes[txn.Key{Namespace: c.namespace, ID: d.ID}.Partition().Index] = true
		if d.State == txn.Prepared {
			_, err = c.ResolveTransaction(ctx, d.ID, false, false)
		} else if d.State.Active() {
			_, err = c.AbortTransaction(ctx, d.ID, false)
		}
		if err != nil && !errors.Is(err, txn.ErrState) { // it may have ended by itself
			return err
		}
	}
	for index := range homes {
		active, err := forgetTxnsCall.at(ctx, b, catalog.Transactions.Partition(index), listTxnsRequest{Namespace: c.namespace, Index: index})
		if err != nil {
			return unreached(err)
		}
		if active > 0 {
			return fmt.Errorf("%w: a transaction in %s has yet to end", ErrNotEmpty, c.namespace)
		}
	}
	return nil
}

func (c *Caller) forgetGroups(ctx context.Context, proceed func() error) error {
	groups, err := atEveryHome(ctx, c.broker, c.namespace, listGroupsCall)
	if err != nil {
		return err
	}
	configured, err := c.GroupsWithSettings(ctx)
	if err = cmp.Or(err, c.broker.sync(ctx), proceed()); err != nil {
		return err
	}
	for _, name := range configured {
		if err := c.AlterGroup(ctx, name, Alteration{Replace: true}); err != nil {
			return err
		}
	}
	for _, d := range groups {
		key := group.Key{Namespace: c.namespace, Name: d.Name}
		if _, err := forgetGroupCall.at(ctx, c.broker, key.Partition(), key); err != nil && !errors.Is(err, group.ErrNotFound) {
			return subscriptionError(err, d.Name)
		}
	}
	return nil
}
