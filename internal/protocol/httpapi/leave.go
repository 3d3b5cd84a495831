package httpapi

import (
	"context"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/queue"
)

// leave detaches a consumer that receives with an id, which would otherwise keep
// its messages, and an exclusive subscription, until it timed out.
func (s *server) leave(ctx context.Context, r *request) (api.Deletion, error) {
	id := r.PathValue("consumer")
	link, err := s.queues(r).Attach(ctx, r.source(), queue.Consumer{ID: id})
	if err != nil {
		return api.Deletion{}, err
	}
	link.Detach()
	return api.Deletion{Name: id}, nil
}
