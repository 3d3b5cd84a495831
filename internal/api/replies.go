package api

import (
	"context"
	"net/http"
)

// Replied says that a temporary queue has taken a reply.
type Replied struct {
	Address string `json:"address"`
}

// Request publishes a value to the queue or topic of to, and waits for the reply.
func (c *Client) Request(ctx context.Context, to Source, value []byte, wait Duration) (Message, error) {
	return call[Message](ctx, c, http.MethodPost, c.destinationPath(to)+"/requests"+query(map[string]any{"wait": wait}), Message{Value: value})
}

// Reply sends a value to a request's ReplyTo.
func (c *Client) Reply(ctx context.Context, address, correlationID string, value []byte) error {
	path := c.namespacePath() + "/replies/" + escape(address) + query(map[string]any{"correlationId": correlationID})
	_, err := call[Replied](ctx, c, http.MethodPost, path, Message{Value: value})
	return err
}
