// Package bench puts a measured load on any server that speaks the Kafka
// protocol.
//
// A run creates topics of its own, publishes random, uncompressed messages with
// acks=all and idempotence, and deletes those topics and its groups. It never
// writes to or deletes one that it did not create.
//
// With a rate, message n is due n/rate seconds after the start, and its latency
// counts from then, however late the client could send it. So a stall is
// charged to every message that it delayed. A run that consumes fails unless it
// receives each message once, in its producer's order within a partition. With
// transactions, one follows another, and the consumer reads only what is committed.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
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
	// ClientOptions are for TLS and logins.
	ClientOptions []kgo.Opt
	// Topic must not exist yet. Empty picks a random name. Several topics have
	// numbers added to it.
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
	case c.BacklogBytes > 0 && c.Messages > 0:
		return errors.New("a run with a backlog ends after a duration, not a number of messages")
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

	own, err := newEstate(cfg)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, own.close(ctx, cfg.Keep)) }()
	if err := own.createTopics(ctx, cfg); err != nil {
		return Result{}, err
	}
	if err := own.awaitLeaders(ctx, cfg); err != nil {
		return Result{}, err
	}
	cfg.Topic = own.topics[0]
	return load(ctx, cfg, own)
}

func (c Config) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID("millrace-bench"),
		kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(int) time.Duration { return backOff }),
		kgo.MetadataMinAge(backOff),
	}, c.ClientOptions, opts)...)
}

// run is what the producers and the consumers share.
type run struct {
	Config
	start      time.Time
	fail       context.CancelCauseFunc
	publishers []*producer
	consumers  []*consumer
	readings   []*reading
	backlog    backlog

	// measureFrom is set once, by the first producer to pass the warm-up.
	firstMeasure sync.Once
	measured     bool
	measureFrom  time.Duration
}

func (r *run) now() time.Duration { return time.Since(r.start) }

func load(ctx context.Context, cfg Config, own *estate) (Result, error) {
	ctx, fail := context.WithCancelCause(ctx)
	r := &run{Config: cfg, fail: fail, backlog: backlog{built: make(chan struct{})}}
	var tasks sync.WaitGroup
	defer r.closeClients(ctx)
	defer tasks.Wait()
	defer fail(nil)
	if err := r.openClients(ctx, own); err != nil {
		return Result{}, err
	}

	r.start = time.Now()
	for _, c := range r.consumers {
		tasks.Go(func() { c.receive(ctx) })
	}
	tasks.Go(func() { r.watch(ctx) })
	if r.BacklogBytes > 0 {
		tasks.Go(func() { r.buildAndDrain(ctx) })
	}
	var sending sync.WaitGroup
	for _, p := range r.publishers {
		sending.Go(func() {
			p.send(ctx)
			_ = p.client.Flush(ctx) // fails only if ctx has ended
		})
	}
	sending.Wait()
	if err := r.awaitAll(ctx); err != nil {
		return Result{}, err
	}
	if !r.measured {
		return Result{}, errors.New("the run ended during its warm-up: send more messages or shorten the warm-up")
	}
	if cfg.OnDone != nil {
		cfg.OnDone()
	}
	fail(nil)
	tasks.Wait()
	return r.summarise(), nil
}

func (r *run) openClients(ctx context.Context, own *estate) error {
	for i := range r.producers() {
		p, err := newProducer(ctx, r, i, own.topics[i%len(own.topics)])
		if err != nil {
			return err
		}
		r.publishers = append(r.publishers, p)
	}
	for i := range len(own.topics) * r.copies() {
		topic := i % len(own.topics)
		read, group := &reading{tally: newTally(r.Workload, topic), topic: own.topics[topic]}, ""
		if r.readings = append(r.readings, read); r.Groups > 0 {
			group = own.newGroup()
		}
		for range max(1, r.Members) {
			c, err := newConsumer(r, read, group)
			if err != nil {
				return err
			}
			r.consumers = append(r.consumers, c)
		}
	}
	return own.awaitGroups(ctx, r.Workload)
}

func (r *run) closeClients(ctx context.Context) {
	var closing sync.WaitGroup
	for _, p := range r.publishers {
		closing.Go(func() { p.close(ctx) })
	}
	for _, c := range r.consumers {
		closing.Go(c.client.Close)
	}
	closing.Wait()
}

// counts sums over the clients. received and readable count each copy.
type counts struct {
	sent, acked, readable, received int64
	committing                      bool
}

func (r *run) counts() (n counts) {
	for _, read := range r.readings {
		n.received += read.received.Load()
	}
	for _, p := range r.publishers {
		n.acked, n.sent = n.acked+p.acked.Load(), n.sent+p.sent.Load()
		n.readable += p.readable() * int64(r.copies())
		n.committing = n.committing || p.committing.Load()
	}
	return n
}

// watch reports progress, and ends a run that makes none.
func (r *run) watch(ctx context.Context) {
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
		n := r.counts()
		next := Progress{Elapsed: r.now(), Acknowledged: n.acked, Received: n.received}
		next.WarmingUp = last.Elapsed < r.WarmUp
		next.PerSecond = float64(next.Acknowledged-last.Acknowledged) / (next.Elapsed - last.Elapsed).Seconds()
		if next.Acknowledged > last.Acknowledged || n.acked >= n.sent && !n.committing {
			lastAcked = next.Elapsed
		}
		if n.received > last.Received || n.received >= n.readable || r.backlog.building.Load() {
			lastReceived = next.Elapsed
		}
		switch {
		case next.Elapsed-lastAcked > r.Patience:
			r.fail(fmt.Errorf("the server acknowledged nothing for %s", r.Patience))
		case next.Elapsed-lastReceived > r.Patience:
			r.fail(fmt.Errorf("the consumer received %d of %d acknowledged messages, and no more for %s", n.received, n.readable, r.Patience))
		case r.OnProgress != nil:
			r.OnProgress(next)
		}
		last = next
	}
}
