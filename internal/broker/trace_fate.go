package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/queue"
	"github.com/millrace-io/millrace/internal/queue/dispatch"
)

// letterCutBytes leaves room for the headers that say where a dead letter is from.
const letterCutBytes = 256 << 10

// FateState is where a message stands with one reader. docs/tracing.md explains each.
type FateState string

// A subscription stores only that it is done with a message, and not how. So the state is
// FateSettled wherever something other than an acknowledgement may have done it.
const (
	FateWaiting       FateState = "waiting"
	FateDelayed       FateState = "delayed"
	FateLeased        FateState = "leased"
	FateInTransaction FateState = "in-transaction"
	FateAcknowledged  FateState = "acknowledged"
	FateDead          FateState = "dead"
	FateSkipped       FateState = "skipped"
	FateSettled       FateState = "settled"
	FateUnknown       FateState = "unknown"
)

// Fate is what a subscription or a Kafka group has done with a message.
type Fate struct {
	Name, Type string
	State      FateState
	// Reason adds to the state, for people.
	Reason     string
	Deliveries int
	// Consumer has the lease or, in a Kafka group, the partition.
	Consumer queue.Consumer
	// Until ends a lease or a delay, in Unix milliseconds.
	Until int64
	// Letter is where the dead letter is, once it is stored.
	Letter *Grave
}

// Grave is the place of a dead letter.
type Grave struct {
	Topic     string
	Partition int32
	Offset    int64
	Died      time.Time
}

// describable returns those of a topic's durable subscriptions that the caller may know of.
func (c *Caller) describable(topic *catalog.Topic) (subs []Sub) {
	for _, sub := range c.broker.config.Catalog.SubscriptionsOf(topic.ID) {
		if s := (Sub{sub, topic.ShortName()}); c.mayOnSub(access.Describe, s) {
			subs = append(subs, s)
		}
	}
	return subs
}

// mayOnSub is for a caller who may read the subscription's topic.
func (c *Caller) mayOnSub(action access.Action, s Sub) bool {
	return queuesOwn(s.TopicName, s.Name) || c.may(action, access.Group, s.Name)
}

func (c *Caller) subscriptionFates(ctx context.Context, topic *catalog.Topic, t Trace) []Fate {
	subs := c.describable(topic)
	fates := make([]Fate, len(subs))
	var calls errgroup.Group
	calls.SetLimit(maxPeerCalls)
	for i, s := range subs {
		calls.Go(func() error {
			fate, err := c.fateIn(ctx, topic, s, t)
			switch {
			case err != nil:
				fate = Fate{State: FateUnknown, Reason: err.Error()}
			case fate.State == FateDead && !c.mayOnSub(access.Read, s):
				fate.Reason = "" // a consumer wrote it, for those who may read the letter
			}
			fate.Name, fate.Type = s.Name, string(s.Type)
			fates[i] = fate
			return nil
		})
	}
	_ = calls.Wait() // each failure is in its fate
	return fates
}

func (c *Caller) fateIn(ctx context.Context, topic *catalog.Topic, s Sub, t Trace) (Fate, error) {
	standing, err := c.broker.config.Queues.Standing(ctx, s.Subscription, t.Partition, t.Offset)
	fate := Fate{Deliveries: standing.Deliveries, Consumer: standing.Holder, Until: standing.Until}
	switch {
	case err != nil:
	case standing.Cancelled:
		fate.State, fate.Reason = FateSkipped, "it was cancelled"
	case standing.Unwanted:
		fate.State, fate.Reason = FateSkipped, "it is outside the selector, or was redriven to another subscription"
	case standing.State == "":
		return c.settledFate(ctx, topic, s, t)
	case t.Message == nil:
		fate.State, fate.Reason = FateSkipped, "it was deleted before it was acknowledged"
	case t.Presence == Uncommitted:
		fate.State, fate.Reason = FateInTransaction, "its publisher has yet to commit"
	case standing.State == dispatch.InTransaction:
		fate.State, fate.Reason = FateInTransaction, "its acknowledgement has yet to be committed"
	case standing.State == dispatch.Leased:
		fate.State = FateLeased
	case standing.State == dispatch.Delayed:
		fate.State, fate.Until = FateDelayed, t.Message.DeliverAt
	case standing.State == dispatch.BackingOff:
		fate.State, fate.Reason = FateDelayed, "it is backing off after a release"
	case standing.State == dispatch.Dying:
		fate.State, fate.Reason = FateDead, cmp.Or(standing.Reason, "it expired")
	case s.Paused:
		fate.State, fate.Reason = FateWaiting, "the subscription is paused"
	default:
		fate.State = FateWaiting
	}
	return fate, err
}

// settledFate tells how a subscription came to be done with a message, as far as that can be told.
func (c *Caller) settledFate(ctx context.Context, topic *catalog.Topic, s Sub, t Trace) (Fate, error) {
	origin := fmt.Sprintf(`"%s" = '%d' AND "%s" = '%d' AND "%s" = '%d'`,
		queue.TopicIDHeader, topic.ID, queue.PartitionHeader, t.Partition, queue.OffsetHeader, t.Offset)
	dead, page, err := c.searchLetters(ctx, s, origin, 1)
	if err != nil {
		return Fate{}, err
	}
	var or []string
	if len(page.Messages) > 0 {
		found := page.Messages[0]
		standing, err := c.broker.config.Queues.Standing(ctx, dead.Subscription, found.Partition, found.Offset)
		if letter := letterOf(found); err != nil || standing.State != "" {
			grave := &Grave{dead.TopicName, found.Partition, found.Offset, letter.Time}
			return Fate{State: FateDead, Reason: letter.Reason, Deliveries: letter.Deliveries, Letter: grave}, err
		}
		return Fate{State: FateSettled, Reason: "it was dead, and its letter has since been redriven or removed"}, nil
	} else if page.More {
		or = append(or, "dead, with its letter further back than a search reaches")
	}
	if or = append(or, otherEndings(topic, s, t)...); len(or) > 0 {
		return Fate{State: FateSettled, Reason: "acknowledged, or " + strings.Join(or, ", or ")}, nil
	}
	if dead.Subscription != nil {
		return Fate{State: FateAcknowledged, Reason: "unless it had a dead letter that has since been redriven or removed"}, nil
	}
	return Fate{State: FateAcknowledged}, nil
}

// otherEndings lists what may have settled a message with neither an acknowledgement nor a dead letter.
func otherEndings(topic *catalog.Topic, s Sub, t Trace) (endings []string) {
	backlog := topic.Backlog()
	retentionMillis, retentionBytes := topic.Retention()
	retains := backlog.KeepUnsettled || retentionMillis < 0 && retentionBytes < 0
	switch m := t.Message; {
	case m == nil && (!backlog.DeleteSettled || !retains || backlog.DropOldest || topic.Compacts()):
		endings = append(endings, "deleted first")
	case m != nil && m.ExpiresAt != 0 && m.ExpiresAt <= time.Now().UnixMilli() && (!s.KeepExpired || s.DropDead):
		endings = append(endings, "expired")
	}
	start := s.Start
	if t.Partition < s.Partitions && (start.From == catalog.FromEnd || start.From == catalog.FromOffset && t.Offset < start.At ||
		start.From == catalog.FromTime && (t.Message == nil || t.Message.Timestamp < start.At)) {
		endings = append(endings, "from before the subscription's start")
	}
	if s.DropDead && !strings.HasPrefix(s.TopicName, queue.DeadLetterPrefix) {
		endings = append(endings, "dead and dropped")
	}
	return endings
}

// searchLetters returns the newest of a subscription's dead letters that match, as far
// back as one Peek reaches, and the subscription that they wait in. It checks no right.
func (c *Caller) searchLetters(ctx context.Context, s Sub, matching string, limit int) (dead Sub, page PeekPage, err error) {
	dead, selector, err := c.Queues().deadLetters(ctx, s, matching)
	if err != nil || dead.Subscription == nil {
		return dead, page, err
	}
	page, err = c.unchecked().Peek(ctx, dead.TopicName, Peek{
		Partition: AnyPartition, Offset: math.MaxInt64, Backward: true, Selector: selector, Limit: limit, CutBytes: letterCutBytes,
	})
	if errors.Is(err, ErrUnknownTopic) {
		err = nil
	}
	return dead, page, err
}

// letterOf allows for a letter that is cut, which has its reserved headers among the rest.
func letterOf(p Peeked) DeadLetter {
	p.Extra = slices.Concat(p.Headers, p.Extra)
	return queue.ReadDeadLetter(p.Message)
}

// groupFates has the groups with an offset or a member for the message's partition.
func (c *Caller) groupFates(groups []group.Description, t Trace) (fates []Fate) {
	for _, d := range groups {
		if d.Type == group.Share || !c.may(access.Describe, access.Group, d.Name) {
			continue // a share group is shown as the subscription that it reads
		}
		s := c.outline(d, lagRows{})
		at := slices.IndexFunc(s.Partitions, func(p SubscriptionPartition) bool { return p.Topic == t.Topic && p.Partition == t.Partition })
		if at < 0 {
			continue
		}
		p := s.Partitions[at]
		fate := Fate{Name: d.Name, Type: KafkaGroup, State: FateWaiting, Reason: fmt.Sprintf("the group has committed offset %d", p.Committed)}
		switch {
		case p.Committed > t.Offset:
			fate.State = FateAcknowledged
		case t.Message == nil:
			fate.State, fate.Reason = FateSkipped, "it was deleted before the group committed it"
		case p.Committed == group.NoOffset:
			fate.Reason = "the group has committed no offset here"
		}
		if i := slices.IndexFunc(s.Members, func(m SubscriptionMember) bool { return m.ID == p.Member }); i >= 0 && fate.State == FateWaiting {
			fate.Consumer = queue.Consumer{ID: p.Member, Client: s.Members[i].ClientID, Host: s.Members[i].Host}
		}
		fates = append(fates, fate)
	}
	return fates
}
