package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue"
	"github.com/millrace-io/millrace/internal/queue/dispatch"
	"github.com/millrace-io/millrace/internal/words"
)

// A subscription is judged by the first frontMessages of its maxFronts oldest partitions.
const maxFronts, frontMessages = 8, 256

// subscription is a reader that leases its messages.
type subscription struct {
	reader
	sub broker.Sub
	// heads has each partition's first message that is due.
	heads map[int32]broker.Unsettled
	// failing is the messages that keep coming back.
	failing []failure
}

// standing is how a subscription stood at one moment.
type standing struct {
	progress
	queue.Status
}

func (n *namespace) examineSubscriptions(ctx context.Context) {
	subs, more, err := n.caller.Queues().Some(ctx, n.Prefix, max(0, n.subscriptionsLeft))
	if err != nil {
		n.skip("the subscriptions and queues: %v.", err)
		return
	}
	subs = slices.DeleteFunc(subs, keepsDeadLetters)
	count := 0
	for ; count < len(subs) && n.subscriptionsLeft > 0; count++ {
		n.subscriptionsLeft -= int(max(1, subs[count].Partitions))
	}
	if n.examined.Subscriptions += count; more || count < len(subs) {
		n.skip("the subscriptions and queues after the first %d by topic. %s", count, narrowAdvice)
	}
	each(subs[:count], func(s *broker.Sub) {
		err := n.examineSubscription(ctx, *s)
		if err != nil && !errors.Is(err, queue.ErrNotFound) && !errors.Is(err, broker.ErrUnknownTopic) {
			n.skip("subscription %s of %s: %v.", shown(s.Name), s.TopicName, err)
		}
	})
}

// keepsDeadLetters knows the subscription that the server makes for them, which
// nobody is expected to read.
func keepsDeadLetters(s broker.Sub) bool {
	return s.Name == broker.QueueSubscription && s.DropDead && s.MaxDeliveries < 0 && !strings.HasPrefix(s.TopicName, broker.QueuePrefix)
}

func (n *namespace) examineSubscription(ctx context.Context, sub broker.Sub) error {
	topic, err := n.caller.Topic(ctx, sub.TopicName)
	if err != nil {
		return err
	}
	s := &subscription{reader: reader{namespace: n, name: sub.Name, topic: topic}, sub: sub, heads: map[int32]broker.Unsettled{}}
	s.title = fmt.Sprintf("Subscription %s of %s", shown(sub.Name), sub.TopicName)
	if name, ok := strings.CutPrefix(sub.TopicName, broker.QueuePrefix); ok && sub.Name == broker.QueueSubscription {
		s.title = "Queue " + name
	}
	before, err := s.describe(ctx)
	if err != nil {
		return err
	}
	s.measure(ctx, before)
	switch {
	case len(s.late) > 0 && sub.Paused:
		p := s.lag(before.progress, api.BlockerPaused, "Someone has paused it.")
		p.Next = []api.Step{s.command("Unless it is paused for a reason, resume it.", "sub resume")}
		s.report(p)
	case len(s.failing) > 0 && !sub.Paused:
		s.report(s.poisoned(before))
	case len(s.late) > 0:
		s.later(func(ctx context.Context) {
			if now, err := s.describe(ctx); err != nil || now.Partial && !before.Partial {
				s.report(s.unknown(before.progress, cmp.Or(err, broker.ErrPartitionUnavailable)))
			} else if now.left > 0 {
				s.report(s.judge(before, now))
			}
		})
	}
	return s.checkDeadLetters(ctx)
}

func (s *subscription) describe(ctx context.Context) (standing, error) {
	status, err := s.caller.Queues().Describe(ctx, s.sub)
	now := standing{progress{at: time.Now(), left: status.Backlog - status.Delayed}, status}
	for _, p := range status.Partitions {
		now.end += p.End
	}
	return now, err
}

// measure reads the fronts of the oldest partitions.
func (s *subscription) measure(ctx context.Context, now standing) {
	var busy []queue.PartitionStatus
	for _, p := range now.Partitions {
		if p.Error != "" {
			s.skipRow(s.name, s.sub.TopicName, p.Index, p.Error)
		} else if p.Backlog > 0 {
			busy = append(busy, p)
		}
	}
	slices.SortStableFunc(busy, func(a, b queue.PartitionStatus) int { return cmp.Compare(b.Age, a.Age) })
	var firsts []waiting
	for _, p := range busy[:min(len(busy), maxFronts)] {
		if first, err := s.measurePartition(ctx, p); err != nil {
			s.skipRow(s.name, s.sub.TopicName, p.Index, err)
		} else if first != nil {
			firsts = append(firsts, *first)
		}
	}
	s.checkExpiry(firsts)
}

// measurePartition returns the first unsettled message, if there is one, due or not.
func (s *subscription) measurePartition(ctx context.Context, p queue.PartitionStatus) (*waiting, error) {
	front, all, err := s.caller.Queues().Front(ctx, s.sub, p.Index, frontMessages)
	if err != nil || len(front) == 0 {
		return nil, err
	}
	s.noteFailures(p.Index, front)
	first, err := s.locate(ctx, p.Index, front[0].Offset)
	if err != nil {
		return nil, err
	}
	// A message waits from when it is due.
	due := slices.IndexFunc(front, func(m broker.Unsettled) bool { return m.State != dispatch.Delayed })
	if due < 0 {
		if !all && p.Backlog > p.Delayed {
			s.skipRow(s.name, s.sub.TopicName, p.Index, "what is due lies behind many delayed messages")
		}
		return &first, nil
	}
	head := first
	if due > 0 {
		if head, err = s.locate(ctx, p.Index, front[due].Offset); err != nil {
			return nil, err
		}
	}
	head.waited = min(head.waited, time.Since(time.UnixMilli(front[due].DeliverAt)))
	s.heads[p.Index] = front[due]
	s.noteLate(head)
	return &first, nil
}

func (s *subscription) locate(ctx context.Context, index int32, offset int64) (waiting, error) {
	id := s.topic.Partition(index)
	unread, err := s.caller.FirstUnread(ctx, id, offset)
	bounds, errs := s.caller.BoundsAnywhere(ctx, []partition.ID{id})
	return waiting{index, offset, unread.Waited, bounds[0]}, cmp.Or(err, errs[0])
}

// judge says what keeps a subscription behind.
func (s *subscription) judge(before, now standing) api.Problem {
	worst := s.late[0]
	head := s.heads[worst.index]
	// The floor also stays under a delayed message, which says nothing of the head.
	floor := now.Partitions[worst.index].Floor
	settled := (now.end - now.Backlog) - (before.end - before.Backlog)
	stuck := floor == worst.offset || floor < worst.offset && settled == 0
	var p api.Problem
	switch {
	case stuck && head.State == dispatch.InTransaction:
		return s.held(now.progress, worst)
	case stuck && head.State == dispatch.Dying:
		p = s.lag(now.progress, api.BlockerStalled, fmt.Sprintf("A message has died, but cannot be stored in %s. Its disk or quota may be full, or the right to write there gone.", s.sub.DeadLetterTopic()))
		p.Next = []api.Step{s.command("The server's log says why. See where its dead letters go.", "sub describe")}
	case stuck && head.State == dispatch.BackingOff && (s.sub.Type != catalog.KeyShared || head.Followers == 0):
		p = s.lag(now.progress, api.BlockerFailing, fmt.Sprintf("A consumer gave the oldest message back after %s, and it waits to be tried again.", tries(head)))
		p.Next = []api.Step{s.browse()}
	case stuck && head.State != dispatch.Ready:
		p = s.kept(now, head)
	case settled > 0:
		p = s.slow(before.progress, now.progress)
		p.Next = []api.Step{s.command("Make its consumers faster, or run more. Follow its backlog.", "sub describe")}
		if s.sub.Type == catalog.Exclusive || s.sub.Type == catalog.Failover {
			p.Next[0].Advice = fmt.Sprintf("Make its consumer faster: it is %s, so more would not help. Follow its backlog.", s.sub.Type)
		}
	case len(now.Consumers) == 0 && now.Leased == 0 && s.sub.Webhook == nil:
		p = s.lag(now.progress, api.BlockerNoConsumers, "Nothing consumes it: its consumers have stopped, or cannot connect.")
		p.Next = []api.Step{s.command("Start its consumers, and see the backlog fall.", "sub describe")}
		if !strings.HasPrefix(s.sub.TopicName, broker.QueuePrefix) && s.sub.Pattern == "" {
			p.Next = append(p.Next, destructive(s.command("If it is no longer used, delete it.", "sub delete")))
		}
	default:
		p = s.lag(now.progress, api.BlockerStalled, "It has consumers, but they finish nothing. They hang, or their selectors match none of what waits.")
		p.Next = []api.Step{s.command("See who they are, read their logs, and restart them.", "sub describe"), s.browse()}
	}
	if p.Blocker != api.BlockerSlow {
		p.Evidence = append(p.Evidence, fmt.Sprintf("In %s it finished %s.", lasting(now.at.Sub(before.at)), words.Count(max(0, settled), "message")))
	}
	p.Evidence = append(p.Evidence, describeConsumers(now.Status)...)
	return p
}

// kept is the finding for a message that a consumer neither finishes nor gives up.
func (s *subscription) kept(now standing, head broker.Unsettled) api.Problem {
	p := s.lag(now.progress, api.BlockerLease, "A consumer has the oldest message on lease, and has not finished it. It hangs, or the work takes that long.")
	if s.sub.Type == catalog.KeyShared && head.Followers > 0 {
		p.Blocker, p.Cause = api.BlockerKey, fmt.Sprintf("The oldest message is %s, and at least %s with its key must wait for it.", head.State, words.Count(head.Followers, "other"))
	}
	p.Evidence = append(p.Evidence, describeMessage(head))
	p.Next = append([]api.Step{s.command("Find the consumer that has it. If that hangs, restart it: the message comes again when its lease ends.", "sub describe")},
		s.skipFirst(now, s.late[0].index, head.Offset)...)
	return p
}

func (s *subscription) browse() api.Step {
	return s.command("Read the consumers' logs, and look at the messages that wait.", "sub browse", Flag("-n", 10))
}

// skipFirst returns a step only if the message is the one that `sub skip` would take.
func (s *subscription) skipFirst(now standing, index int32, offset int64) []api.Step {
	i := slices.IndexFunc(now.Partitions, func(p queue.PartitionStatus) bool { return p.Backlog > 0 || p.Error != "" })
	if i != int(index) || now.Partitions[i].Floor != offset {
		return nil
	}
	return []api.Step{
		s.command("Or see whether it is still the first message.", "sub browse", Flag("-n", 1)),
		destructive(s.command("If it is, and can be done without, skip it.", "sub skip", Flag("-n", 1))),
	}
}

func tries(m broker.Unsettled) string { return words.Count(m.Deliveries, "attempt") }

func describeMessage(m broker.Unsettled) string {
	text := fmt.Sprintf("It is %s, after %s.", m.State, tries(m))
	if len(m.Key) > 0 {
		text += fmt.Sprintf(" Its key is %s.", shown(m.Key))
	}
	return text
}

func describeConsumers(status queue.Status) []string {
	const most = 3
	lines := []string{fmt.Sprintf("It has %s on lease, and %s attached. One that polls without an id is not counted.",
		words.Count(status.Leased, "message"), words.Count(len(status.Consumers), "consumer"))}
	holders := slices.SortedStableFunc(slices.Values(status.Consumers), func(a, b queue.Attached) int { return cmp.Compare(b.Leased, a.Leased) })
	for _, c := range holders[:min(len(holders), most)] {
		lines = append(lines, fmt.Sprintf("Consumer %s at %s holds %d.", shown(c.ID), cmp.Or(c.Host, "an unknown address"), c.Leased))
	}
	return lines
}
