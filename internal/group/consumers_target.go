package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group/assign"
	"github.com/millrace-io/millrace/internal/partition"
)

const (
	uniformAssignor = "uniform"
	rangeAssignor   = "range"

	// restPerThousand is how long a group waits between assignments, for each
	// thousand partitions and members, so that a crowd of joiners shares one.
	restPerThousand = 10 * time.Millisecond
)

var assignors = map[string]func(assign.Group) [][]partition.ID{uniformAssignor: assign.Uniform, rangeAssignor: assign.Range}

// topicView is what a consumerGroup sees of the topics in its namespace.
type topicView interface {
	// version is never zero, and changes when any topic does.
	version() uint64
	// named and byID return nil for a topic that does not exist.
	named(name string) *catalog.Topic
	byID(id partition.TopicID) *catalog.Topic
	// survey takes constant time. It returns false until the matches are known.
	survey(pattern string) (extent, bool)
	matching(pattern string) []*catalog.Topic
}

// extent sums up a set of topics, whatever their order.
type extent struct {
	fingerprint uint64
	partitions  int
}

// add counts a topic in, or with a sign of -1 out. The mixing is part of the
// stored format, though changing it would only cost each group a rebalance.
func (x *extent) add(t *catalog.Topic, sign int) {
	h := (uint64(t.ID)<<24 + uint64(t.Partitions)) * 0x9e3779b97f4a7c15
	h = (h ^ h>>32) * 0xd6e8feb86659fd93
	x.fingerprint += uint64(sign) * (h ^ h>>32)
	x.partitions += sign * int(t.Partitions)
}

// reach returns how many partitions a profile subscribes to, at least.
func (g *consumerGroup) reach(p *profile) int {
	var named, matched extent
	for _, name := range p.topics {
		if t := g.topics.named(name); t != nil {
			named.add(t, 1)
		}
	}
	if p.pattern != "" {
		matched, _ = g.topics.survey(p.pattern)
	}
	return max(named.partitions, matched.partitions)
}

// survey returns the fingerprint of the subscribed topics, if they are all known.
func (g *consumerGroup) survey() (fingerprint uint64, known bool) {
	if version := g.topics.version(); version != g.namedAt {
		g.named, g.namedAt = extent{}, version
		for name := range g.names {
			if t := g.topics.named(name); t != nil {
				g.named.add(t, 1)
			}
		}
	}
	fingerprint, known = g.named.fingerprint, true
	for pattern := range g.patterns {
		matched, ok := g.topics.survey(pattern)
		fingerprint, known = fingerprint+matched.fingerprint, known && ok
	}
	return fingerprint, known
}

// followTopics raises the epoch if the subscribed topics have changed, and
// reports whether they are all known.
func (g *consumerGroup) followTopics() (known bool) {
	fingerprint, known := g.survey()
	if known && fingerprint != g.fingerprint {
		g.fingerprint = fingerprint
		g.raiseEpoch()
	}
	return known
}

// retarget brings the members' targets up to date with members and topics.
func (g *consumerGroup) retarget(now time.Time) {
	if !g.followTopics() || g.epoch == g.assignmentEpoch || now.Before(g.nextAssign) {
		return
	}

	// Static members come first, by a name that survives their restarts.
	members := g.members()
	slices.SortFunc(members, func(a, b *consumer) int {
		if (a.instanceID == "") != (b.instanceID == "") {
			return cmp.Compare(b.instanceID, a.instanceID)
		}
		return cmp.Or(cmp.Compare(a.instanceID, b.instanceID), cmp.Compare(a.id, b.id))
	})
	for i, target := range assignors[g.assignor()](g.problem(members)) {
		if m := members[i]; !slices.Equal(m.target, target) {
			g.targeted += len(target) - len(m.target)
			m.target = target
			g.touch(holdingRow, m)
		}
	}
	g.assignmentEpoch = g.epoch
	g.nextAssign = now.Add(time.Duration((g.targeted+len(members))/1000) * restPerThousand)
	g.effects.rebalanced = true
	g.touchRow(headerRow)
}

// assignor returns the one that most members ask for.
func (g *consumerGroup) assignor() string {
	votes := map[string]int{}
	for _, m := range g.byID {
		votes[m.assignor]++
	}
	if votes[rangeAssignor] > votes[uniformAssignor] {
		return rangeAssignor
	}
	return uniformAssignor
}

// problem puts the group in an assignor's terms. Members that subscribe alike
// share their lists of topics.
func (g *consumerGroup) problem(members []*consumer) assign.Group {
	p := assign.Group{Partitions: map[partition.TopicID]int32{}, Members: make([]assign.Member, len(members))}
	lists := map[string]int{}
	list := func(key string, find func() []*catalog.Topic) int {
		if _, ok := lists[key]; !ok {
			var ids []partition.TopicID
			for _, t := range find() {
				ids, p.Partitions[t.ID] = append(ids, t.ID), t.Partitions
			}
			lists[key], p.Lists = len(p.Lists), append(p.Lists, ids)
		}
		return lists[key]
	}
	for i, m := range members {
		p.Members[i].Current = m.target
		p.Members[i].Lists = []int{list(string(appendText([]byte{'n'}, m.topics...)), func() (topics []*catalog.Topic) {
			for _, name := range m.topics {
				if t := g.topics.named(name); t != nil {
					topics = append(topics, t)
				}
			}
			return topics
		})}
		if m.pattern != "" {
			matches := list("p"+m.pattern, func() []*catalog.Topic { return g.topics.matching(m.pattern) })
			p.Members[i].Lists = append(p.Members[i].Lists, matches)
		}
	}

	total := 0
	for _, id := range slices.Sorted(maps.Keys(p.Partitions)) {
		if total += int(p.Partitions[id]); total > MaxPartitions {
			delete(p.Partitions, id)
			g.effects.topicsLeftOut++
		}
	}
	return p
}
