package api

import (
	"context"
	"net/http"
)

// Ready fails, with the reason, unless the node can serve clients.
func (c *Client) Ready(ctx context.Context) (Health, error) {
	return call[Health](ctx, c, http.MethodGet, "/readyz", nil)
}
