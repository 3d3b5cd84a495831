package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue"
)

// The calls in this file serve a checkup. Each does a bounded amount of work,
// creates nothing, and needs only the right to describe.

// maxMarkers bounds the run of markers that FirstUnread steps over.
const maxMarkers = 32

// NamespacesInUse returns, by name, those that have topics of which the caller
// may describe some.
func (c *Caller) NamespacesInUse() []string {
	names := []string{DefaultNamespace, AuditNamespace}
	for _, n := range c.broker.config.Catalog.Namespaces.All() {
		names = append(names, n.Value.Name)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		if !access.Within(name, c.principal.Tenant) || c.broker.config.Catalog.Topics.Count(name).Topics == 0 {
			return true
		}
		some, _ := c.In(name).reach(access.Describe)
		return !some
	})
}

// SomeGroups returns, by name, the Kafka groups that begin with prefix, until they
// have maxPartitions between them, and counts the rest. It leaves out LagSeconds.
func (c *Caller) SomeGroups(ctx context.Context, prefix string, maxPartitions int) (groups []Subscription, leftOut int, err error) {
	found, err := atEveryHome(ctx, c.broker, c.namespace, listGroupsCall)
	if err != nil {
		return nil, 0, err
	}
	found = slices.DeleteFunc(found, func(d group.Description) bool { return d.Type == group.Share || !strings.HasPrefix(d.Name, prefix) })
	found = visible(c, access.Group, found, func(d group.Description) string { return d.Name })
	slices.SortFunc(found, func(a, b group.Description) int { return cmp.Compare(a.Name, b.Name) })
	rows := lagRows{}
	for _, d := range found {
		if maxPartitions <= 0 {
			break
		}
		g := c.outline(d, rows)
		groups, maxPartitions = append(groups, g), maxPartitions-max(1, len(g.Partitions))
	}
	c.broker.measureCounts(ctx, rows)
	return groups, len(found) - len(groups), nil
}

// ActiveTransactions returns those that have not ended, by id.
func (c *Caller) ActiveTransactions(ctx context.Context) ([]Transaction, error) {
	if len(c.broker.config.Catalog.Ring(catalog.Transactions.Class)) == 0 {
		return nil, nil
	}
	list, err := c.broker.listTxns(ctx, c.namespace, true)
	return c.transactions(list), err
}

// Unread is the first message that a reader has yet to read.
type Unread struct {
	// Offset is -1 if only markers are left.
	Offset int64 `json:"offset"`
	// Waited is the time since it was stored.
	Waited time.Duration `json:"waited"`
}

var unreadCall = ownerCall[place, Unread]{"subscription.unread", (*Broker).firstUnread}

// FirstUnread finds the first message at or after an offset, from any node.
func (c *Caller) FirstUnread(ctx context.Context, id partition.ID, offset int64) (Unread, error) {
	if err := c.checkTopic(access.Describe, id.Topic); err != nil {
		return Unread{}, err
	}
	return unreadCall.once(ctx, c.broker, id, place{id, offset})
}

func (b *Broker) firstUnread(ctx context.Context, at place) (Unread, error) {
	var batches partition.Batches
	defer batches.Release()
	for range maxMarkers {
		batches.Release()
		bounds, err := b.config.Router.Read(ctx, at.Partition, at.Offset, 1, &batches)
		if at.Offset < bounds.Start { // retention has just passed it
			at.Offset = bounds.Start
			continue
		}
		if err != nil || len(batches.List) == 0 {
			return Unread{Offset: -1}, err
		}
		batch := batches.List[0]
		if !batch.Control() && batch.Count() > 0 {
			break
		}
		at.Offset = batch.BaseOffset() + int64(batch.Offsets())
	}
	waited, err := b.config.Router.Waited(ctx, at.Partition, at.Offset)
	return Unread{at.Offset, waited}, err
}

// Some is List for the subscriptions whose own name, topic or queue begins with
// prefix. more says that there may be others. Where there are very many, it goes by
// the topics' names alone, and looks at only some of those.
func (q Queues) Some(ctx context.Context, prefix string, limit int) (subs []Sub, more bool, err error) {
	cat := q.broker.config.Catalog
	if cat.Subscriptions.Len() <= maxSearched {
		subs, err = q.List(ctx, "", "")
		subs = slices.DeleteFunc(subs, func(s Sub) bool {
			return !strings.HasPrefix(s.Name, prefix) && !strings.HasPrefix(s.TopicName, prefix) && !strings.HasPrefix(s.TopicName, QueuePrefix+prefix)
		})
		return subs[:min(len(subs), limit)], len(subs) > limit, err
	}
	topics, err := q.caller.ascend(ctx, prefix, prefix)
	searched := 0
	for topic := range topics {
		if searched++; searched > maxSearched || len(subs) >= limit {
			break
		}
		for _, sub := range cat.SubscriptionsOf(topic.ID) {
			if name := ShortName(topic); q.caller.may(access.Describe, access.Topic, name) && (queuesOwn(name, sub.Name) || q.caller.may(access.Describe, access.Group, sub.Name)) {
				subs = append(subs, Sub{sub, name})
			}
		}
	}
	return subs, true, err
}

// Unsettled is a message that a subscription is not done with, less its contents.
type Unsettled struct {
	Offset     int64
	State      queue.State
	Deliveries int
	// DeliverAt is in Unix milliseconds, or 0.
	DeliverAt int64
	// Followers counts the later ones in the same answer that have its key.
	Followers int
	// Key is nil unless the caller may consume the message.
	Key []byte
}

// Front returns the first messages of one partition's backlog, and whether that is all.
func (q Queues) Front(ctx context.Context, s Sub, index int32, limit int) (front []Unsettled, all bool, err error) {
	if err := q.checkSub(toDescribe, s.Subscription); err != nil {
		return nil, false, err
	}
	page, next, err := q.engine.Browse(ctx, s.Subscription, queue.Browse{Partition: index, Limit: limit})
	page = slices.DeleteFunc(page, func(m queue.Browsed) bool { return m.Partition != index })
	front = make([]Unsettled, len(page))
	seen, mayRead := map[string]int{}, q.mayConsume(s)
	for i, m := range slices.Backward(page) {
		front[i] = Unsettled{Offset: m.Offset, State: m.State, Deliveries: m.Deliveries, DeliverAt: m.DeliverAt, Followers: seen[string(m.Key)]}
		if len(m.Key) > 0 {
			seen[string(m.Key)]++
		}
		if mayRead {
			front[i].Key = m.Key
		}
	}
	return front, next == nil || next.Partition != index, err
}

func (q Queues) mayConsume(s Sub) bool {
	return q.caller.may(access.Read, access.Topic, s.TopicName) && (queuesOwn(s.TopicName, s.Name) || q.caller.may(access.Read, access.Group, s.Name))
}

// SomeDeadLetters counts a subscription's up to a limit. It gives the first too, if
// the caller may consume it.
func (q Queues) SomeDeadLetters(ctx context.Context, s Sub, limit int64) (count int64, first *DeadLetter, err error) {
	if err := q.checkSub(toDescribe, s.Subscription); err != nil {
		return 0, nil, err
	}
	// Most have none, and to look for a missing topic would ask the metadata store.
	if !q.broker.config.Catalog.Topics.Get(q.caller.namespace + "/" + s.DeadLetterTopic()).Exists() {
		return 0, nil, nil
	}
	count, err = q.unchecked().Redrive(ctx, s, Redrive{Limit: limit, DryRun: true})
	if err != nil || count == 0 || !q.mayConsume(s) {
		return count, nil, err
	}
	// The count stands without an example, which a quota may refuse.
	if letters, _, _ := q.DeadLetters(ctx, s, queue.Browse{Limit: 1}); len(letters) > 0 {
		first = &letters[0]
	}
	return count, first, nil
}
