package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

// CreatePattern subscribes to the topics that match now, from the pattern's start,
// and has later ones subscribed to from theirs. It leaves alone a topic that has a
// subscription of its name.
func (e *Engine) CreatePattern(ctx context.Context, p catalog.Pattern) (err error) {
	cat := e.config.Catalog
	matcher, badPattern := NewMatcher(p.Namespace, p.Expression)
	p.Terms, err = e.storable(p.Terms)
	if err = cmp.Or(CheckName(p.Name), badPattern, err); err != nil {
		return err
	}
	revision, err := cat.Commit(ctx, []meta.Condition{cat.Patterns.Is(p.Key(), 0)}, cat.Patterns.Put(p))
	if errors.Is(err, meta.ErrConflict) {
		return fmt.Errorf("%w: %s", ErrExists, p.Name)
	} else if err != nil {
		return unavailable(err)
	}
	topics := slices.Collect(matcher.All(cat))
	return inParallel(len(topics), func(i int) error {
		return e.extend(ctx, catalog.Versioned[catalog.Pattern]{Value: p, Revision: revision}, topics[i])
	})
}

// extend gives a matching topic its subscription, unless the pattern has gone.
func (e *Engine) extend(ctx context.Context, p catalog.Versioned[catalog.Pattern], topic *catalog.Topic) error {
	if name := topic.ShortName(); strings.HasPrefix(name, DeadLetterPrefix) || name == p.Value.DeadLetter {
		return nil // or a message that always fails would go round for ever
	}
	cat := e.config.Catalog
	sub := &catalog.Subscription{Topic: topic.ID, Name: p.Value.Name, Terms: p.Value.Terms, Pattern: p.Value.Expression}
	if topic.Revision() < p.Revision {
		sub.Partitions = topic.Partitions
	}
	if existing := cat.Subscriptions.Get(sub.Key()); !existing.Exists() {
		if _, err := e.create(ctx, sub, cat.Patterns.Is(p.Value.Key(), p.Revision)); !errors.Is(err, ErrExists) {
			return err
		}
	}
	if sub.Partitions == 0 || sub.Start.From == catalog.FromStart {
		return nil
	}
	return e.announce(ctx, sub, cat.Revision()) // whoever made it may not have finished
}

// DeletePattern deletes a pattern and the subscriptions that it made.
func (e *Engine) DeletePattern(ctx context.Context, p catalog.Pattern) error {
	cat := e.config.Catalog
	if _, err := cat.Commit(ctx, nil, cat.Patterns.Delete(p.Key())); err != nil {
		return unavailable(err)
	}
	subs := e.MadeBy(p)
	return inParallel(len(subs), func(i int) error {
		if err := e.Delete(ctx, subs[i]); !errors.Is(err, ErrNotFound) {
			return err
		}
		return nil
	})
}

// MadeBy returns a pattern's subscriptions.
func (e *Engine) MadeBy(p catalog.Pattern) (subs []*catalog.Subscription) {
	for _, sub := range e.config.Catalog.Subscriptions.All() {
		if made, ok := e.patternOf(sub.Value); ok && made.Key() == p.Key() && made.Expression == p.Expression {
			subs = append(subs, sub.Value)
		}
	}
	return subs
}

// patternOf returns the name and expression of the pattern that made a subscription.
func (e *Engine) patternOf(sub *catalog.Subscription) (p catalog.Pattern, ok bool) {
	topic := e.config.Catalog.TopicByID(sub.Topic)
	if topic == nil || sub.Pattern == "" {
		return p, false
	}
	return catalog.Pattern{Namespace: topic.Namespace(), Name: sub.Name, Expression: sub.Pattern}, true
}
