package bench

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A reading is one pass over one topic, by a group or by a lone consumer.
type reading struct {
	topic string
	// received is stored after each poll.
	received atomic.Int64
	mu       sync.Mutex
	tally    tally
}

type consumer struct {
	*run
	*reading
	client  *kgo.Client
	latency histogram
}

func newConsumer(r *run, read *reading, group string) (*consumer, error) {
	opts := []kgo.Opt{kgo.ConsumeTopics(read.topic), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart())}
	if group != "" {
		// Members hear of a newcomer at their next heartbeat.
		opts = append(opts, kgo.ConsumerGroup(group), kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(time.Second))
	}
	if r.Transaction > 0 {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	client, err := r.newClient(opts...)
	if err != nil {
		return nil, err
	}
	return &consumer{run: r, reading: read, client: client, latency: newHistogram()}, nil
}

func (c *consumer) receive(ctx context.Context) {
	for {
		c.backlog.pass(ctx)
		fetches := c.client.PollFetches(ctx)
		if ctx.Err() != nil || fetches.IsClientClosed() {
			return
		}
		now := c.now()
		fetches.EachError(func(_ string, partition int32, err error) {
			c.fail(fmt.Errorf("consume partition %d of %q: %w", partition, c.topic, err))
		})
		c.mu.Lock()
		fetches.EachRecord(func(record *kgo.Record) {
			if due, err := c.tally.add(record); err != nil {
				c.fail(err)
			} else if due >= c.WarmUp {
				c.latency.add(now - due)
			}
		})
		c.received.Store(c.tally.count)
		c.mu.Unlock()
	}
}

// awaitAll returns once exactly the messages that were sent have arrived.
func (r *run) awaitAll(ctx context.Context) error {
	sent := make([]int64, len(r.publishers))
	for i, p := range r.publishers {
		sent[i] = p.sent.Load()
	}
	for all := r.counts().sent * int64(r.copies()); r.counts().received < all && ctx.Err() == nil; {
		time.Sleep(time.Millisecond)
	}
	err := context.Cause(ctx)
	for _, read := range r.readings {
		if read.mu.Lock(); err == nil {
			err = read.tally.verify(sent...)
		}
		read.mu.Unlock()
	}
	return err
}

// tally checks, in memory that does not grow, that each of a topic's messages
// arrives once. A producer's numbers must rise within a partition, and the sum of
// their hashes shows a message that stands in for another.
type tally struct {
	messageBytes  int
	topic, topics int
	// next is by partition, then by producer of this topic.
	next      []int64
	producers int64
	count     int64
	sum       uint64
}

func newTally(w Workload, topic int) tally {
	producers := int64(max(1, w.Producers))
	return tally{messageBytes: w.MessageBytes, topic: topic, topics: w.topics(), producers: producers, next: make([]int64, int64(w.Partitions)*producers)}
}

func (t *tally) add(record *kgo.Record) (due time.Duration, err error) {
	at := int64(record.Partition) * t.producers
	if len(record.Value) != t.messageBytes || at >= int64(len(t.next)) {
		return 0, fmt.Errorf("partition %d, offset %d holds a message that this run did not send", record.Partition, record.Offset)
	}
	number, due := readStamp(record.Value)
	if t.producers > 1 {
		at += max(0, number) / int64(t.topics) % t.producers
	}
	if number < t.next[at] {
		return 0, fmt.Errorf("partition %d, offset %d: message %d is repeated or out of order", record.Partition, record.Offset, number)
	}
	t.next[at] = number + 1
	t.count++
	t.sum += hash(number)
	return due, nil
}

// verify takes how many messages each of the run's producers sent.
func (t *tally) verify(sent ...int64) error {
	var count int64
	var sum uint64
	for producer := t.topic; producer < len(sent); producer += t.topics {
		count += sent[producer]
		for i := range sent[producer] {
			sum += hash(i*int64(len(sent)) + int64(producer))
		}
	}
	if t.count != count || t.sum != sum {
		return fmt.Errorf("the %d messages received are not the %d that were sent", t.count, count)
	}
	return nil
}

func hash(number int64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x := uint64(number+1) * odd
	return (x ^ x>>32) * odd
}
