package main

import (
	"context"
	"fmt"

	"github.com/Azure/go-amqp"
)

// amqpQueue is a durable queue in ActiveMQ Artemis, over AMQP 1.0.
type amqpQueue struct {
	*load
	conn     *amqp.Conn
	sender   *amqp.Sender
	receipts chan amqp.SendReceipt
}

// asQueue has the broker create a queue, not a topic, for a new address.
var asQueue = []string{"queue"}

func (l *load) amqpSession(ctx context.Context) (*amqp.Conn, *amqp.Session, error) {
	conn, err := amqp.Dial(ctx, "amqp://"+l.address, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err != nil {
		return nil, nil, err
	}
	session, err := conn.NewSession(ctx, nil)
	return conn, session, err
}

func openAMQP(ctx context.Context, l *load) (broker, error) {
	conn, session, err := l.amqpSession(ctx)
	if err != nil {
		return nil, err
	}
	q := &amqpQueue{load: l, conn: conn, receipts: make(chan amqp.SendReceipt, maxUnconfirmed)}
	q.sender, err = session.NewSender(ctx, l.name, &amqp.SenderOptions{TargetCapabilities: asQueue, SettlementMode: amqp.SenderSettleModeUnsettled.Ptr()})
	if err != nil {
		return nil, err
	}
	go func() { // until close
		for receipt := range q.receipts {
			state, err := receipt.Wait(ctx)
			if _, accepted := state.(*amqp.StateAccepted); err == nil && !accepted {
				err = fmt.Errorf("the broker answered %v", state)
			}
			l.confirm(err)
		}
	}()
	return q, nil
}

func (q *amqpQueue) publish(ctx context.Context, body []byte) error {
	receipt, err := q.sender.SendWithReceipt(ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{body}}, nil)
	if err == nil {
		q.receipts <- receipt
	}
	return err
}

func (q *amqpQueue) consume(ctx context.Context) error {
	conn, session, err := q.amqpSession(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	receiver, err := session.NewReceiver(ctx, q.name, &amqp.ReceiverOptions{SourceCapabilities: asQueue, Credit: prefetch})
	for err == nil {
		var m *amqp.Message
		if m, err = receiver.Receive(ctx, nil); err == nil {
			q.receive(m.GetData())
			err = receiver.AcceptMessage(ctx, m)
		}
	}
	return err
}

// close leaves the queue, which is empty: AMQP has no way to delete one.
func (q *amqpQueue) close() error {
	close(q.receipts)
	return q.conn.Close()
}
