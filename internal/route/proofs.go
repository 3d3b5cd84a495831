package route

import (
	"context"

	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/shard"
)

// Proofs is the tenures that have been confirmed since one request arrived. What
// such a tenure says includes every write acknowledged before that, so one proof
// serves all of its partitions. The zero value is ready, and must not outlive the
// request.
type Proofs struct{ confirmed map[*shard.Shard]bool }

// BoundsProved is Bounds, but confirms only a tenure that proofs lacks.
func (r *Router) BoundsProved(ctx context.Context, id partition.ID, proofs *Proofs) (partition.Bounds, error) {
	s, err := r.find(ctx, id)
	if err != nil {
		return partition.Bounds{}, err
	}
	if !proofs.confirmed[s] {
		if err := s.Confirm(ctx); err != nil {
			return partition.Bounds{}, err
		}
		if proofs.confirmed == nil {
			proofs.confirmed = map[*shard.Shard]bool{}
		}
		proofs.confirmed[s] = true
	}
	return s.Extent(id)
}
