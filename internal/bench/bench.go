// Package bench puts a measured load on any server that speaks the Kafka
// protocol.
//
// A run creates a topic of its own, publishes random, uncompressed messages
// with acks=all and idempotence, and deletes that topic. It never writes to or
// deletes a topic that it did not create.
//
// With a rate, message n is due n/rate seconds after the start, and its latency
// counts from then, however late the client could send it. So a stall is
// charged to every message that it delayed. A run that consumes fails unless it
// receives each message once, in order within its partition. With transactions,
// one follows another, and the consumer reads only what is committed.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The client settings, the same for every server.
const (
	batchBytes    = 1_000_000
	bufferedBytes = 16 << 20
	backOff       = 50 * time.Millisecond
)

// Config describes one run.
type Config struct {
	Workload
	// Brokers holds the addresses to start from.
	Brokers []string
	// Topic must not exist yet. Empty picks a random name.
	Topic       string
	TopicConfig map[string]string
	// Keep leaves the topic behind.
	Keep bool

	// WarmUp is how long the load runs before measuring starts.
	WarmUp time.Duration
	// Sending ends after Duration of measuring, after Messages in all, or when
	// Stop is closed, whichever comes first. One of the first two must be set.
	Duration time.Duration
	Messages int64
	Stop     <-chan struct{}
	// Patience is how long the server may make no progress. Zero is 30 s.
	Patience time.Duration

	// OnProgress is called once a second. OnMeasure is called as measuring
	// starts, and OnDone when the last message is through. Each may be nil, and
	// none may block.
	OnProgress func(Progress)
	OnMeasure  func(topic string)
	OnDone     func()
}

// Validate says what is wrong with a configuration, without sending anything.
func (c Config) Validate() error {
	switch {
	case c.Duration < 0 || c.WarmUp < 0 || c.Messages < 0 || c.Patience < 0:
		return errors.New("a duration or a number of messages cannot be negative")
	case c.Duration == 0 && c.Messages == 0:
		return errors.New("a run needs an end: give a duration or a number of messages")
	}
	return c.validate()
}

// Run carries out one run. It cleans up even if ctx ends first.
//
// While it runs, the process collects garbage less often, which leaves more of
// a shared machine to the server.
func Run(ctx context.Context, cfg Config) (result Result, err error) {
	if err := cfg.Validate(); err != nil {
		return Result{}, err
	}
	if len(cfg.Brokers) == 0 {
		return Result{}, errors.New("no broker address is given")
	}
	cfg.Patience = cmp.Or(cfg.Patience, 30*time.Second)
	defer debug.SetGCPercent(debug.SetGCPercent(400))

	topic, err := createTopic(ctx, cfg)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, topic.close(ctx, cfg.Keep)) }()
	if err := topic.awaitLeaders(ctx, cfg); err != nil {
		return Result{}, err
	}
	cfg.Topic = topic.name
	return load(ctx, cfg)
}

func newClient(brokers []string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.ClientID("millrace-bench"),
		kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(int) time.Duration { return backOff }),
		kgo.MetadataMinAge(backOff),
	}, opts...)...)
}

// run is what the producer and the consumer share.
type run struct {
	Config
	start time.Time
	fail  context.CancelCauseFunc
}

func (r *run) now() time.Duration { return time.Since(r.start) }

func load(ctx context.Context, cfg Config) (Result, error) {
	ctx, fail := context.WithCancelCause(ctx)
	r := &run{Config: cfg, fail: fail}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer fail(nil)

	p, err := newProducer(ctx, r)
	if err != nil {
		return Result{}, err
	}
	defer p.close(ctx)
	var c *consumer
	if cfg.Consume {
		if c, err = newConsumer(r); err != nil {
			return Result{}, err
		}
		defer c.client.Close()
	}

	r.start = time.Now()
	if c != nil {
		tasks.Go(func() { c.receive(ctx) })
	}
	tasks.Go(func() { r.watch(ctx, p, c) })
	p.send(ctx)
	if err := p.client.Flush(ctx); err != nil || ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	if c != nil {
		if err := c.awaitAll(ctx, p.sent.Load()); err != nil {
			return Result{}, err
		}
	}
	if !p.measuring {
		return Result{}, errors.New("the run ended during its warm-up: send more messages or shorten the warm-up")
	}
	if cfg.OnDone != nil {
		cfg.OnDone()
	}
	fail(nil)
	tasks.Wait()
	return summarise(r, p, c), nil
}

// watch reports progress, and ends a run that makes none.
func (r *run) watch(ctx context.Context, p *producer, c *consumer) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var last Progress
	var lastAcked, lastReceived time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		next := Progress{Elapsed: r.now(), Acknowledged: p.acked.Load()}
		next.WarmingUp = last.Elapsed < r.WarmUp
		next.PerSecond = float64(next.Acknowledged-last.Acknowledged) / (next.Elapsed - last.Elapsed).Seconds()
		if c != nil {
			next.Received = c.received.Load()
		}
		if next.Acknowledged > last.Acknowledged || next.Acknowledged >= p.sent.Load() && !p.committing.Load() {
			lastAcked = next.Elapsed
		}
		if c == nil || next.Received > last.Received || next.Received >= p.readable() {
			lastReceived = next.Elapsed
		}
		switch {
		case next.Elapsed-lastAcked > r.Patience:
			r.fail(fmt.Errorf("the server acknowledged nothing for %s", r.Patience))
		case next.Elapsed-lastReceived > r.Patience:
			r.fail(fmt.Errorf("the consumer received %d of %d acknowledged messages, and no more for %s", next.Received, next.Acknowledged, r.Patience))
		case r.OnProgress != nil:
			r.OnProgress(next)
		}
		last = next
	}
}
