package txn

import (
	"context"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/tenure"
)

// Forget drops a namespace's ids from one partition of catalog.Transactions, as if
// they had expired. It returns how many it kept for having an active transaction.
func (c *Coordinator) Forget(ctx context.Context, namespace string, index int32) (active int, err error) {
	t, err := c.caches.Lock(ctx, catalog.Transactions.Partition(index))
	if err != nil {
		return 0, err
	}
	var last tenure.Receipt
	for key, e := range t.entries {
		switch {
		case key.Namespace != namespace:
		case e.state.Active():
			active++
		default:
			t.set(key, record{})
			last = t.Write([]partition.Row{{Key: rowKey(key)}}, nil)
		}
	}
	t.Unlock()
	if err := last.Wait(ctx); err != nil {
		return 0, err
	}
	return active, t.Confirm(ctx)
}
