package broker

import (
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue"
	"github.com/millrace-io/millrace/internal/quota"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/traffic"
)

const maxClientNameBytes = 100

// Introduce says how the client connected and what it calls itself, for Flows to
// show. Saying the same again costs only a comparison.
func (c *Caller) Introduce(protocol, name string) {
	name = name[:min(len(name), maxClientNameBytes)]
	if known := c.introduced.Load(); known != nil && known.Client().Name == name && known.Client().Protocol == protocol {
		return
	}
	client := traffic.Client{Namespace: c.namespace, Protocol: protocol, Name: strings.Clone(name)}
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

// countPublished is for a finished publication.
func (c *Caller) countPublished(p *Publication, began time.Time) (allStored bool) {
	var total traffic.Amount
	tap := c.tap()
	tally := tap.Tally()
	allStored = true
	for i, size := range p.sizes {
		if p.appends[i].Err != nil {
			allStored = false
			continue
		}
		amount := traffic.Amount{Messages: int64(size.records), Bytes: int64(size.bytes)}
		tally.Add(traffic.Path{Topic: p.appends[i].ID.Topic}, amount)
		total.Add(amount)
	}
	if tally.Flush(); total.Messages > 0 {
		tap.Took(time.Since(began))
	}
	c.broker.metrics.publishedMessages.Add(float64(total.Messages))
	c.broker.metrics.publishedBytes.Add(float64(total.Bytes))
	return allStored
}

func (c *Caller) countSent(topic partition.TopicID, messages []message.Message, sent []Sent, began time.Time) {
	var stored traffic.Amount
	for i, s := range sent {
		if s.Err == nil {
			stored.Add(amountOf(&messages[i]))
		}
	}
	if stored.Messages > 0 {
		c.count(traffic.Path{Topic: topic}, stored)
		c.tap().Took(time.Since(began))
	}
}

func (c *Caller) countLeased(deliveries []queue.Delivery) {
	tally := c.tap().Tally()
	for i := range deliveries {
		d := &deliveries[i]
		tally.Add(leasedPath(d.Receipt.Partition.Topic, d.Receipt.Subscription), amountOf(&d.Message))
	}
	tally.Flush()
}

func (c *Caller) countAcquired(topic partition.TopicID, sub catalog.SubscriptionID, a *queue.Acquired) {
	c.count(leasedPath(topic, sub), traffic.Amount{Messages: int64(a.Messages), Bytes: int64(a.Bytes)})
}

func (c *Caller) count(path traffic.Path, amount traffic.Amount) {
	tally := c.tap().Tally()
	tally.Add(path, amount)
	tally.Flush()
}

func leasedPath(topic partition.TopicID, sub catalog.SubscriptionID) traffic.Path {
	return traffic.Path{Topic: topic, Subscription: uint64(sub), Delivered: true}
}

func amountOf(m *message.Message) traffic.Amount {
	return traffic.Amount{Messages: 1, Bytes: int64(len(m.Key) + len(m.Value))}
}

// Answer counts the batches from Read that are sent to a consumer together.
type Answer struct {
	caller *Caller
	tally  traffic.Tally
	total  traffic.Amount
}

// Answer begins one.
func (c *Caller) Answer() Answer { return Answer{caller: c, tally: c.tap().Tally()} }

// Add adds the batches of one of a topic's partitions.
func (a *Answer) Add(topic partition.TopicID, batches []record.Batch) {
	var amount traffic.Amount
	for _, batch := range batches {
		amount.Add(traffic.Amount{Messages: int64(batch.Count()), Bytes: int64(len(batch))})
	}
	a.tally.Add(traffic.Path{Topic: topic, Delivered: true}, amount)
	a.total.Add(amount)
}

// Delivered ends it, and charges the caller's quotas.
func (a *Answer) Delivered() {
	a.tally.Flush()
	a.caller.account.Charge(quota.Out, a.total.Bytes, a.total.Messages)
	a.caller.broker.metrics.deliveredMessages.Add(float64(a.total.Messages))
	a.caller.broker.metrics.deliveredBytes.Add(float64(a.total.Bytes))
}
