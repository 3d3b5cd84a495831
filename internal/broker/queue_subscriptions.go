package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/queue"
)

// Sub is a subscription as it was when found, and its topic.
type Sub struct {
	*catalog.Subscription
	TopicName string
}

// Create makes a durable subscription.
func (q Queues) Create(ctx context.Context, topic, name string, terms catalog.Terms) (Sub, error) {
	lookup := q.broker.Lookup(q.namespace)
	_ = lookup.Refresh(ctx) // the topic may have gained partitions
	t, err := q.topic(ctx, &lookup, topic)
	if err = cmp.Or(err, checkDeadLetter(topic, terms)); err != nil {
		return Sub{}, err
	}
	sub, err := q.engine.Create(ctx, t, name, terms)
	return Sub{sub, topic}, err
}

// Find returns a durable subscription. It is cheap when there is one.
func (q Queues) Find(ctx context.Context, topic, name string) (Sub, error) {
	for lookup, refreshed := q.broker.Lookup(q.namespace), false; ; refreshed = true {
		t, err := q.topic(ctx, &lookup, topic)
		if err != nil {
			return Sub{}, err
		}
		if sub := q.broker.config.Catalog.Subscriptions.Get(catalog.SubscriptionKey(t.ID, name)); sub.Exists() {
			return Sub{sub.Value, topic}, nil
		}
		if refreshed {
			return Sub{}, fmt.Errorf("%w: %.300s of topic %s", queue.ErrNotFound, name, topic)
		}
		if err := lookup.Refresh(ctx); err != nil {
			return Sub{}, err
		}
	}
}

// Ensure is Find, or else Create. One that exists keeps its own terms.
func (q Queues) Ensure(ctx context.Context, topic, name string, terms catalog.Terms) (Sub, error) {
	sub, err := q.Find(ctx, topic, name)
	if errors.Is(err, queue.ErrNotFound) {
		if sub, err = q.Create(ctx, topic, name, terms); errors.Is(err, queue.ErrExists) {
			return q.Find(ctx, topic, name)
		}
	}
	return sub, err
}

// List returns durable subscriptions by topic and name. An empty topic or name is any.
func (q Queues) List(ctx context.Context, topic, name string) ([]Sub, error) {
	if err := CheckNamespace(q.namespace); err != nil {
		return nil, err
	}
	cat, lookup, subs := q.broker.config.Catalog, q.broker.Lookup(q.namespace), []Sub{}
	_ = lookup.Refresh(ctx) // what this node last heard is the next best thing
	if topic != "" {
		if _, err := lookup.Topic(ctx, topic); err != nil {
			return nil, err
		}
	}
	for _, sub := range cat.Subscriptions.All() {
		t := cat.TopicByID(sub.Value.Topic)
		if t != nil && within(q.namespace, t) && cmp.Or(topic, ShortName(t)) == ShortName(t) && cmp.Or(name, sub.Value.Name) == sub.Value.Name {
			subs = append(subs, Sub{sub.Value, ShortName(t)})
		}
	}
	slices.SortFunc(subs, func(a, b Sub) int { return cmp.Or(cmp.Compare(a.TopicName, b.TopicName), cmp.Compare(a.Name, b.Name)) })
	return subs, nil
}

// Alter changes a subscription's terms, which is also how to pause it.
func (q Queues) Alter(ctx context.Context, s Sub, change func(*catalog.Terms)) (Sub, error) {
	var refused error
	after, err := q.engine.Alter(ctx, s.Subscription, func(terms *catalog.Terms) {
		changed := *terms
		change(&changed)
		if refused = checkDeadLetter(s.TopicName, changed); refused == nil {
			*terms = changed
		}
	})
	return Sub{after, s.TopicName}, cmp.Or(refused, err)
}

// Delete deletes a subscription, whether or not it has consumers.
func (q Queues) Delete(ctx context.Context, s Sub) error {
	if s.Pattern != "" && q.broker.config.Catalog.Patterns.Get(q.pattern(s.Name).Key()).Value.Expression == s.Pattern {
		return fmt.Errorf("%w: the pattern %s made %s and would make it again, so delete the pattern", queue.ErrInvalid, s.Pattern, s.Name)
	}
	return q.engine.Delete(ctx, s.Subscription)
}

// Describe is queue.Engine's.
func (q Queues) Describe(ctx context.Context, s Sub) (queue.Status, error) {
	return q.engine.Describe(ctx, s.Subscription)
}

// Browse is queue.Engine's.
func (q Queues) Browse(ctx context.Context, s Sub, b queue.Browse) (page []queue.Browsed, next *queue.Browse, err error) {
	return q.engine.Browse(ctx, s.Subscription, b)
}

// Seek is queue.Engine's.
func (q Queues) Seek(ctx context.Context, s Sub, seek queue.Seek) ([]queue.Moved, error) {
	return q.engine.Seek(ctx, s.Subscription, seek)
}

// Skip is queue.Engine's.
func (q Queues) Skip(ctx context.Context, s Sub, n int64, dryRun bool) (int64, error) {
	return q.engine.Skip(ctx, s.Subscription, n, dryRun)
}

// Purge settles the whole backlog, and returns how large it was.
func (q Queues) Purge(ctx context.Context, s Sub, dryRun bool) (purged int64, err error) {
	moves, err := q.Seek(ctx, s, queue.Seek{To: catalog.Start{From: catalog.FromEnd}, DryRun: dryRun})
	for _, m := range moves {
		purged += m.BacklogBefore
	}
	return purged, err
}

func (q Queues) pattern(name string) catalog.Pattern {
	return catalog.Pattern{Namespace: q.namespace, Name: name}
}

// CreatePattern gives a subscription called name to every topic that matches, now or later.
func (q Queues) CreatePattern(ctx context.Context, name, expression string, terms catalog.Terms) error {
	if err := cmp.Or(CheckNamespace(q.namespace), checkDeadLetter("", terms)); err != nil {
		return err
	}
	return q.engine.CreatePattern(ctx, catalog.Pattern{Namespace: q.namespace, Name: name, Expression: expression, Terms: terms})
}

// ListPatterns returns them by name.
func (q Queues) ListPatterns(ctx context.Context) ([]catalog.Pattern, error) {
	if err := CheckNamespace(q.namespace); err != nil {
		return nil, err
	}
	_ = q.broker.sync(ctx) // what this node last heard is the next best thing
	patterns := []catalog.Pattern{}
	for _, p := range q.broker.config.Catalog.Patterns.All() {
		if p.Value.Namespace == q.namespace {
			patterns = append(patterns, p.Value)
		}
	}
	slices.SortFunc(patterns, func(a, b catalog.Pattern) int { return cmp.Compare(a.Name, b.Name) })
	return patterns, nil
}

// DeletePattern deletes a pattern and the subscriptions that it made.
func (q Queues) DeletePattern(ctx context.Context, name string) error {
	p, err := q.findPattern(ctx, name)
	if err != nil {
		return err
	}
	return q.engine.DeletePattern(ctx, p)
}

func (q Queues) findPattern(ctx context.Context, name string) (catalog.Pattern, error) {
	patterns, key := q.broker.config.Catalog.Patterns, q.pattern(name).Key()
	err := CheckNamespace(q.namespace)
	if err == nil && !patterns.Get(key).Exists() {
		err = q.broker.sync(ctx)
	}
	p := patterns.Get(key)
	if err == nil && !p.Exists() {
		err = fmt.Errorf("%w: no pattern is called %.300s", queue.ErrNotFound, name)
	}
	return p.Value, err
}
