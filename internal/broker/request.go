package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/temporary"
)

// ErrNoReply means that a request was published, and not answered in time.
var ErrNoReply = errors.New("the request was published, but no reply came")

// OpenTemporary makes a temporary queue on this node. The caller must Close it
// when its connection ends.
func (b *Broker) OpenTemporary(namespace string) (*temporary.Queue, error) {
	if err := CheckNamespace(namespace); err != nil {
		return nil, err
	}
	return b.temporary.Open(namespace)
}

// Reply sends a message to a temporary queue on any node. It fails with package
// temporary's errors.
func (b *Broker) Reply(ctx context.Context, namespace, address string, m message.Message) error {
	return b.temporary.Send(ctx, namespace, address, m)
}

// Request publishes a message as Send does, with a temporary queue for its ReplyTo,
// and waits for the first reply. Unless it says otherwise, the message expires when
// the wait ends, so that nobody works for a caller who has gone.
func (b *Broker) Request(ctx context.Context, namespace string, topic *catalog.Topic, index int32, m message.Message, wait time.Duration) (message.Message, error) {
	if m.ReplyTo != "" {
		return message.Message{}, fmt.Errorf("%w: a request's reply address is the server's to choose", temporary.ErrInvalid)
	}
	replies, err := b.OpenTemporary(namespace)
	if err != nil {
		return message.Message{}, err
	}
	defer replies.Close()
	deadline := time.Now().Add(wait)
	m.ReplyTo, m.CorrelationID, m.ExpiresAt = replies.Address(), cmp.Or(m.CorrelationID, rand.Text()), cmp.Or(m.ExpiresAt, deadline.UnixMilli())
	sent, err := b.Send(ctx, topic, index, []message.Message{m})
	switch {
	case err != nil:
		return message.Message{}, err
	case sent[0].Err != nil:
		return message.Message{}, sent[0].Err
	case sent[0].Duplicate:
		return message.Message{}, fmt.Errorf("%w: its id repeats an earlier request's, whose reply goes elsewhere", ErrNoReply)
	}
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, fmt.Errorf("%w within %s", ErrNoReply, wait))
	defer cancel()
	return replies.Receive(ctx)
}
