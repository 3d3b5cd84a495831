package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/words"
)

// position is where a group stood in one topic.
type position struct {
	progress
	group broker.Subscription
	// rows leaves out the partitions with no offset, where the group may have
	// begun anywhere, and those that did not answer.
	rows map[int32]broker.SubscriptionPartition
}

func positions(g broker.Subscription, at time.Time) map[string]*position {
	byTopic := map[string]*position{}
	for _, row := range g.Partitions {
		if row.Committed == group.NoOffset || row.End < 0 {
			continue
		}
		if byTopic[row.Topic] == nil {
			byTopic[row.Topic] = &position{progress{at: at}, g, map[int32]broker.SubscriptionPartition{}}
		}
		p := byTopic[row.Topic]
		p.rows[row.Partition], p.end, p.left = row, p.end+row.End, p.left+row.Lag
	}
	return byTopic
}

func (n *namespace) examineGroups(ctx context.Context) {
	groups, leftOut, err := n.caller.SomeGroups(ctx, n.Prefix, n.groupsLeft)
	if err != nil {
		n.skip("the Kafka groups: %v.", err)
	} else if leftOut > 0 {
		n.skip("the last %s by name. %s", words.Count(leftOut, "Kafka group"), narrowAdvice)
	}
	at := time.Now()
	for _, g := range groups {
		n.examined.Groups, n.groupsLeft = n.examined.Groups+1, n.groupsLeft-max(1, len(g.Partitions))
	}
	each(groups, func(g *broker.Subscription) { n.examineGroup(ctx, *g, at) })
}

func (n *namespace) examineGroup(ctx context.Context, g broker.Subscription, at time.Time) {
	for _, row := range g.Partitions {
		if row.Error != "" {
			n.skipRow(g.Name, row.Topic, row.Partition, row.Error)
		} else if row.Committed == group.NoOffset && row.Lag > 0 {
			n.skip("group %s in partition %d of %s, where it has committed no offset yet.", shown(g.Name), row.Partition, row.Topic)
		}
	}
	var behind []*reader
	before := positions(g, at)
	for topic, p := range before {
		if r := n.measureGroup(ctx, topic, p); r != nil && len(r.late) > 0 {
			behind = append(behind, r)
		}
	}
	if len(behind) == 0 {
		return
	}
	n.later(func(ctx context.Context) {
		again, err := n.caller.DescribeSubscription(ctx, g.Name)
		now := positions(again, time.Now())
		for _, r := range behind {
			switch topic := r.topic.ShortName(); {
			case err != nil:
				n.report(r.unknown(before[topic].progress, err))
			case now[topic] == nil || len(now[topic].rows) < len(before[topic].rows):
				n.report(r.unknown(before[topic].progress, broker.ErrPartitionUnavailable))
			case now[topic].left > 0:
				n.report(r.judgeGroup(before[topic], now[topic]))
			}
		}
	})
}

func (n *namespace) skipRow(name, topic string, index int32, why any) {
	n.skip("%s in partition %d of %s: %v.", shown(name), index, topic, why)
}

// measureGroup returns nil if there is nothing to measure.
func (n *namespace) measureGroup(ctx context.Context, topicName string, p *position) *reader {
	if p.left == 0 {
		return nil
	}
	topic, err := n.caller.Topic(ctx, topicName)
	if err != nil {
		n.skip("group %s in %s: %v.", shown(p.group.Name), topicName, err)
		return nil
	}
	r := &reader{namespace: n, name: p.group.Name, isGroup: true, topic: topic, title: fmt.Sprintf("Group %s, reading %s,", shown(p.group.Name), topicName)}
	var ids []partition.ID
	for _, index := range slices.Sorted(maps.Keys(p.rows)) {
		if p.rows[index].Lag > 0 {
			ids = append(ids, topic.Partition(index))
		}
	}
	var firsts []waiting
	bounds, errs := n.caller.BoundsAnywhere(ctx, ids)
	for i, id := range ids {
		first, err := broker.Unread{}, errs[i]
		if err == nil {
			first, err = n.caller.FirstUnread(ctx, id, max(p.rows[id.Index].Committed, bounds[i].Start))
		}
		if err != nil {
			n.skipRow(r.name, topicName, id.Index, err)
		} else if first.Offset >= 0 {
			w := waiting{id.Index, first.Offset, first.Waited, bounds[i]}
			firsts = append(firsts, w)
			r.noteLate(w)
		}
	}
	r.checkExpiry(firsts)
	return r
}

// judgeGroup says what keeps a group behind. Offsets come before members, since
// Flink, Spark and others commit without joining.
func (r *reader) judgeGroup(before, now *position) api.Problem {
	moved := func(index int32) bool { return now.rows[index].Committed > before.rows[index].Committed }
	var lateMoved, anyMoved, assigned bool
	for index, row := range now.rows {
		anyMoved, assigned = anyMoved || moved(index), assigned || row.Member != ""
	}
	for _, w := range r.late {
		if !moved(w.index) && w.offset >= w.bounds.Stable {
			return r.held(now.progress, w)
		}
		lateMoved = lateMoved || moved(w.index)
	}
	g, worst, watched := now.group, r.late[0], lasting(now.at.Sub(before.at))
	settled := func(g broker.Subscription) bool { return g.State == string(group.Stable) || g.MemberCount == 0 }
	var p api.Problem
	switch {
	case lateMoved:
		p = r.slow(before.progress, now.progress)
		advice := fmt.Sprintf("Make its consumers faster, or run more: up to %d, one for each partition.", r.topic.Partitions)
		if g.MemberCount >= int(r.topic.Partitions) {
			advice = "Make its consumers faster. More would be idle, unless the topic is given more partitions."
		}
		p.Next = []api.Step{r.command(advice+" Follow its lag.", "sub describe")}
	case anyMoved:
		p = r.lag(now.progress, "", fmt.Sprintf("It keeps up elsewhere, so its consumer probably fails or hangs on a message at or soon after offset %d.", worst.offset))
		p.Kind, p.Summary = api.KindPoison, fmt.Sprintf("%s is stuck in partition %d, and is %s behind there.", r.title, worst.index, lasting(worst.waited))
		p.Next = r.pass(worst)
	case !settled(g) || g.MemberCount > 0 && g.Generation != before.group.Generation:
		p = r.lag(now.progress, api.BlockerRebalancing, "It is dividing its partitions anew. If that goes on, a member keeps restarting, or takes longer than max.poll.interval.ms.")
		p.Next = []api.Step{r.command("See which members come and go, and read their logs.", "sub describe")}
	case g.MemberCount == 0:
		p = r.lag(now.progress, api.BlockerNoConsumers, "It has no members: its consumers have stopped, or cannot connect.")
		p.Next = []api.Step{
			r.command("Start its consumers, and see them join.", "sub describe"),
			r.peek("If they crash as they start, look at the next message.", worst),
			destructive(r.command("If it is no longer used, delete it and its offsets.", "sub delete")),
		}
	case !assigned:
		p = r.lag(now.progress, api.BlockerNoConsumers, "None of its members reads this topic any more.")
		p.Next = []api.Step{r.command("See what they read. If this topic is missing by mistake, subscribe them to it again.", "sub describe")}
	default:
		p = r.lag(now.progress, api.BlockerStalled, "Its consumers are connected, but commit nothing. They hang, fail on one message again and again, or commit seldom.")
		p.Next = r.pass(worst)
	}
	if !lateMoved {
		p.Evidence = append(p.Evidence, fmt.Sprintf("Its offset there did not move in %s.", watched))
	}
	p.Evidence = append(p.Evidence, fmt.Sprintf("The group is %s, with %s.", g.State, words.Count(g.MemberCount, "member")))
	row := now.rows[worst.index]
	if i := slices.IndexFunc(g.Members, func(m broker.SubscriptionMember) bool { return m.ID == row.Member }); i >= 0 {
		p.Evidence = append(p.Evidence, fmt.Sprintf("Partition %d is read by client %s at %s.", worst.index, shown(g.Members[i].ClientID), g.Members[i].Host))
	}
	if lost := row.Start - row.Committed; lost > 0 {
		p.Evidence = append(p.Evidence, fmt.Sprintf("Up to %s there had been deleted before it read them.", words.Count(lost, "message")))
	}
	return p
}

func (r *reader) peek(advice string, w waiting) api.Step {
	return r.run(advice, "consume", r.topic.ShortName(), Flag("-p", w.index), Flag("--from", w.offset), Flag("-n", 1), Flag("-o", "json"))
}

// pass returns the steps that take a group past one message.
func (r *reader) pass(w waiting) []api.Step {
	return []api.Step{
		r.peek("Read that consumer's log, and look at the message.", w),
		destructive(r.command("If it can never be handled, stop the group's consumers, skip it, and start them again.", "sub seek",
			Flag("--topic", r.topic.ShortName()), Flag("-p", w.index), Flag("--to", w.offset+1))),
	}
}
