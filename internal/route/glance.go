package route

import (
	"context"

	"github.com/millrace-io/millrace/internal/partition"
)

// Glance is Bounds without the proof of ownership, so it costs no more than a lock.
// It also returns the open transactions, in a slice that is shared.
func (r *Router) Glance(ctx context.Context, id partition.ID) (partition.Bounds, []partition.Pending, error) {
	s, err := r.find(ctx, id)
	if err != nil {
		return partition.Bounds{}, nil, err
	}
	return s.Glance(id)
}
