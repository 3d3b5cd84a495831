package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue"
)

// A survey is charged a time for each step, and may run ahead of the clock by
// surveyCredit. So however much there is to measure, a node keeps to 5,000 looks or 50
// reads a second. A read may go to a disk, or load a partition's subscriptions for a minute.
const (
	lookCost     = 200 * time.Microsecond
	readCost     = 20 * time.Millisecond
	surveyCredit = 10 * time.Second
)

// namedLaggards is how many of each type are named for their messages, and again for their age.
const namedLaggards = 25

// The types of lag, besides KafkaGroup.
const queueLag, deadLetterLag = "queue", "dead-letters"

// laggard is what one group or subscription has yet to do in one topic.
type laggard struct {
	topic, name string
	messages    int64
	seconds     float64
}

// lagTotal sums up the laggards of one type, in bounded space.
type lagTotal struct {
	messages        int64
	seconds         float64
	largest, oldest []laggard
}

func (t *lagTotal) add(l laggard) {
	if l.messages <= 0 {
		return
	}
	t.messages, t.seconds = t.messages+l.messages, max(t.seconds, l.seconds)
	t.largest = rankLaggard(t.largest, l, func(a, b laggard) int { return cmp.Compare(b.messages, a.messages) })
	t.oldest = rankLaggard(t.oldest, l, func(a, b laggard) int { return cmp.Compare(b.seconds, a.seconds) })
}

// rankLaggard breaks ties by name, so that equals do not take turns at being series.
func rankLaggard(top []laggard, l laggard, order func(a, b laggard) int) []laggard {
	i, _ := slices.BinarySearchFunc(top, l, func(a, b laggard) int {
		return cmp.Or(order(a, b), cmp.Compare(a.topic, b.topic), cmp.Compare(a.name, b.name))
	})
	top = slices.Insert(top, i, l)
	return top[:min(len(top), namedLaggards)]
}

// lagSurvey measures, once, the groups that this node coordinates and the subscriptions
// to topics whose first partition it leads. So each is measured by one node.
type lagSurvey struct {
	broker *Broker
	began  time.Time
	// paidUntil is when the clock will have caught up with the work done.
	paidUntil time.Time

	totals map[string]*lagTotal
	// unmeasured counts what is missing from the totals, in whole or in part.
	unmeasured int
}

func (b *Broker) surveyLag(ctx context.Context) *lagSurvey {
	now := time.Now()
	s := &lagSurvey{broker: b, began: now, paidUntil: now, totals: map[string]*lagTotal{KafkaGroup: {}, queueLag: {}, deadLetterLag: {}}}
	s.measureGroups(ctx)
	s.measureQueues(ctx)
	return s
}

func (s *lagSurvey) pay(ctx context.Context, looks, reads int) {
	s.paidUntil = s.paidUntil.Add(time.Duration(looks)*lookCost + time.Duration(reads)*readCost)
	if debt := time.Until(s.paidUntil) - surveyCredit; debt > 0 {
		select {
		case <-time.After(debt):
		case <-ctx.Done():
		}
	}
}

func (s *lagSurvey) leads(id partition.ID) bool {
	leader, live := s.broker.Leader(id)
	return live && leader.Node == s.broker.Self()
}

func (s *lagSurvey) measureGroups(ctx context.Context) {
	for index := range catalog.Groups.Partitions {
		if !s.leads(catalog.Groups.Partition(index)) {
			continue
		}
		patient, cancel := context.WithTimeout(ctx, ownerPatience)
		keys, err := s.broker.config.Groups.KeysIn(patient, index)
		if cancel(); err != nil {
			s.unmeasured++
		}
		for _, key := range keys {
			if ctx.Err() != nil {
				return
			}
			looks, reads := s.measureGroup(ctx, key)
			s.pay(ctx, 1+looks, reads)
		}
	}
}

func (s *lagSurvey) measureGroup(ctx context.Context, key group.Key) (looks, reads int) {
	ctx, cancel := context.WithTimeout(ctx, ownerPatience)
	defer cancel()
	d, err := s.broker.config.Groups.Describe(ctx, key)
	if err != nil && !errors.Is(err, group.ErrNotFound) {
		s.unmeasured++
	}
	if err != nil || d.Type == group.Share { // which is measured as its subscriptions
		return 0, 0
	}
	measured := s.broker.itself(key.Namespace).measure(ctx, []group.Description{d})[0]
	if measured.Partial {
		s.unmeasured++
	}
	for rows := measured.Partitions; len(rows) > 0; {
		topic := rows[0].Topic
		l := laggard{topic: key.Namespace + "/" + topic, name: key.Name}
		for ; len(rows) > 0 && rows[0].Topic == topic; rows = rows[1:] {
			l.messages, l.seconds = l.messages+rows[0].Lag, max(l.seconds, rows[0].LagSeconds)
			if rows[0].Lag > 0 {
				reads++
			}
		}
		s.totals[KafkaGroup].add(l)
	}
	return len(measured.Partitions), reads
}

func (s *lagSurvey) measureQueues(ctx context.Context) {
	cat := s.broker.config.Catalog
	subs, chosenForDead := cat.Subscriptions.All(), map[string]bool{}
	for _, sub := range subs {
		if topic := cat.TopicByID(sub.Value.Topic); topic != nil && sub.Value.DeadLetter != "" {
			chosenForDead[namespaceOf(topic)+"/"+sub.Value.DeadLetter] = true
		}
	}
	for _, sub := range subs {
		if ctx.Err() != nil {
			return
		}
		looks, reads := 1, 0
		if topic := cat.TopicByID(sub.Value.Topic); topic != nil && s.leads(topic.Partition(0)) {
			kind := queueLag
			if sub.Value.Name == QueueSubscription && (chosenForDead[topic.Name] || strings.HasPrefix(ShortName(topic), queue.DeadLetterPrefix)) {
				kind = deadLetterLag
			}
			looks, reads = int(topic.Partitions), s.measureQueue(ctx, kind, topic, sub.Value)
		}
		s.pay(ctx, looks, reads)
	}
}

func (s *lagSurvey) measureQueue(ctx context.Context, kind string, topic *catalog.Topic, sub *catalog.Subscription) (reads int) {
	ctx, cancel := context.WithTimeout(ctx, ownerPatience)
	defer cancel()
	if s.knownEmpty(ctx, topic) {
		return 0
	}
	status, err := s.broker.config.Queues.Describe(ctx, sub)
	if status.Partial || err != nil && !errors.Is(err, queue.ErrNotFound) {
		s.unmeasured++
	}
	s.totals[kind].add(laggard{topic.Name, sub.Name, status.Backlog - status.Delayed, status.Age.Seconds()})
	return int(topic.Partitions)
}

// knownEmpty spares an idle queue from being loaded.
func (s *lagSurvey) knownEmpty(ctx context.Context, topic *catalog.Topic) bool {
	ids := make([]partition.ID, topic.Partitions)
	for i := range ids {
		ids[i] = topic.Partition(int32(i))
	}
	bounds, errs := s.broker.config.Router.BoundsAnywhere(ctx, ids)
	return cmp.Or(errs...) == nil && !slices.ContainsFunc(bounds, func(b partition.Bounds) bool { return b.Start < b.End })
}
