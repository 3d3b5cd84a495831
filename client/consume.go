package client

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/api"
)

// Options says how to consume. Every field may be left out.
type Options struct {
	// Max is the most that Receive returns, by default 1, or that a Consumer holds
	// unsettled, by default 100. Each one's lease runs from when the server sends it.
	Max int
	// Lease is by default the subscription's.
	Lease time.Duration
	// Where is a selector. What it does not match stays for other consumers.
	Where string
	// Raw delivers a value that is encrypted end to end as it is, to be passed on or rejected.
	Raw bool
}

// Receive leases messages, waiting up to 30 seconds for the first. It returns none if the
// wait runs out. It is for shared and key-shared subscriptions. If it cannot decrypt a
// message, it returns those before it with the error, and gives the rest back.
func (s Subscription) Receive(ctx context.Context, wait time.Duration, o Options) ([]*Delivery, error) {
	got, err := s.client.Receive(ctx, s.at, api.Receive{Max: o.Max, Wait: api.Duration(wait), Lease: api.Duration(o.Lease), Where: o.Where})
	var deliveries []*Delivery
	for _, d := range got {
		deliveries = append(deliveries, newDelivery(d, s.client, s.keys, s.client.Settle))
	}
	if err != nil || o.Raw {
		return deliveries, err
	}
	return decryptAll(ctx, deliveries)
}

// Consumer is attached to a subscription by a connection of its own.
type Consumer struct {
	client *api.Client
	keys   keys
	raw    bool
	stream *api.Stream
	// failure is set once a message could not be decrypted.
	failure atomic.Pointer[error]
}

// Consume attaches a consumer, which the caller must Close. ctx bounds only the attaching.
func (s Subscription) Consume(ctx context.Context, o Options) (*Consumer, error) {
	stream, err := s.client.Stream(ctx, s.at, api.StreamOptions{Credit: o.Max, Lease: api.Duration(o.Lease), Where: o.Where})
	if err != nil {
		return nil, err
	}
	return &Consumer{client: s.client, keys: s.keys, raw: o.Raw, stream: stream}, nil
}

// Next waits for a message. Any error but ctx's is final: Close, and Consume again.
func (c *Consumer) Next(ctx context.Context) (*Delivery, error) {
	if failure := c.failure.Load(); failure != nil {
		return nil, *failure
	}
	d, err := c.stream.Next(ctx)
	if err != nil {
		return nil, err
	}
	delivery := newDelivery(d, c.client, c.keys, c.stream.Settle)
	if c.raw {
		return delivery, nil
	}
	if err := delivery.decrypt(); err != nil {
		return nil, c.giveUp(ctx, d, err)
	}
	return delivery, nil
}

// Close detaches the consumer. What it has not settled goes to others at once.
func (c *Consumer) Close() { c.stream.Close() }

// Delivery is a leased message. Unless it is settled before its lease ends it comes
// again, and settling it then fails with the code "stale_receipt".
type Delivery struct {
	Message
	Topic     string
	Partition int32
	Offset    int64
	Timestamp time.Time
	// Deliveries is 1 the first time.
	Deliveries int

	client                          *api.Client
	keys                            keys
	settler                         settler
	receipt, replyTo, correlationID string
}

type settler func(context.Context, ...api.Verdict) (api.Settled, error)

func newDelivery(d api.Delivery, client *api.Client, keys keys, settle settler) *Delivery {
	m := Message{Key: d.Key, Value: d.Value, ContentType: d.ContentType, ID: d.ID, Priority: d.Priority, DeliverAt: d.DeliverAt, ExpiresAt: d.ExpiresAt}
	for _, h := range d.Headers {
		m.Headers = append(m.Headers, Header{h.Name, h.Value})
	}
	return &Delivery{m, d.Topic, d.Partition, d.Offset, d.Timestamp, d.Deliveries, client, keys, settle, d.Receipt, d.ReplyTo, d.CorrelationID}
}

// Ack returns once the acknowledgement is durable. Concurrent calls share a sync.
func (d *Delivery) Ack(ctx context.Context) error {
	if d.receipt == "" {
		return nil
	}
	return d.settle(ctx, api.Verdict{Outcome: api.Ack})
}

// Release has the message come again after the subscription's back-off.
func (d *Delivery) Release(ctx context.Context) error {
	return d.settle(ctx, api.Verdict{Outcome: api.Release})
}

// ReleaseAfter has the message come again after a delay.
func (d *Delivery) ReleaseAfter(ctx context.Context, delay time.Duration) error {
	return d.settle(ctx, api.Verdict{Outcome: api.Release, Delay: new(api.Duration(delay))})
}

// Reject makes the message a dead letter.
func (d *Delivery) Reject(ctx context.Context, reason string) error {
	return d.settle(ctx, api.Verdict{Outcome: api.Reject, Reason: reason})
}

// Extend has the lease end a time from now.
func (d *Delivery) Extend(ctx context.Context, lease time.Duration) error {
	return d.settle(ctx, api.Verdict{Outcome: api.Extend, Delay: new(api.Duration(lease))})
}

// Reply answers a Request. It does not acknowledge it.
func (d *Delivery) Reply(ctx context.Context, value []byte) error {
	if d.replyTo == "" {
		return errors.New("the message is not a request: it has no reply address")
	}
	value, err := d.keys.Seal(value)
	if err != nil {
		return err
	}
	return d.client.Reply(ctx, d.replyTo, d.correlationID, value)
}

func (d *Delivery) settle(ctx context.Context, v api.Verdict) error {
	if v.Receipt = d.receipt; v.Receipt == "" {
		return errors.New("the subscription is at most once, so the message is already acknowledged")
	}
	settled, err := d.settler(ctx, v)
	if err != nil {
		return err
	}
	return settled.Err()
}
