package api

import (
	"context"
	"net/http"
)

// Server describes the node that answered.
type Server struct {
	Version   string `json:"version"`
	ClusterID string `json:"clusterId"`
	NodeID    int32  `json:"nodeId"`
	// Kafka lists the running brokers' advertised Kafka addresses.
	Kafka []string `json:"kafka"`
	// KafkaTLS says that those addresses serve TLS, and Auth that all need a login.
	KafkaTLS bool `json:"kafkaTls"`
	Auth     bool `json:"auth"`
}

// Health is the answer of /healthz, and of /readyz when the node is ready.
type Health struct {
	Status string `json:"status"`
}

// Server asks the node about itself.
func (c *Client) Server(ctx context.Context) (Server, error) {
	return call[Server](ctx, c, http.MethodGet, "/v1/server", nil)
}
