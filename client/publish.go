package client

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/api"
)

// Header is one of a message's headers.
type Header struct {
	Name  string
	Value []byte
}

// Message is what is published. Every field may be left out.
type Message struct {
	Key, Value  []byte
	Headers     []Header
	ContentType string
	// ID has a repeat dropped within the topic's dedup.window.ms.
	ID string
	// Priority is from 0 to 9, and 4 by default. The highest goes first.
	Priority *int
	// Delay keeps it from subscriptions for a time, and DeliverAt until one. Give one at most.
	Delay     time.Duration
	DeliverAt time.Time
	// TTL drops it that long after it is due, and ExpiresAt at a time. Give one at most.
	TTL       time.Duration
	ExpiresAt time.Time
	// ExpectOffset refuses it, and all that goes with it to its partition, unless it gets this offset.
	ExpectOffset *int64
}

func (m Message) wire() api.NewMessage {
	sent := api.NewMessage{Delay: api.Duration(m.Delay), TTL: api.Duration(m.TTL), ExpectOffset: m.ExpectOffset, Message: api.Message{
		Key: m.Key, Value: m.Value, ContentType: m.ContentType, ID: m.ID, Priority: m.Priority, DeliverAt: m.DeliverAt, ExpiresAt: m.ExpiresAt,
	}}
	for _, h := range m.Headers {
		sent.Headers = append(sent.Headers, api.Header{Name: h.Name, Value: h.Value})
	}
	return sent
}

// Published is what became of a message.
type Published struct {
	Partition int32
	// Offset is the original's for a Duplicate, and -1 if Err is set.
	Offset    int64
	Duplicate bool
	Err       error
}

// Publish returns once the messages are stored, with a result for each. Its error is the
// first of theirs. A failure with the code "unavailable", or none, may still have stored them.
func (t Topic) Publish(ctx context.Context, messages ...Message) ([]Published, error) {
	batch, results := api.Batch{}, make([]Published, len(messages))
	var answer api.BatchResult
	var err error
	for i := 0; err == nil && i < len(messages); i++ {
		m := messages[i]
		m.Value, err = t.keys.Seal(m.Value)
		batch.Messages = append(batch.Messages, m.wire())
	}
	if err == nil {
		answer, err = t.client.Publish(ctx, t.at, batch)
	}
	for i := range results {
		if i >= len(answer.Results) {
			results[i] = Published{Offset: -1, Err: err}
			continue
		}
		r := answer.Results[i]
		if results[i] = (Published{r.Partition, r.Offset, r.Duplicate, nil}); r.Error != nil {
			if results[i].Err = r.Error; err == nil {
				err = r.Error
			}
		}
	}
	return results, err
}

// Cancel keeps a delayed message from every subscription.
func (t Topic) Cancel(ctx context.Context, p Published) error {
	return t.client.Cancel(ctx, t.at, p.Partition, p.Offset)
}

// Request publishes a value, and waits up to 30 seconds for a consumer to Reply.
func (t Topic) Request(ctx context.Context, value []byte, wait time.Duration) ([]byte, error) {
	value, err := t.keys.Seal(value)
	if err != nil {
		return nil, err
	}
	reply, err := t.client.Request(ctx, t.at, value, api.Duration(wait))
	if err != nil {
		return nil, err
	}
	if value, err = t.keys.Open(reply.Value); err != nil {
		err = fmt.Errorf("cannot read the reply: %w", err)
	}
	return value, err
}
