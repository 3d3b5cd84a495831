package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue"
	"github.com/millrace-io/millrace/internal/txn"
)

// startQueues starts a topic with a shared and a key-shared subscription, a
// publisher, and two workers for each. Their calls go to any node.
func (w *world) startQueues(ctx context.Context, d *dice) {
	q, c := w.tasks, w.newClient(d)
	q.topic = &catalog.Topic{Partitions: int32(d.between(1, 3)), Class: pick(d, w.safeClasses()...), Settings: map[string]string{
		"retention.ms": "-1", "retention.acknowledged": pick(d, "keep", "delete", "delete"),
	}}
	w.addTopic(&topic{Topic: q.topic})
	for _, terms := range []catalog.Terms{
		{Type: catalog.Shared, MaxDeliveries: pick(d, 3, -1)}, {Type: catalog.KeyShared, MaxDeliveries: -1},
	} {
		terms.Lease, terms.MaxBackoff = pick(d, time.Second, 2*time.Second), time.Second
		q.subscriptions = append(q.subscriptions, c.subscribe(terms))
	}
	w.clients.Go(func() { c.publishTasks(ctx) })
	for i := range 4 {
		k := &worker{client: w.newClient(d), sub: q.subscriptions[i%2]}
		if i >= 2 {
			k.who.ID, k.transactor = fmt.Sprint("worker", i), newTransactor(k.client, i)
		}
		w.clients.Go(func() {
			for k.rest(ctx) {
				k.work(k.dice.upTo(time.Second))
			}
		})
	}
}

func (c *client) subscribe(terms catalog.Terms) (sub *catalog.Subscription) {
	topic, name := c.tasks.topic, string(terms.Type)
	c.eventually("a subscription to be made", func() error {
		return c.callAny(func(ctx context.Context, node *services) (err error) {
			if sub, err = node.queues.Create(ctx, topic, name, terms); errors.Is(err, queue.ErrExists) {
				sub, err = c.catalog.Subscriptions.Get(catalog.SubscriptionKey(topic.ID, name)).Value, nil
			}
			return err
		})
	})
	return sub
}

// publishTasks sends each message until it is acknowledged, and relies on its id to
// have it stored once.
func (c *client) publishTasks(ctx context.Context) {
	q := c.tasks
	for c.rest(ctx) {
		messages := make([]message.Message, c.dice.between(1, 4))
		for i := range messages {
			serial := c.lastID.Add(1)
			m := message.Message{
				ID: fmt.Sprint("task", serial), Key: fmt.Appendf(nil, "key%d", c.dice.intN(12)),
				Value: fmt.Appendf(nil, "%0*d%s", serialDigits, serial, strings.Repeat(".", c.dice.intN(2000))),
			}
			// What is meant to go out of turn has a key to itself.
			switch c.dice.intN(10) {
			case 0:
				m.Key, m.DeliverAt = []byte(m.ID), time.Now().Add(c.dice.upTo(3*time.Second)).UnixMilli()
			case 1:
				m.Key, m.Priority = []byte(m.ID), new(c.dice.intN(10))
			}
			messages[i] = m
			q.locked(func() { q.sent[serial] = &task{Message: m} })
		}
		c.eventually("the queue to take a message", func() error {
			return c.callAny(func(ctx context.Context, node *services) error {
				sent, err := node.broker.Send(ctx, q.topic, broker.AnyPartition, messages)
				for i, s := range sent {
					if err = errors.Join(err, s.Err); s.Err == nil {
						q.locked(func() { q.place(messages[i], position{s.Partition, s.Offset}) })
					}
					if s.Duplicate {
						c.count("message id recognised")
					}
				}
				return err
			})
		})
	}
}

// worker consumes one subscription.
type worker struct {
	*client
	sub *catalog.Subscription
	who queue.Consumer
	// transactor, if set, makes some of its acknowledgements.
	transactor *transactor
	// diligent has it acknowledge everything.
	diligent bool
}

// work receives some messages, and settles most of them. Any call may fail.
func (k *worker) work(wait time.Duration) (received int) {
	var leases []lease
	suspect, askedAt := false, time.Now()
	_ = k.callAny(func(ctx context.Context, node *services) error {
		deliveries, err := node.queues.Receive(ctx, queue.Only(k.sub), k.who, queue.Want{Messages: pick(k.dice, 1, 10, 100)}, wait)
		for _, d := range deliveries {
			l := lease{d, k.sub, askedAt}
			leases, suspect = append(leases, l), k.tasks.delivered(l) || suspect
		}
		return err
	})
	switch {
	case len(leases) == 0:
	case suspect || k.diligent:
		k.settle(leases, func() queue.Outcome { return queue.Accept })
	case k.transactor != nil && k.dice.chance(0.4):
		_ = k.transactor.transact(func(x *transaction) error { return k.acceptIn(x, leases) })
	default:
		// The leases of those that it ignores run out, as may those that it is slow with.
		time.Sleep(k.dice.upTo(pick(k.dice, 0, 0, 0, 100*time.Millisecond, 1500*time.Millisecond)))
		k.settle(slices.DeleteFunc(slices.Clone(leases), func(lease) bool { return k.dice.chance(0.1) }), func() queue.Outcome {
			if k.sub.Type == catalog.Shared && k.dice.chance(0.05) {
				return queue.Reject
			}
			return pick(k.dice, queue.Accept, queue.Accept, queue.Accept, queue.Accept, queue.Accept, queue.Release, queue.Extend)
		})
	}
	return len(leases)
}

func (k *worker) settle(leases []lease, choose func() queue.Outcome) {
	_ = k.callAny(func(ctx context.Context, node *services) error {
		verdicts := make([]queue.Verdict, len(leases))
		for i, l := range leases {
			verdicts[i] = queue.Verdict{Receipt: l.Receipt, Outcome: choose(), Delay: k.dice.upTo(500 * time.Millisecond)}
			if verdicts[i].Outcome == queue.Accept {
				k.tasks.willAccept(l)
			}
		}
		errs := node.queues.Settle(ctx, partition.Txn{}, verdicts)
		for i, l := range leases {
			switch {
			case errs != nil && errors.Is(errs[i], queue.ErrStale):
				k.count("stale acknowledgement")
			case (errs == nil || errs[i] == nil) && verdicts[i].Outcome == queue.Accept:
				k.tasks.accepted(l)
			}
		}
		return nil
	})
}

// acceptIn acknowledges in a transaction, which it may then abort.
func (k *worker) acceptIn(x *transaction, leases []lease) error {
	t, who := k.transactor, k.transactor.session.Producer
	var ids []partition.ID
	var verdicts []queue.Verdict
	for _, l := range leases {
		ids, verdicts = append(ids, l.Receipt.Partition), append(verdicts, queue.Verdict{Receipt: l.Receipt})
	}
	in := partition.Txn{Producer: who.ID, Epoch: who.Epoch}
	err := t.coordinate(k.client, 0.1, func(ctx context.Context, txns *txn.Coordinator) (err error) {
		in.Number, err = txns.Add(ctx, t.key, who, ids)
		return err
	})
	if err == nil {
		err = k.callAny(func(ctx context.Context, node *services) error {
			return errors.Join(node.queues.Settle(ctx, in, verdicts)...)
		})
	}
	if err != nil || k.dice.chance(0.3) {
		t.giveUp(x)
		return err
	}
	for _, l := range leases {
		k.tasks.willAccept(l)
	}
	if err := t.end(x, committed, 0.2); err != nil {
		return err
	}
	for _, l := range leases {
		k.tasks.accepted(l)
	}
	k.count("acknowledged in a transaction")
	return nil
}

// drainQueues wants every message that nobody has acknowledged to be delivered, and
// nothing left after that. It returns the size of what is kept.
func (c *client) drainQueues() (keptBytes int64) {
	q := c.tasks
	// One loop, since a late marker is freed only once consumers have come to it.
	c.eventually("the queues to empty", func() (err error) {
		for _, sub := range q.subscriptions {
			err = errors.Join(err, c.drain(sub))
		}
		keptBytes = 0
		for i := range q.topic.Partitions {
			err = errors.Join(err, c.call(q.topic.Partition(i), func(ctx context.Context, node *services) error {
				bounds, err := node.router.Bounds(ctx, q.topic.Partition(i))
				keptBytes += bounds.Bytes
				return err
			}))
		}
		if err == nil && keptBytes > 0 && q.topic.Settings["retention.acknowledged"] == "delete" {
			err = fmt.Errorf("%d acknowledged bytes are kept", keptBytes)
		}
		return err
	})
	return keptBytes
}

func (c *client) drain(sub *catalog.Subscription) error {
	k := &worker{client: c, sub: sub, diligent: true}
	for k.work(0) > 0 {
	}
	return errors.Join(c.tasks.checkSettled(sub), c.callAny(func(ctx context.Context, node *services) error {
		status, err := node.queues.Describe(ctx, sub)
		if err == nil && (status.Partial || status.Backlog > 0) {
			err = fmt.Errorf("%s stands at %+v", sub.Name, status)
		}
		return err
	}))
}
