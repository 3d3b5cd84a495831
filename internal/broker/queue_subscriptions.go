package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/queue"
	"github.com/millrace-io/millrace/internal/quota"
)

// Sub is a subscription as it was when found, and its topic.
type Sub struct {
	*catalog.Subscription
	TopicName string
}

// Create makes a durable subscription.
func (q Queues) Create(ctx context.Context, topic, name string, terms catalog.Terms) (Sub, error) {
	if !q.caller.checked {
		// A queue's own is made with the queue, by one who may make that.
		n := need{access.Read, access.Read, access.Create}
		if err := q.check(n, topic, name); err != nil {
			return Sub{}, err
		}
		if err := q.vouch(topic, name, catalog.Terms{}, &terms); err != nil {
			return Sub{}, err
		}
	}
	lookup := q.lookup()
	_ = lookup.Refresh(ctx) // the topic may have gained partitions
	t, err := q.topic(ctx, &lookup, topic)
	if err = cmp.Or(err, checkDeadLetter(topic, terms)); err != nil {
		return Sub{}, err
	}
	sub, err := q.engine.Create(ctx, t, name, terms)
	if err == nil {
		q.audit("create subscription", Sub{sub, topic}, "%s", outlineTerms(sub.Terms))
	}
	return Sub{sub, topic}, err
}

func (q Queues) audit(action string, s Sub, format string, args ...any) {
	q.caller.auditChange(action, "subscription", s.Name+" of "+s.TopicName, format, args...)
}

// outlineTerms leaves out a webhook's secret and path, which can be one too.
func outlineTerms(t catalog.Terms) string {
	outline := fmt.Sprintf("type=%s paused=%t deadLetter=%s", t.Type, t.Paused, t.DeadLetter)
	if t.Webhook != nil {
		if to, err := url.Parse(t.Webhook.URL); err == nil {
			outline += " webhook=" + to.Host
		}
	}
	return outline
}

// Find returns a durable subscription. It is cheap when there is one.
func (q Queues) Find(ctx context.Context, topic, name string) (Sub, error) {
	if err := q.check(toDescribe, topic, name); err != nil {
		return Sub{}, err
	}
	for lookup, refreshed := q.lookup(), false; ; refreshed = true {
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
	if err := CheckNamespace(q.caller.namespace); err != nil {
		return nil, err
	}
	cat, lookup, subs := q.broker.config.Catalog, q.lookup(), []Sub{}
	_ = lookup.Refresh(ctx) // what this node last heard is the next best thing
	if topic != "" {
		if _, err := q.caller.Topic(ctx, topic); err != nil {
			return nil, err
		}
	}
	for _, sub := range cat.Subscriptions.All() {
		t := cat.TopicByID(sub.Value.Topic)
		if t != nil && q.caller.isHere(t) && cmp.Or(topic, ShortName(t)) == ShortName(t) && cmp.Or(name, sub.Value.Name) == sub.Value.Name {
			subs = append(subs, Sub{sub.Value, ShortName(t)})
		}
	}
	subs = slices.DeleteFunc(subs, func(s Sub) bool {
		return !q.caller.mayUse(access.Describe, s.Topic) || !queuesOwn(s.TopicName, s.Name) && !q.caller.may(access.Describe, access.Group, s.Name)
	})
	slices.SortFunc(subs, func(a, b Sub) int { return cmp.Or(cmp.Compare(a.TopicName, b.TopicName), cmp.Compare(a.Name, b.Name)) })
	return subs, nil
}

// Alter changes a subscription's terms, which is also how to pause it.
func (q Queues) Alter(ctx context.Context, s Sub, change func(*catalog.Terms)) (Sub, error) {
	if err := q.checkSub(toAlter, s.Subscription); err != nil {
		return Sub{}, err
	}
	var refused error
	after, err := q.engine.Alter(ctx, s.Subscription, func(terms *catalog.Terms) {
		changed := *terms
		change(&changed)
		if refused = cmp.Or(q.vouch(s.TopicName, s.Name, *terms, &changed), checkDeadLetter(s.TopicName, changed)); refused == nil {
			*terms = changed
		}
	})
	if err = cmp.Or(refused, err); err == nil {
		q.audit("alter subscription", s, "%s", outlineTerms(after.Terms))
	}
	return Sub{after, s.TopicName}, err
}

// Delete deletes a subscription, whether or not it has consumers.
func (q Queues) Delete(ctx context.Context, s Sub) error {
	if err := q.CheckDelete(s); err != nil {
		return err
	}
	if s.Pattern != "" && q.broker.config.Catalog.Patterns.Get(q.pattern(s.Name).Key()).Value.Expression == s.Pattern {
		return fmt.Errorf("%w: the pattern %s made %s and would make it again, so delete the pattern", queue.ErrInvalid, s.Pattern, s.Name)
	}
	err := q.engine.Delete(ctx, s.Subscription)
	if err == nil {
		q.audit("delete subscription", s, "")
	}
	return err
}

// CheckDelete is the dry run of Delete.
func (q Queues) CheckDelete(s Sub) error { return q.checkSub(toDelete, s.Subscription) }

// Describe is queue.Engine's.
func (q Queues) Describe(ctx context.Context, s Sub) (queue.Status, error) {
	if err := q.checkSub(toDescribe, s.Subscription); err != nil {
		return queue.Status{}, err
	}
	return q.engine.Describe(ctx, s.Subscription)
}

// Browse is queue.Engine's.
func (q Queues) Browse(ctx context.Context, s Sub, b queue.Browse) (page []queue.Browsed, next *queue.Browse, err error) {
	if err := q.checkSub(toConsume, s.Subscription); err != nil {
		return nil, nil, err
	}
	if err := q.caller.Admit(quota.Out); err != nil {
		return nil, nil, err
	}
	page, next, err = q.engine.Browse(ctx, s.Subscription, b)
	charge(q.caller, quota.Out, page, func(b *queue.Browsed) *message.Message { return &b.Message })
	return page, next, err
}

// Seek is queue.Engine's.
func (q Queues) Seek(ctx context.Context, s Sub, seek queue.Seek) ([]queue.Moved, error) {
	if err := q.checkSub(toMove, s.Subscription); err != nil {
		return nil, err
	}
	moves, err := q.engine.Seek(ctx, s.Subscription, seek)
	if err == nil && !seek.DryRun {
		q.audit("seek subscription", s, "to=%s at=%d", seek.To.From, seek.To.At)
	}
	return moves, err
}

// Skip is queue.Engine's.
func (q Queues) Skip(ctx context.Context, s Sub, n int64, dryRun bool) (int64, error) {
	if err := q.checkSub(toMove, s.Subscription); err != nil {
		return 0, err
	}
	skipped, err := q.engine.Skip(ctx, s.Subscription, n, dryRun)
	if err == nil && !dryRun {
		q.audit("skip messages", s, "count=%d", skipped)
	}
	return skipped, err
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
	return catalog.Pattern{Namespace: q.caller.namespace, Name: name}
}

// CreatePattern gives a subscription called name to every topic that matches, now or later.
// That could be any, so it needs the right to read them all.
func (q Queues) CreatePattern(ctx context.Context, name, expression string, terms catalog.Terms) error {
	if _, all := q.caller.reach(access.Read); !all {
		return q.caller.deny(access.Read, q.caller.Resource(access.Topic, access.Any))
	}
	if err := q.caller.check(access.Read, access.Group, name); err != nil {
		return err
	}
	if err := q.vouch("", name, catalog.Terms{}, &terms); err != nil {
		return err
	}
	if err := cmp.Or(CheckNamespace(q.caller.namespace), checkDeadLetter("", terms)); err != nil {
		return err
	}
	err := q.engine.CreatePattern(ctx, catalog.Pattern{Namespace: q.caller.namespace, Name: name, Expression: expression, Terms: terms})
	if err == nil {
		q.caller.auditChange("create pattern", "pattern", name, "expression=%s %s", expression, outlineTerms(terms))
	}
	return err
}

// ListPatterns returns them by name.
func (q Queues) ListPatterns(ctx context.Context) ([]catalog.Pattern, error) {
	if err := CheckNamespace(q.caller.namespace); err != nil {
		return nil, err
	}
	_ = q.broker.sync(ctx) // what this node last heard is the next best thing
	patterns := []catalog.Pattern{}
	for _, p := range q.broker.config.Catalog.Patterns.All() {
		if p.Value.Namespace == q.caller.namespace {
			patterns = append(patterns, p.Value)
		}
	}
	slices.SortFunc(patterns, func(a, b catalog.Pattern) int { return cmp.Compare(a.Name, b.Name) })
	return visible(q.caller, access.Group, patterns, func(p catalog.Pattern) string { return p.Name }), nil
}

// Pattern returns the one with a name.
func (q Queues) Pattern(ctx context.Context, name string) (catalog.Pattern, error) {
	if err := q.caller.check(access.Describe, access.Group, name); err != nil {
		return catalog.Pattern{}, err
	}
	_ = q.broker.sync(ctx) // what this node last heard is the next best thing
	return q.findPattern(ctx, name)
}

// DeletePattern deletes a pattern and the subscriptions that it made.
func (q Queues) DeletePattern(ctx context.Context, name string, dryRun bool) error {
	if err := q.caller.check(access.Delete, access.Group, name); err != nil {
		return err
	}
	p, err := q.findPattern(ctx, name)
	if err != nil || dryRun {
		return err
	}
	if err = q.engine.DeletePattern(ctx, p); err == nil {
		q.caller.auditChange("delete pattern", "pattern", name, "")
	}
	return err
}

func (q Queues) findPattern(ctx context.Context, name string) (catalog.Pattern, error) {
	patterns, key := q.broker.config.Catalog.Patterns, q.pattern(name).Key()
	err := CheckNamespace(q.caller.namespace)
	if err == nil && !patterns.Get(key).Exists() {
		err = q.broker.sync(ctx)
	}
	p := patterns.Get(key)
	if err == nil && !p.Exists() {
		err = fmt.Errorf("%w: no pattern is called %.300s", queue.ErrNotFound, name)
	}
	return p.Value, err
}
