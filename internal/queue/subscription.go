package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/partition"
)

// MaxSubscriptions bounds a topic's durable subscriptions.
const MaxSubscriptions = 1000

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }

// Create makes a durable subscription, and fixes its start in every partition.
func (e *Engine) Create(ctx context.Context, topic *catalog.Topic, name string, terms catalog.Terms) (*catalog.Subscription, error) {
	terms, err := e.storable(terms)
	if err = cmp.Or(CheckName(name), err); err != nil {
		return nil, err
	}
	return e.create(ctx, &catalog.Subscription{Topic: topic.ID, Name: name, Terms: terms, Partitions: topic.Partitions})
}

func (e *Engine) create(ctx context.Context, sub *catalog.Subscription, conditions ...meta.Condition) (*catalog.Subscription, error) {
	cat := e.config.Catalog
	if len(cat.SubscriptionsOf(sub.Topic)) >= MaxSubscriptions && !cat.Subscriptions.Get(sub.Key()).Exists() {
		return nil, fmt.Errorf("%w: the topic has %d", ErrLimit, MaxSubscriptions)
	}
	n, err := e.ids.Next(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	sub.ID, sub.Since = catalog.SubscriptionID(n), cat.Revision()
	revision, err := cat.Commit(ctx, append(conditions, cat.Subscriptions.Is(sub.Key(), 0)), cat.Subscriptions.Put(sub))
	switch {
	case errors.Is(err, meta.ErrConflict):
		return nil, fmt.Errorf("%w: %s", ErrExists, sub.Name)
	case err != nil:
		return nil, unavailable(err)
	}
	e.config.Logger.Info("created a subscription", "topic", e.topicName(sub.Topic), "subscription", sub.Name, "type", sub.Type)
	if sub.Start.From == catalog.FromStart && !e.tracked(sub.Topic) {
		return sub, nil // nothing depends on when the owners hear of it
	}
	return sub, e.announce(ctx, sub, revision)
}

func (e *Engine) tracked(id partition.TopicID) bool {
	topic := e.config.Catalog.TopicByID(id)
	return topic != nil && topic.Backlog().Tracked()
}

// Alter changes a subscription's terms, such as Paused. change may be called again.
func (e *Engine) Alter(ctx context.Context, sub *catalog.Subscription, change func(*catalog.Terms)) (*catalog.Subscription, error) {
	var after catalog.Subscription
	revision, err := e.transact(ctx, sub, func(before *catalog.Subscription) (_ meta.Op, err error) {
		if after = *before; before.Webhook != nil {
			after.Webhook = new(*before.Webhook)
		}
		change(&after.Terms)
		after.Terms, err = e.storable(after.Terms)
		if err == nil && (after.Type != before.Type || after.Selector != before.Selector || after.Start != before.Start) {
			err = fmt.Errorf("%w: a subscription's type, selector and start are fixed when it is created", ErrInvalid)
		}
		return e.config.Catalog.Subscriptions.Put(&after), err
	})
	if err != nil {
		return nil, err
	}
	return &after, e.announce(ctx, &after, revision)
}

// Delete deletes a subscription, whether or not it has consumers.
func (e *Engine) Delete(ctx context.Context, sub *catalog.Subscription) error {
	revision, err := e.transact(ctx, sub, func(*catalog.Subscription) (meta.Op, error) {
		return e.config.Catalog.Subscriptions.Delete(sub.Key()), nil
	})
	if err != nil {
		return err
	}
	e.config.Logger.Info("deleted a subscription", "topic", e.topicName(sub.Topic), "subscription", sub.Name)
	_ = e.announce(ctx, sub, revision) // an owner that this misses finds out for itself
	return nil
}

// transact commits what plan makes of a subscription, and plans again if it changed.
func (e *Engine) transact(ctx context.Context, sub *catalog.Subscription, plan func(*catalog.Subscription) (meta.Op, error)) (int64, error) {
	for cat := e.config.Catalog; ; {
		now := cat.Subscriptions.Get(sub.Key())
		if !now.Exists() || now.Value.ID != sub.ID {
			return 0, fmt.Errorf("%w: %s", ErrNotFound, sub.Name)
		}
		op, err := plan(now.Value)
		if err != nil {
			return 0, err
		}
		switch revision, err := cat.Commit(ctx, []meta.Condition{cat.Subscriptions.Is(sub.Key(), now.Revision)}, op); {
		case err == nil:
			return revision, nil
		case !errors.Is(err, meta.ErrConflict):
			return 0, unavailable(err)
		}
	}
}

type followRequest struct {
	ID       partition.ID `json:"id"`
	Revision int64        `json:"revision"`
}

var followCall = peerCall[followRequest, struct{}]{"queue.follow",
	func(e *Engine, ctx context.Context, r followRequest) (none struct{}, err error) {
		if err := e.config.Catalog.Await(ctx, r.Revision); err != nil {
			return none, unavailable(err)
		}
		s, err := e.open(ctx, r.ID)
		if err != nil {
			return none, err
		}
		defer s.unlock()
		if err = s.follow(ctx); moved(err) && !errors.Is(err, partition.ErrDeleted) {
			err = errMoved // it is safe to repeat
		}
		return none, err
	}}

// announce returns once every partition of a subscription acts on a revision.
func (e *Engine) announce(ctx context.Context, sub *catalog.Subscription, revision int64) error {
	topic := e.config.Catalog.TopicByID(sub.Topic)
	if topic == nil {
		return outward(partition.ErrDeleted)
	}
	return inParallel(int(topic.Partitions), func(i int) error {
		id := topic.Partition(int32(i))
		_, err := followCall.at(ctx, e, id, followRequest{id, revision})
		return err
	})
}
