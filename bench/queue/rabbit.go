package main

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

// rabbit is a quorum queue, with publisher confirms.
type rabbit struct {
	*load
	conn    *amqp.Connection
	channel *amqp.Channel
}

func (l *load) rabbitChannel() (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.Dial("amqp://guest:guest@" + l.address)
	if err != nil {
		return nil, nil, err
	}
	channel, err := conn.Channel()
	return conn, channel, err
}

func openRabbit(_ context.Context, l *load) (_ broker, err error) {
	r := &rabbit{load: l}
	if r.conn, r.channel, err = l.rabbitChannel(); err != nil {
		return nil, err
	}
	const durable = true
	if _, err := r.channel.QueueDeclare(l.name, durable, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}); err != nil {
		return nil, err
	}
	confirmations := r.channel.NotifyPublish(make(chan amqp.Confirmation, maxUnconfirmed))
	go func() { // until the connection closes
		for c := range confirmations {
			var refused error
			if !c.Ack {
				refused = errors.New("the broker refused a message")
			}
			l.confirm(refused)
		}
	}()
	return r, r.channel.Confirm(false)
}

func (r *rabbit) publish(ctx context.Context, body []byte) error {
	return r.channel.PublishWithContext(ctx, "", r.name, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
}

func (r *rabbit) consume(ctx context.Context) error {
	conn, channel, err := r.rabbitChannel()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.ConsumeWithContext(ctx, r.name, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for d := range deliveries {
		r.receive(d.Body)
		// A Kafka client acknowledges a run of messages in one go, so this one may too.
		if d.DeliveryTag%ackRun == 0 {
			if err := d.Ack(true); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

const ackRun = 100

func (r *rabbit) close() error {
	_, err := r.channel.QueueDelete(r.name, false, false, false)
	return errors.Join(err, r.conn.Close())
}
