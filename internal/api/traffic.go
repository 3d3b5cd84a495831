package api

import (
	"context"
	"net/http"
	"time"
)

// Traffic is the last few minutes of what clients published and were sent.
type Traffic struct {
	// Samples has one for each interval, oldest first.
	Samples         []TrafficSample `json:"samples"`
	IntervalSeconds float64         `json:"intervalSeconds"`
	// Partial means that some node did not answer, so its part is missing.
	Partial bool `json:"partial,omitempty"`
}

// TrafficSample is the interval that ended at Time.
type TrafficSample struct {
	Time      time.Time `json:"time"`
	Published Rate      `json:"published"`
	Delivered Rate      `json:"delivered"`
	// Latency is absent if nothing was published.
	Latency *Latency `json:"latency,omitempty"`
}

// Rate is a mean.
type Rate struct {
	MessagesPerSecond float64 `json:"messagesPerSecond"`
	BytesPerSecond    float64 `json:"bytesPerSecond"`
}

// Latency is how long publishes took to be stored, once they had been received.
type Latency struct {
	P50Seconds float64 `json:"p50Seconds"`
	P99Seconds float64 `json:"p99Seconds"`
	MaxSeconds float64 `json:"maxSeconds"`
}

// Flows is who has used which topic in the last minute, busiest first.
type Flows struct {
	Producers []Flow `json:"producers"`
	Consumers []Flow `json:"consumers"`
	// Partial is as in Traffic.
	Partial bool `json:"partial,omitempty"`
}

// Flow is one client's use of one topic. Past a node's limits, flows are added up
// under an empty Topic, or an empty Protocol, Client and Host.
type Flow struct {
	Topic string `json:"topic"`
	// Subscription is the one that leased the messages. A Kafka group's fetch names none.
	Subscription string `json:"subscription,omitempty"`
	Protocol     string `json:"protocol"`
	// Client is Kafka's client id, or the first word of HTTP's User-Agent.
	Client string `json:"client"`
	Host   string `json:"host"`
	User   string `json:"user,omitempty"`
	Rate
}

// ClusterTraffic returns that of all namespaces together.
func (c *Client) ClusterTraffic(ctx context.Context) (Traffic, error) {
	return call[Traffic](ctx, c, http.MethodGet, "/v1/traffic", nil)
}

// Traffic returns the namespace's.
func (c *Client) Traffic(ctx context.Context) (Traffic, error) {
	return call[Traffic](ctx, c, http.MethodGet, c.namespacePath()+"/traffic", nil)
}

// Flows returns those of a topic or, if it is empty, of the namespace.
func (c *Client) Flows(ctx context.Context, topic string) (Flows, error) {
	return call[Flows](ctx, c, http.MethodGet, c.namespacePath()+"/flows"+query(map[string]any{"topic": topic}), nil)
}
