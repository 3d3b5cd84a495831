package route

import (
	"context"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// Waited is the shard's, for a partition that this node owns.
func (r *Router) Waited(ctx context.Context, id partition.ID, offset int64) (time.Duration, error) {
	s, err := r.find(ctx, id)
	if err != nil {
		return 0, err
	}
	return s.Waited(id, offset)
}
