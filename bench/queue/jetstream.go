package main

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// workQueue is a JetStream stream on disk, with one durable pull consumer that
// all share.
type workQueue struct {
	*load
	js jetstream.JetStream
}

func (l *load) jetStream(options ...jetstream.JetStreamOpt) (jetstream.JetStream, error) {
	conn, err := nats.Connect("nats://" + l.address)
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, options...)
}

func openJetStream(ctx context.Context, l *load) (_ broker, err error) {
	// The client's default. The server drops what waits in a much longer line.
	if l.unconfirmed = 4000; l.synced {
		// Each is synced by itself, so more gain nothing, and keep the consumers waiting.
		l.unconfirmed = 64
	}
	q := &workQueue{load: l}
	q.js, err = l.jetStream(jetstream.WithPublishAsyncMaxPending(maxUnconfirmed),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, _ *nats.Msg, err error) { l.confirm(err) }),
		jetstream.WithPublishAsyncAckHandler(func(jetstream.JetStream, *nats.Msg, *jetstream.PubAck) { l.confirm(nil) }))
	if err != nil {
		return nil, err
	}
	stream, err := q.js.CreateStream(ctx, jetstream.StreamConfig{Name: l.name, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage})
	if err != nil {
		return nil, err
	}
	_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: l.name, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: window})
	return q, err
}

func (q *workQueue) publish(_ context.Context, body []byte) error {
	_, err := q.js.PublishAsync(q.name, body)
	return err
}

func (q *workQueue) consume(ctx context.Context) error {
	js, err := q.jetStream()
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	consumer, err := js.Consumer(ctx, q.name, q.name)
	if err != nil {
		return err
	}
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		q.receive(m.Data())
		if err := m.Ack(); err != nil && ctx.Err() == nil {
			q.fail(err)
		}
	}, jetstream.PullMaxMessages(prefetch))
	if err != nil {
		return err
	}
	defer consuming.Stop()
	<-ctx.Done()
	return nil
}

func (q *workQueue) close() error {
	defer q.js.Conn().Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return q.js.DeleteStream(ctx, q.name)
}
