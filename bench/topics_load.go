//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	spreadMessageBytes = 1024
	// topicsPerProducer is kept this low because the client copies its table of
	// topics for each new one.
	topicsPerProducer = 1000
	// spreadBufferedBytes is what one client buffers in the other rows. Here the
	// producers divide it, or their buffers would gather larger batches.
	spreadBufferedBytes = 16 << 20
	spreadPatience      = 2 * time.Minute
)

// spread is a load of producers that each send one message to each of their
// topics in turn, as fast as the server accepts.
type spread struct {
	clients  []*kgo.Client
	ctx      context.Context
	fail     context.CancelCauseFunc
	sending  errgroup.Group
	stopping atomic.Bool
	acked    atomic.Int64
	sent     []int64 // by topic
}

func newSpreadClient(brokers []string, bufferedBytes int) (*kgo.Client, error) {
	const backOff = 50 * time.Millisecond
	return kgo.NewClient(
		kgo.SeedBrokers(brokers...), kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(int) time.Duration { return backOff }), kgo.MetadataMinAge(backOff),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(1_000_000),
		kgo.MaxBufferedBytes(bufferedBytes), kgo.MaxBufferedRecords(math.MaxInt32), kgo.ProducerLinger(5*time.Millisecond),
		kgo.StopProducerOnDataLossDetected(),
	)
}

// startSpread returns once every topic has taken a message. The caller must close
// the result.
func startSpread(ctx context.Context, brokers, topics []string) (*spread, error) {
	s := &spread{sent: make([]int64, len(topics))}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	shares := slices.Collect(slices.Chunk(topics, topicsPerProducer))
	bufferedBytes := max(spreadBufferedBytes/len(shares), spreadMessageBytes)
	var starting sync.WaitGroup
	started := make(chan struct{})
	for i, share := range shares {
		client, err := newSpreadClient(brokers, bufferedBytes)
		if err != nil {
			s.fail(err)
			break
		}
		s.clients = append(s.clients, client)
		starting.Add(1)
		s.sending.Go(func() error {
			p := s.newProducer(client, bufferedBytes, share, s.sent[i*topicsPerProducer:])
			p.introduce()
			starting.Done()
			<-started
			for s.running() {
				p.sendRound()
			}
			return client.Flush(s.ctx)
		})
	}
	defer s.bePatient()()
	starting.Wait()
	close(started)
	if s.ctx.Err() != nil {
		s.close()
		return nil, context.Cause(s.ctx)
	}
	return s, nil
}

// bePatient fails the load unless the result is called in time.
func (s *spread) bePatient() (done func() bool) {
	return time.AfterFunc(spreadPatience, func() { s.fail(fmt.Errorf("the producers have waited %s", spreadPatience)) }).Stop
}

func (s *spread) running() bool { return !s.stopping.Load() && s.ctx.Err() == nil }

// finish waits for every acknowledgement, and returns how many each topic gave.
func (s *spread) finish() ([]int64, error) {
	defer s.bePatient()()
	s.stopping.Store(true)
	if err := s.sending.Wait(); err != nil || s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	return s.sent, nil
}

func (s *spread) close() {
	s.fail(nil)
	_ = s.sending.Wait() // finish has reported it
	for _, client := range s.clients {
		client.Close()
	}
}

type spreadProducer struct {
	*spread
	client *kgo.Client
	topics []string
	sent   []int64
	// free holds more records than the client will buffer, so that sending
	// allocates nothing and draws no random numbers.
	free    chan *kgo.Record
	promise func(*kgo.Record, error)
}

func (s *spread) newProducer(client *kgo.Client, bufferedBytes int, topics []string, sent []int64) *spreadProducer {
	p := &spreadProducer{spread: s, client: client, topics: topics, sent: sent, free: make(chan *kgo.Record, 2*bufferedBytes/spreadMessageBytes)}
	for range cap(p.free) {
		record := &kgo.Record{Value: make([]byte, spreadMessageBytes)}
		_, _ = rand.Read(record.Value) // never fails
		p.free <- record
	}
	p.promise = func(record *kgo.Record, err error) {
		s.answer(record, err)
		p.free <- record
	}
	return p
}

func (s *spread) answer(record *kgo.Record, err error) {
	if err != nil {
		s.fail(fmt.Errorf("publish to %s: %w", record.Topic, err))
	} else {
		s.acked.Add(1)
	}
}

// introduce has the client learn its topics. Empty messages all fit its buffer, so
// it asks about them together.
func (p *spreadProducer) introduce() {
	for i, topic := range p.topics {
		p.client.Produce(p.ctx, &kgo.Record{Topic: topic}, p.answer)
		p.sent[i]++
	}
	_ = p.client.Flush(p.ctx) // it fails only if the load has
}

func (p *spreadProducer) sendRound() {
	for i := 0; i < len(p.topics) && p.running(); i++ {
		record := <-p.free
		*record = kgo.Record{Topic: p.topics[i], Value: record.Value}
		p.client.Produce(p.ctx, record, p.promise)
		p.sent[i]++
	}
}
