package broker

import (
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue"
	"github.com/millrace-io/millrace/internal/traffic"
)

const maxClientNameBytes = 100

// Introduce says how the client connected and what it calls itself, for Flows to show.
func (c *Caller) Introduce(protocol, name string) {
	client := traffic.Client{Namespace: c.namespace, Protocol: protocol}
	client.Name = strings.Clone(strings.ToValidUTF8(name[:min(len(name), maxClientNameBytes)], ""))
	if !c.principal.Unrestricted() {
		client.User = c.principal.FullName()
	}
	if c.principal.Address.IsValid() {
		client.Host = c.principal.Address.Unmap().String()
	}
	c.introduced.Store(c.broker.traffic.Tap(client))
}

// tap is nil for the server's own steps, which are not traffic.
func (c *Caller) tap() *traffic.Tap {
	if !c.checked && c.introduced.Load() == nil {
		c.Introduce("other", "")
	}
	return c.introduced.Load()
}

// countPublished is for a finished publication. It counts each run of one topic once.
func (c *Caller) countPublished(p *Publication, began time.Time) {
	var run traffic.Amount
	tap, stored := c.tap(), false
	for i, size := range p.sizes {
		if p.appends[i].Err == nil {
			run.Add(traffic.Amount{Messages: int64(size.records), Bytes: int64(size.bytes)})
			stored = true
		}
		if topic := p.appends[i].ID.Topic; i+1 == len(p.sizes) || p.appends[i+1].ID.Topic != topic {
			tap.Count(traffic.Path{Topic: topic}, run)
			run = traffic.Amount{}
		}
	}
	if stored {
		tap.Took(time.Since(began))
	}
}

func (c *Caller) countSent(topic partition.TopicID, messages []message.Message, sent []Sent, began time.Time) {
	var stored traffic.Amount
	for i, s := range sent {
		if s.Err == nil {
			stored.Add(amountOf(messages[i]))
		}
	}
	if stored.Messages > 0 {
		c.tap().Count(traffic.Path{Topic: topic}, stored)
		c.tap().Took(time.Since(began))
	}
}

func (c *Caller) countLeased(deliveries []queue.Delivery) {
	for _, d := range deliveries {
		c.tap().Count(leasedPath(d.Receipt.Partition.Topic, d.Receipt.Subscription), amountOf(d.Message))
	}
}

func leasedPath(topic partition.TopicID, sub catalog.SubscriptionID) traffic.Path {
	return traffic.Path{Topic: topic, Subscription: uint64(sub), Delivered: true}
}

func amountOf(m message.Message) traffic.Amount {
	return traffic.Amount{Messages: 1, Bytes: int64(len(m.Key) + len(m.Value))}
}
