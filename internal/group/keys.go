package group

import (
	"context"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
)

// KeysIn returns the groups of every namespace in one partition of catalog.Groups, in
// no order. It fails with ErrNotCoordinator unless this node has that partition.
func (c *Coordinator) KeysIn(ctx context.Context, index int32) ([]Key, error) {
	h, err := c.homes.Lock(ctx, catalog.Groups.Partition(index))
	if err != nil {
		return nil, err
	}
	defer h.Unlock()
	return slices.Collect(maps.Keys(h.groups)), nil
}
