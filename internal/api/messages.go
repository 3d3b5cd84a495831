package api

import (
	"context"
	"net/http"
	"time"
)

// MaxBatch is the most messages, or verdicts, that one call may carry.
const MaxBatch = 10_000

// Header is one of a message's headers. Names may repeat.
type Header struct {
	Name  string `json:"name"`
	Value Bytes  `json:"value"`
}

// Message is what a publisher sends and a consumer gets.
type Message struct {
	Key     Bytes    `json:"key,omitzero"`
	Value   Bytes    `json:"value"`
	Headers []Header `json:"headers,omitempty"`
	// Timestamp is by default the time of publishing.
	Timestamp time.Time `json:"timestamp,omitzero"`
	// ID has a repeat dropped within the topic's dedup.window.ms.
	ID string `json:"id,omitempty"`
	// Priority is from 0 to 9, and 4 by default. The highest goes first.
	Priority      *int      `json:"priority,omitempty"`
	DeliverAt     time.Time `json:"deliverAt,omitzero"`
	ExpiresAt     time.Time `json:"expiresAt,omitzero"`
	ReplyTo       string    `json:"replyTo,omitempty"`
	CorrelationID string    `json:"correlationId,omitempty"`
	ContentType   string    `json:"contentType,omitempty"`
}

// NewMessage is a message, and what applies only to publishing it.
type NewMessage struct {
	Message
	// Delay sets DeliverAt by the server's clock, and TTL sets ExpiresAt from when it is due.
	Delay Duration `json:"delay,omitempty"`
	TTL   Duration `json:"ttl,omitempty"`
	// ExpectOffset refuses all that goes to its partition unless it gets this offset.
	ExpectOffset *int64 `json:"expectOffset,omitempty"`
}

// Batch is messages to publish.
type Batch struct {
	Messages []NewMessage `json:"messages"`
	// Partition is by default chosen by each message's key, or else its id.
	Partition *int32 `json:"partition,omitempty"`
}

// Published is where a message was stored.
type Published struct {
	Partition int32 `json:"partition"`
	// Offset is the original's for a Duplicate, and -1 with an Error.
	Offset    int64  `json:"offset"`
	Duplicate bool   `json:"duplicate,omitempty"`
	Error     *Error `json:"error,omitempty"`
}

// BatchResult has a result for each message, in order.
type BatchResult struct {
	Results []Published `json:"results"`
	Failed  int         `json:"failed"`
}

// Cancellation names a delayed message that no subscription will get.
type Cancellation struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// Publish stores messages in the queue or topic of to. If some are stored and some
// are not, it succeeds, and the results say which.
func (c *Client) Publish(ctx context.Context, to Source, batch Batch) (BatchResult, error) {
	return call[BatchResult](ctx, c, http.MethodPost, c.destinationPath(to)+"/batches", batch)
}

// Cancel keeps a delayed message from every subscription.
func (c *Client) Cancel(ctx context.Context, in Source, partition int32, offset int64) error {
	_, err := call[Cancellation](ctx, c, http.MethodDelete, c.destinationPath(in)+"/messages/"+number(partition)+"/"+number(offset), nil)
	return err
}

func (c *Client) destinationPath(to Source) string {
	if to.Queue != "" {
		return c.sourcePath(to)
	}
	return c.topicPath(to.Topic)
}
