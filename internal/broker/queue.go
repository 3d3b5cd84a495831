package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/queue"
)

// A queue named jobs is the topic queue.jobs, and its subscription named queue.
const QueuePrefix, QueueSubscription = "queue.", "queue"

// Queues is the door to one namespace's queues and subscriptions. Topics go by their
// short names. Calls work on any node unless they say otherwise, and fail with package
// queue's errors, ErrUnknownTopic, ErrTopicExists, ErrInvalidName or ErrUnavailable.
type Queues struct {
	broker *Broker
	engine *queue.Engine
	caller *Caller
}

// Queues returns the door to the caller's.
func (c *Caller) Queues() Queues { return Queues{c.broker, c.broker.config.Queues, c} }

// lookup is for a call that has checked its rights.
func (q Queues) lookup() Lookup { return q.caller.unchecked().Lookup(access.Describe) }

func (q Queues) unchecked() Queues { return q.caller.unchecked().Queues() }

// CreateQueue makes the topic, which spec names without QueuePrefix, and its
// subscription. It has one partition by default. It completes a queue that has only
// its topic.
func (q Queues) CreateQueue(ctx context.Context, spec TopicSpec, terms catalog.Terms) (Sub, error) {
	if err := CheckName(spec.Name); err != nil {
		return Sub{}, err
	}
	spec.Name = QueuePrefix + spec.Name
	if err := q.caller.checkCreate(spec.Name); err != nil {
		return Sub{}, err
	}
	if err := q.vouch(spec.Name, QueueSubscription, catalog.Terms{}, &terms); err != nil {
		return Sub{}, err
	}
	return q.unchecked().createQueue(ctx, spec, terms)
}

func (q Queues) createQueue(ctx context.Context, spec TopicSpec, terms catalog.Terms) (Sub, error) {
	terms, err := queue.CheckTerms(terms)
	if err = cmp.Or(err, checkDeadLetter(spec.Name, terms)); err != nil {
		return Sub{}, err
	}
	settings := map[string]string{"retention.acknowledged": "delete", "retention.ms": "-1"}
	maps.Copy(settings, spec.Settings)
	spec.Settings, spec.Partitions = settings, cmp.Or(spec.Partitions, 1)
	_, exists := q.caller.CreateTopic(ctx, spec)
	switch {
	case exists != nil && (spec.DryRun || !errors.Is(exists, ErrTopicExists)):
		return Sub{}, exists
	case spec.DryRun:
		return Sub{&catalog.Subscription{Name: QueueSubscription, Terms: terms, Partitions: spec.Partitions}, spec.Name}, nil
	}
	sub, err := q.Create(ctx, spec.Name, QueueSubscription, terms)
	if errors.Is(err, queue.ErrExists) {
		if exists != nil {
			return Sub{}, exists
		}
		return q.Find(ctx, spec.Name, QueueSubscription)
	}
	return sub, err
}

// ListQueues returns the queues by name.
func (q Queues) ListQueues(ctx context.Context) ([]Sub, error) {
	subs, err := q.List(ctx, "", QueueSubscription)
	return slices.DeleteFunc(subs, func(s Sub) bool { return !strings.HasPrefix(s.TopicName, QueuePrefix) }), err
}

// DeleteQueue deletes a queue and its messages, but not its dead letters.
func (q Queues) DeleteQueue(ctx context.Context, name string, dryRun bool) error {
	_, err := q.caller.DeleteTopic(ctx, QueuePrefix+name, dryRun)
	return err
}

// Cancel keeps a delayed message from every subscription.
func (q Queues) Cancel(ctx context.Context, topic string, index int32, offset int64) error {
	if err := q.caller.check(access.Write, access.Topic, topic); err != nil {
		return err
	}
	lookup := q.lookup()
	t, err := q.topic(ctx, &lookup, topic)
	if err != nil {
		return err
	}
	id, err := lookup.Partition(ctx, t, index)
	if err != nil {
		return fmt.Errorf("%w: %s has none numbered %d", err, topic, index)
	}
	return q.engine.Cancel(ctx, id, offset)
}

// topic finds one that can have subscriptions.
func (q Queues) topic(ctx context.Context, lookup *Lookup, name string) (*catalog.Topic, error) {
	topic, err := lookup.Topic(ctx, name)
	if err != nil {
		return nil, err
	}
	return topic, checkWritable(topic)
}
