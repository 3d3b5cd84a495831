//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/bench"
)

// millraceTenth is Millrace with a tenth of a row's work.
const millraceTenth server = "millrace-tenth"

// A chore is an amount of work, done before a node is killed and, if after is
// set, once it serves again.
type chore struct {
	*cluster
	ctx   context.Context
	size  int
	topic string
	after func() error
	// done is called while whatever the work needs is still open.
	done func()
}

func growthRows() (rows []row) {
	for _, g := range []struct {
		name, what string
		size       int
		work       func(*chore) error
	}{
		{"data", "2 GB of 1 KiB messages are stored in 100 partitions", 2_000_000, (*chore).storeData},
		{"partitions", "50,000 partitions are created, and each given 5 messages", 50_000, (*chore).fillPartitions},
		{"connections", "10,000 producers connect, and each sends 5 messages", 10_000, (*chore).connect},
		{"backlog", "a queue is given 2 million messages of 100 B, and drained", 2_000_000, (*chore).fillQueue},
	} {
		rows = append(rows, row{
			name: "growth-" + g.name, what: g.what + "; and a tenth of that", nodes: 1, rounds: 3, servers: []server{theMillrace, millraceTenth},
			measure: func(ctx context.Context, l *lab, s server) (got sample, err error) {
				err = l.withCluster(ctx, s, 1, func(c *cluster) error {
					ch := &chore{cluster: c, ctx: ctx, size: g.size}
					if s == millraceTenth {
						ch.size /= 10
					}
					got, err = ch.measure(g.work)
					return err
				})
				return got, err
			},
			targets: []target{atMost(workTime, 10, millraceTenth), atMost(peakMemory, 10, millraceTenth), atMost(takeOver, 1.5, millraceTenth)},
		})
	}
	return rows
}

func (c *chore) measure(work func(*chore) error) (sample, error) {
	got := sample{}
	var errUsage error
	timed := func(step func() error) error {
		began := time.Now()
		before, errBefore := c.usage()
		c.done = func() {
			after, errAfter := c.usage()
			got[workTime] += time.Since(began).Seconds()
			got[workCPU] += after.cpuSeconds - before.cpuSeconds
			got[peakMemory], errUsage = max(got[peakMemory], after.peakMiB), errors.Join(errUsage, errBefore, errAfter)
		}
		return step()
	}
	if err := timed(func() error { return work(c) }); err != nil {
		return nil, err
	}

	n := c.nodes[0]
	n.kill()
	if err := n.start(); err != nil {
		return nil, err
	}
	err := await(c.ctx, "an acknowledgement", time.Minute, 2*time.Millisecond, func() (bool, error) {
		s, err := newSender(c.ctx, n.address(), c.topic, 0)
		defer s.close()
		return err == nil && s.send(make([]byte, smallBytes)) == nil, c.checkRunning()
	})
	if got[takeOver] = time.Since(n.started).Seconds() * 1000; err == nil && c.after != nil {
		err = timed(c.after)
	}
	return got, errors.Join(err, errUsage)
}

func (c *chore) publish(w bench.Workload, messages int) error {
	cfg := theMillrace.load(c.cluster, w)
	cfg.Messages, cfg.OnDone = int64(messages), c.done
	result, err := bench.Run(c.ctx, cfg)
	c.topic = result.Topic
	return err
}

func (c *chore) storeData() error { return c.publish(workload("replicated"), c.size) }

func (c *chore) fillPartitions() error {
	w := workload("partition")
	w.Partitions, w.Scatter = int32(c.size), true
	return c.publish(w, 5*c.size)
}

func (c *chore) connect() (err error) {
	if c.topic, err = createTopic(c.ctx, theMillrace, c.cluster, crowdPartitions); err != nil {
		return err
	}
	senders, err := gather(c.ctx, c.cluster, c.topic, c.size)
	defer senders.close()
	for round := 0; round < 5 && err == nil; round++ {
		err = forEach(c.ctx, c.size, 100, func(_ context.Context, i int) error { return senders[i].send(make([]byte, smallBytes)) })
	}
	if c.done(); err != nil {
		return err
	}
	return senders.checkStored(c.ctx, c.cluster, c.topic)
}

func (c *chore) fillQueue() error {
	admin, err := api.NewClient(net.JoinHostPort(c.nodes[0].ip, httpPort), "public/default")
	if err != nil {
		return err
	}
	queue, err := admin.CreateQueue(c.ctx, api.NewQueue{NewTopic: api.NewTopic{Name: "jobs"}})
	if err != nil {
		return err
	}
	c.topic, c.after = queue.Topic, c.drainQueue
	client, err := kgo.NewClient(kgo.SeedBrokers(c.addresses()...), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(50_000))
	if err != nil {
		return err
	}
	defer client.Close()
	var failure atomic.Pointer[error]
	value, answered := make([]byte, smallBytes), func(_ *kgo.Record, err error) {
		if err != nil {
			failure.Store(new(err))
		}
	}
	failure.Store(new(error))
	for range c.size {
		client.Produce(c.ctx, &kgo.Record{Topic: c.topic, Value: value}, answered)
	}
	defer c.done()
	return cmp.Or(client.Flush(c.ctx), *failure.Load())
}

func (c *chore) drainQueue() error {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.addresses()...), kgo.ConsumeTopics(c.topic), kgo.ShareGroup("workers"), kgo.ShareMaxRecords(10_000))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(c.ctx, wirePatience)
	defer cancel()
	for left := c.size; left > 0; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("with %d messages to come: %w", left, err)
		}
		fetches.EachRecord(func(r *kgo.Record) { r.Ack(kgo.AckAccept) })
		left -= fetches.NumRecords()
	}
	defer c.done()
	return client.FlushAcks(ctx)
}
