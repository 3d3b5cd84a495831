package api

import (
	"context"
	"net/http"
	"time"
)

// Trace is one message's life, as it stands now.
type Trace struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Node owns the partition.
	Node int32 `json:"node"`
	// State is stored, uncommitted, aborted, deleted or marker.
	State string `json:"state"`
	// Message is absent if it is deleted, or a marker. A large one is cut.
	Message *Stored `json:"message,omitempty"`
	// TraceID is that of the message's traceparent header.
	TraceID string `json:"traceId,omitempty"`
	// Subscriptions includes Kafka groups, and is sorted by name.
	Subscriptions []Fate `json:"subscriptions"`
	// Incomplete says why some of those are missing.
	Incomplete string `json:"incomplete,omitempty"`
}

// Fate is what one subscription or Kafka group has done with a message.
type Fate struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// State is waiting, delayed, leased, in-transaction, acknowledged, dead, skipped, settled or unknown.
	State string `json:"state"`
	// Reason adds to the state, for people.
	Reason     string `json:"reason,omitempty"`
	Deliveries int    `json:"deliveries,omitempty"`
	// Consumer, Client and Host say who has the lease or, in a Kafka group, the partition.
	Consumer string `json:"consumer,omitempty"`
	Client   string `json:"client,omitempty"`
	Host     string `json:"host,omitempty"`
	// Until is when a lease or a delay ends.
	Until      time.Time `json:"until,omitzero"`
	DeadLetter *Grave    `json:"deadLetter,omitempty"`
}

// Grave is the place of a dead letter.
type Grave struct {
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Died      time.Time `json:"died"`
}

// TraceMatches is a page of a search, newest first. Even an empty one may have a Next.
type TraceMatches struct {
	Traces []Trace `json:"traces"`
	Next   string  `json:"next,omitempty"`
	// Scanned is how many messages were examined.
	Scanned int64 `json:"scanned"`
}

// Trace follows one message, and changes nothing.
func (c *Client) Trace(ctx context.Context, topic string, partition int32, offset int64) (Trace, error) {
	return call[Trace](ctx, c, http.MethodGet, c.topicPath(topic)+"/messages/"+number(partition)+"/"+number(offset)+"/trace", nil)
}

// SearchTraces is Trace for the messages that have an id, or are in the W3C trace of that id.
func (c *Client) SearchTraces(ctx context.Context, topic, id, after string) (TraceMatches, error) {
	return call[TraceMatches](ctx, c, http.MethodGet, c.topicPath(topic)+"/traces"+query(map[string]any{"of": id, "after": after}), nil)
}
