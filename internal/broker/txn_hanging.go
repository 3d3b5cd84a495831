package broker

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/tenure"
	"github.com/millrace-io/millrace/internal/txn"
)

// Hanging is a transaction that is open in a partition, and that no coordinator
// will end. Only the loss of a coordinator's data leaves one.
type Hanging struct {
	TxnPartition
	Producer int64
	Epoch    int16
	// Start is its first offset, at which readers of committed messages wait.
	Start     int64
	LastWrite time.Time
}

// pending is what one producer has open in one partition.
type pending struct {
	Hanging
	id partition.ID
}

type abortHangingRequest struct {
	ID       partition.ID `json:"id"`
	Producer txn.Producer `json:"producer"`
}

var abortHangingCall = ownerCall[abortHangingRequest, struct{}]{"txn.abort-hanging",
	func(b *Broker, ctx context.Context, r abortHangingRequest) (_ struct{}, err error) {
		stored := make(chan error, 1)
		marker := partition.Marker{Txn: partition.Txn{Producer: r.Producer.ID, Epoch: r.Producer.Epoch}, CoordinatorEpoch: -1}
		b.config.Router.EndTxn(ctx, r.ID, marker, func(err error) { stored <- err })
		select {
		case err = <-stored:
		case <-ctx.Done():
			err = partition.ErrOutcomeUnknown
		}
		if errors.Is(err, partition.ErrNotOwner) {
			err = tenure.ErrNotCoordinator // so that the call follows the partition
		}
		return struct{}{}, err
	}}

// pendingIn returns what is open in a partition on any node.
func (b *Broker) pendingIn(ctx context.Context, topic *catalog.Topic, index int32) (open []pending, err error) {
	id := topic.Partition(index)
	producers, err := b.config.Router.ProducersAnywhere(ctx, id)
	if err != nil && !errors.Is(err, partition.ErrDeleted) {
		return nil, fmt.Errorf("partition %d of %s: %w", index, ShortName(topic), unreached(err))
	}
	for _, p := range producers {
		if p.TxnStart >= 0 {
			open = append(open, pending{Hanging{TxnPartition{ShortName(topic), index}, p.ID, p.Epoch, p.TxnStart, time.UnixMilli(p.LastTimestamp)}, id})
		}
	}
	return open, nil
}

// coordinatorOf returns the active transaction that will end p, or nil.
func coordinatorOf(p pending, active []txn.Description) *txn.Description {
	for i, d := range active {
		if d.Writer == p.Producer && slices.Contains(d.Participants, p.id) {
			return &active[i]
		}
	}
	return nil
}

// stillPending reports whether p was open throughout since it was seen. If no
// coordinator knew of it meanwhile, it hangs: a partition is a participant from
// before its first write until after its marker.
func (b *Broker) stillPending(ctx context.Context, p pending) (bool, error) {
	topic := b.config.Catalog.TopicByID(p.id.Topic)
	if topic == nil {
		return false, nil
	}
	open, err := b.pendingIn(ctx, topic, p.Index)
	return slices.ContainsFunc(open, func(now pending) bool { return now.Producer == p.Producer && now.Start == p.Start }), err
}

// HangingTransactions searches one topic, or all of the namespace's if topic is
// empty, from any node. It asks every partition.
func (c *Caller) HangingTransactions(ctx context.Context, topic string) (hanging []Hanging, err error) {
	topics := make([]*catalog.Topic, 1)
	if topic == "" {
		var all iter.Seq[*catalog.Topic]
		all, err = c.Topics(ctx, "")
		topics = slices.Collect(all)
	} else {
		topics[0], err = c.Topic(ctx, topic)
	}
	if err != nil {
		return nil, err
	}
	if len(topics) == 1 && topics[0].Internal() {
		if err := c.checkTopic(access.Read, topics[0].ID); err != nil {
			return nil, err
		}
	}
	open, err := c.broker.pendingInAll(ctx, topics)
	if err != nil || len(open) == 0 {
		return nil, err
	}
	active, err := c.broker.listTxns(ctx, c.namespace, true)
	if err != nil {
		return nil, err
	}
	for _, p := range open {
		if coordinatorOf(p, active) != nil {
			continue
		}
		if hangs, err := c.broker.stillPending(ctx, p); err != nil {
			return nil, err
		} else if hangs {
			hanging = append(hanging, p.Hanging)
		}
	}
	return hanging, nil
}

func (b *Broker) pendingInAll(ctx context.Context, topics []*catalog.Topic) ([]pending, error) {
	count := 0
	for _, topic := range topics {
		count += int(topic.Partitions)
	}
	found := make([][]pending, count)
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxPeerCalls)
	rest := found
	for _, topic := range topics {
		for index := range topic.Partitions {
			into := &rest[index]
			calls.Go(func() (err error) {
				*into, err = b.pendingIn(ctx, topic, index)
				return err
			})
		}
		rest = rest[topic.Partitions:]
	}
	err := calls.Wait()
	return slices.Concat(found...), err
}

// findPending returns what a producer has open in a partition, and the transaction
// that will end it, which is nil if it hangs.
func (b *Broker) findPending(ctx context.Context, namespace string, topic *catalog.Topic, index int32, producer int64) (pending, *txn.Description, error) {
	notOpen := fmt.Errorf("%w: producer %d has nothing open in partition %d of %s", txn.ErrState, producer, index, ShortName(topic))
	open, err := b.pendingIn(ctx, topic, index)
	if err != nil {
		return pending{}, nil, err
	}
	i := slices.IndexFunc(open, func(p pending) bool { return p.Producer == producer })
	if i < 0 {
		return pending{}, nil, notOpen
	}
	active, err := b.listTxns(ctx, namespace, true)
	if d := coordinatorOf(open[i], active); err != nil || d != nil {
		return open[i], d, err
	}
	hangs, err := b.stillPending(ctx, open[i])
	if err == nil && !hangs {
		err = notOpen
	}
	return open[i], nil, err
}

// AbortHanging aborts a hanging transaction in one partition, from any node.
func (c *Caller) AbortHanging(ctx context.Context, topicName string, index int32, producer int64, dryRun bool) (Hanging, error) {
	if err := c.CheckHere(access.Alter); err != nil {
		return Hanging{}, err
	}
	lookup := c.Lookup(access.Write)
	topic, err := lookup.Topic(ctx, topicName)
	if err == nil {
		_, err = lookup.Partition(ctx, topic, index)
	}
	if err != nil {
		return Hanging{}, err
	}
	p, d, err := c.broker.findPending(ctx, c.namespace, topic, index, producer)
	switch {
	case err != nil:
		return Hanging{}, err
	case d != nil:
		return Hanging{}, fmt.Errorf("%w: it is not hanging, but part of transaction %s, which is %s", txn.ErrState, d.ID, d.State)
	case dryRun:
		return p.Hanging, nil
	}
	return p.Hanging, c.abortHanging(ctx, p)
}

// AbortInPartition aborts what a producer has open in a partition, from any node.
// If that is part of a coordinator's transaction, all of that is aborted, so that
// the rest cannot commit without it.
func (c *Caller) AbortInPartition(ctx context.Context, topic *catalog.Topic, index int32, who txn.Producer) error {
	if err := c.CheckHere(access.Alter); err != nil {
		return err
	}
	if err := c.checkTopic(access.Write, topic.ID); err != nil {
		return err
	}
	p, d, err := c.broker.findPending(ctx, c.namespace, topic, index, who.ID)
	switch {
	case err != nil:
		return err
	case p.Epoch != who.Epoch:
		return fmt.Errorf("%w: its transaction is open at epoch %d", partition.ErrStaleProducer, p.Epoch)
	case d == nil:
		return c.abortHanging(ctx, p)
	}
	key := txn.Key{Namespace: c.namespace, ID: d.ID}
	_, err = askTxn(ctx, c, key, abortTxnCall, abortTxnRequest{Key: key, Only: who})
	if err == nil {
		c.auditChange("abort transaction", access.Transaction, d.ID, "")
	}
	return err
}

func (c *Caller) abortHanging(ctx context.Context, p pending) error {
	_, err := abortHangingCall.at(ctx, c.broker, p.id, abortHangingRequest{p.id, txn.Producer{ID: p.Producer, Epoch: p.Epoch}})
	if err != nil {
		return fmt.Errorf("abort in partition %d of %s: %w", p.Index, p.Topic, unreached(err))
	}
	c.broker.config.Logger.Warn("an operator aborted a hanging transaction", "topic", p.Topic, "partition", p.Index, "producer", p.Producer, "offset", p.Start)
	c.auditChange("abort hanging transaction", access.Topic, p.Topic, "partition=%d producer=%d", p.Index, p.Producer)
	return nil
}
