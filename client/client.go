// Package client uses Millrace's queues through its HTTP API: it publishes with a delay,
// a priority or an id, and consumes with leases, acknowledgements and dead letters. For
// streams of records, use any Kafka client.
//
// A Client calls one node, which answers for the whole cluster. It retries nothing. To
// retry a publish safely, give each message an ID. Everything is safe for concurrent use.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/millrace-io/millrace/internal/api"
)

// Client calls one node, about one namespace.
type Client struct {
	api       *api.Client
	closeIdle func()
	keys      keys
}

// Config says where the server is.
type Config struct {
	// Server is HOST, HOST:PORT or a URL.
	Server string
	// Namespace is public/default by default.
	Namespace string
	// User and Password log in. A tenant's user is TENANT/NAME.
	User, Password string
	// Token logs in instead, with an API token or an OIDC provider's. It is called for
	// each request, so it should cache. A Consumer ends when its token expires.
	Token func(context.Context) (string, error)
	// TLS gives the authorities to trust, or a certificate to log in with. It makes
	// https the scheme of a Server that has none.
	TLS *tls.Config
	// EncryptTo has every value encrypted for these public keys, each the text of a PEM
	// file. Keys and headers stay readable.
	EncryptTo [][]byte
	// DecryptWith holds private keys in PEM, for values that were encrypted so.
	DecryptWith [][]byte
}

// New returns a client. It connects when it is first used.
func New(config Config) (*Client, error) {
	login, err := config.login()
	if err != nil {
		return nil, err
	}
	inner, err := api.NewClientAs(config.Server, cmp.Or(config.Namespace, "public/default"), login)
	if err != nil {
		return nil, err
	}
	keys, err := newKeys(config)
	if err != nil {
		return nil, err
	}
	return &Client{inner, inner.KeepConnections(), keys}, nil
}

// Close closes idle connections. Each Consumer has its own Close.
func (c *Client) Close() { c.closeIdle() }

// Code returns the code with which a server refused a call, such as "stale_receipt" or
// "backlog_full", or "" for any other error. docs/http.md lists them.
func Code(err error) string {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return string(refusal.Code)
	}
	return ""
}

// Queue is a topic with one subscription, whose messages go once acknowledged.
type Queue struct {
	Topic
	Subscription
}

// Topic is somewhere to publish.
type Topic struct {
	client *api.Client
	keys   keys
	at     api.Source
}

// Subscription is something to consume.
type Subscription struct {
	client *api.Client
	keys   keys
	at     api.Source
}

// Queue names a queue. Like Topic, Subscription and Pattern, it makes no call.
func (c *Client) Queue(name string) Queue {
	at := api.Source{Queue: name}
	return Queue{Topic{c.api, c.keys, at}, Subscription{c.api, c.keys, at}}
}

// Topic names a topic.
func (c *Client) Topic(name string) Topic { return Topic{c.api, c.keys, api.Source{Topic: name}} }

// Subscription names one of a topic's subscriptions.
func (c *Client) Subscription(topic, name string) Subscription {
	return Subscription{c.api, c.keys, api.Source{Topic: topic, Name: name}}
}

// Pattern names the subscriptions that a pattern makes, as one.
func (c *Client) Pattern(name string) Subscription {
	return Subscription{c.api, c.keys, api.Source{Name: name}}
}

// Terms is how a subscription delivers. Zero values take the defaults in docs/queues.md.
type Terms struct {
	// Type is "shared", "key-shared", "exclusive" or "failover".
	Type     string
	Selector string
	// FromEnd leaves out the messages that the topic already has.
	FromEnd bool
	Lease   time.Duration
	// MaxDeliveries is how often a message is tried before it is a dead letter, or -1.
	MaxDeliveries int
	// Backoff is the wait after a first release. It doubles up to MaxBackoff.
	Backoff, MaxBackoff time.Duration
	AtMostOnce          bool
}

func (t Terms) wire() api.Terms {
	terms := api.Terms{
		Type: t.Type, Selector: t.Selector, Lease: api.Duration(t.Lease), MaxDeliveries: t.MaxDeliveries,
		Backoff: api.Duration(t.Backoff), MaxBackoff: api.Duration(t.MaxBackoff), AtMostOnce: t.AtMostOnce,
	}
	if t.FromEnd {
		terms.From = api.ToEnd
	}
	return terms
}

// EnsureQueue creates a queue. One that exists keeps its own terms.
func (c *Client) EnsureQueue(ctx context.Context, name string, terms Terms) (Queue, error) {
	_, err := c.api.CreateQueue(ctx, api.NewQueue{NewTopic: api.NewTopic{Name: name}, Terms: terms.wire()})
	return c.Queue(name), unless(api.TopicExists, err)
}

// EnsureSubscription subscribes to a topic. A subscription that exists keeps its own terms.
func (c *Client) EnsureSubscription(ctx context.Context, topic, name string, terms Terms) (Subscription, error) {
	_, err := c.api.Subscribe(ctx, topic, api.NewSubscription{Name: name, Terms: terms.wire()})
	return c.Subscription(topic, name), unless(api.SubscriptionExists, err)
}

func unless(code api.Code, err error) error {
	if api.HasCode(err, code) {
		return nil
	}
	return err
}
