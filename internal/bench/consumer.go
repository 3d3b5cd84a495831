package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type consumer struct {
	*run
	client *kgo.Client
	// received is stored after each poll. Once it reaches the number sent,
	// nothing more arrives, and tally may be read.
	received atomic.Int64
	tally    tally
	latency  histogram
}

func newConsumer(r *run) (*consumer, error) {
	opts := []kgo.Opt{kgo.ConsumeTopics(r.Topic), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart())}
	if r.Transaction > 0 {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	client, err := newClient(r.Brokers, opts...)
	if err != nil {
		return nil, err
	}
	return &consumer{run: r, client: client, tally: newTally(r.Workload), latency: newHistogram()}, nil
}

func (c *consumer) receive(ctx context.Context) {
	for {
		fetches := c.client.PollFetches(ctx)
		if ctx.Err() != nil || fetches.IsClientClosed() {
			return
		}
		now := c.now()
		fetches.EachError(func(_ string, partition int32, err error) {
			c.fail(fmt.Errorf("consume partition %d of %q: %w", partition, c.Topic, err))
		})
		fetches.EachRecord(func(record *kgo.Record) {
			if due, err := c.tally.add(record); err != nil {
				c.fail(err)
			} else if due >= c.WarmUp {
				c.latency.add(now - due)
			}
		})
		c.received.Store(c.tally.count)
	}
}

// awaitAll returns once exactly the messages that were sent have arrived.
func (c *consumer) awaitAll(ctx context.Context, sent int64) error {
	for c.received.Load() < sent && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.tally.verify(sent)
}

// tally checks, in memory that does not grow, that messages 0 to n-1 each
// arrive once. Numbers must rise within a partition, and the sum of their hashes
// shows a message that stands in for another.
type tally struct {
	messageBytes int
	next         []int64
	count        int64
	sum          uint64
}

func newTally(w Workload) tally {
	return tally{messageBytes: w.MessageBytes, next: make([]int64, w.Partitions)}
}

func (t *tally) add(record *kgo.Record) (due time.Duration, err error) {
	if len(record.Value) != t.messageBytes || int(record.Partition) >= len(t.next) {
		return 0, fmt.Errorf("partition %d, offset %d holds a message that this run did not send", record.Partition, record.Offset)
	}
	number, due := readStamp(record.Value)
	if number < t.next[record.Partition] {
		return 0, fmt.Errorf("partition %d, offset %d: message %d is repeated or out of order", record.Partition, record.Offset, number)
	}
	t.next[record.Partition] = number + 1
	t.count++
	t.sum += hash(number)
	return due, nil
}

func (t *tally) verify(sent int64) error {
	var sum uint64
	for number := range sent {
		sum += hash(number)
	}
	if t.count != sent || t.sum != sum {
		return fmt.Errorf("the %d messages received are not the %d that were sent", t.count, sent)
	}
	return nil
}

func hash(number int64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x := uint64(number+1) * odd
	return (x ^ x>>32) * odd
}
