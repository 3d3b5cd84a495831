package group

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// A Consumer group serves classic members too, so that an application can change
// protocol one process at a time. Such a member's generation is its epoch, and it
// never leads. Its join tells the group what it owns, its sync fetches what it is
// assigned, and its heartbeat sends it round again whenever it has a step to take.

// adopt fills a new group with the members of a classic one, which it leaves as
// it is. Each holds whatever it may be reading.
func (g *consumerGroup) adopt(now time.Time, from *classicGroup) error {
	if from.size() == 0 {
		return nil
	}
	refuse := func(why string) error {
		return fmt.Errorf("%w on the consumer protocol, and cannot move to it: %s", ErrNotFound, why)
	}
	if from.protocolType != ConsumerProtocol {
		return refuse("its members are not consumers")
	}
	members := make([]*consumer, len(from.members))
	claims := make([]map[string][]int32, len(from.members))
	hold := func(m *consumer, partitions map[string][]int32) {
		for _, id := range g.resolve(partitions) {
			if _, held := g.held[id]; !held {
				g.held[id] = from.generation
				m.assigned = append(m.assigned, id)
			}
		}
	}
	for i, old := range from.members {
		p, owned, readable := classicProfile(&JoinRequest{
			Identity: Identity{MemberID: old.id, InstanceID: old.instanceID}, ClientID: old.clientID, Host: old.host,
			SessionTimeout: old.sessionTimeout, RebalanceTimeout: old.rebalanceTimeout, Protocols: old.protocols,
		})
		assigned, plain := plainAssignment(old.assignment)
		if !readable || !plain {
			return refuse("its assignor says more than which partitions to read")
		}
		members[i], claims[i] = g.enrol(nil, p), owned
		hold(members[i], assigned)
	}
	for i, m := range members {
		// A cooperative member reads on through a rebalance, before it has an assignment.
		hold(m, claims[i])
		if len(m.assigned) == 0 && from.members[i].joining != 0 {
			g.remove(m) // it may not know its id, and loses nothing by starting again
			continue
		}
		m.epoch, m.assigned = from.generation, sortedPartitions(m.assigned)
		m.target = m.assigned
		g.targeted += len(m.target)
		g.renew(now, m)
	}
	g.assignmentEpoch = max(1, from.generation)
	g.epoch = g.assignmentEpoch + 1
	return nil
}

// disband sends round again the members that wait for a group that is being replaced.
func (g *classicGroup) disband() []answer {
	for _, m := range g.members {
		g.dismiss(m, ErrRebalancing)
	}
	return g.takeEffects().answers
}

// mayDowngrade reports whether only classic members are left. It waits until all
// are at one epoch, which can then be their generation.
func (g *consumerGroup) mayDowngrade() bool {
	return g.classics == len(g.byID) && g.state() == Stable
}

// downgrade returns the members as a classic group, rebalancing to find a leader.
func (g *consumerGroup) downgrade(now time.Time) *classicGroup {
	to := &classicGroup{state: Stable, generation: g.epoch, protocolType: ConsumerProtocol}
	for _, m := range g.members() {
		to.add(&member{
			id: m.id, instanceID: m.instanceID, clientID: m.clientID, host: m.host,
			sessionTimeout: m.sessionTimeout, rebalanceTimeout: m.rebalanceTimeout,
			protocols: m.protocols, assignment: g.encodeAssigned(m), expires: m.expires,
		})
	}
	to.protocol = to.chooseProtocol()
	to.rebalance(now)
	return to
}

// classicProfile reads a joiner's subscription, which is the same in each protocol.
func classicProfile(r *JoinRequest) (p profile, owned map[string][]int32, readable bool) {
	topics, readTopics := subscribedTopics(r.Protocols[0].Metadata)
	owned, readOwned := ownedPartitions(r.Protocols[0].Metadata)
	p = profile{
		id: r.MemberID, instanceID: r.InstanceID, clientID: r.ClientID, host: r.Host, topics: topics,
		sessionTimeout: r.SessionTimeout, rebalanceTimeout: cmp.Or(max(0, r.RebalanceTimeout), r.SessionTimeout),
		protocols: r.Protocols,
	}
	return p, owned, readTopics && readOwned
}

// resolve returns the set of those named partitions that exist. It is never nil.
func (g *consumerGroup) resolve(partitions map[string][]int32) []partition.ID {
	ids := []partition.ID{}
	for name, indexes := range partitions {
		t := g.topics.named(name)
		for _, index := range indexes {
			if t != nil && 0 <= index && index < t.Partitions {
				ids = append(ids, t.Partition(index))
			}
		}
	}
	return sortedPartitions(ids)
}

func (g *consumerGroup) encodeAssigned(m *consumer) []byte {
	partitions := map[string][]int32{}
	for _, id := range m.assigned {
		if t := g.topics.byID(id.Topic); t != nil {
			partitions[t.ShortName()] = append(partitions[t.ShortName()], id.Index)
		}
	}
	return encodeAssignment(partitions)
}

func (g *consumerGroup) growth(r *JoinRequest) int {
	p, _, _ := classicProfile(r)
	if m := g.predecessor(r.Identity); m != nil {
		p.id = m.id
		return p.sizeBytes() - m.sizeBytes()
	}
	return p.sizeBytes()
}

func (g *consumerGroup) join(now time.Time, t ticket, r *JoinRequest, freshID string) {
	result, err := g.joinClassic(now, r, freshID)
	g.answer(answer{ticket: t, memberID: result.MemberID, join: result, err: err})
}

// joinClassic keeps no list of the ids that it has given out, so it takes a
// member that is not static at its word.
func (g *consumerGroup) joinClassic(now time.Time, r *JoinRequest, freshID string) (JoinResult, error) {
	m := g.predecessor(r.Identity)
	if r.MemberID != "" && (r.InstanceID != "" || g.vacant()) {
		if _, err := g.find(r.Identity); err != nil {
			return JoinResult{}, err
		}
	}
	p, owned, readable := classicProfile(r)
	// This keeps one protocol common to the classic members, for their return.
	shared := slices.ContainsFunc(r.Protocols, func(p Protocol) bool { return g.classicsOffer(p.Name, m) })
	switch {
	case r.ProtocolType != ConsumerProtocol || !readable || !shared:
		return JoinResult{}, ErrInconsistentProtocol
	case len(r.MemberID) > MaxNameBytes:
		return JoinResult{}, ErrUnknownMember
	case r.MemberID == "" && r.InstanceID == "" && r.TwoStep:
		return JoinResult{MemberID: freshID}, ErrMemberIDRequired
	}
	if p.id = cmp.Or(p.id, freshID); m != nil {
		p.instanceID = m.instanceID
	}
	m, err := g.seat(m, p, func(int) error { return nil }) // the shell has asked for its growth
	if err != nil {
		return JoinResult{}, err
	}
	if m.epoch == AwayEpoch {
		m.epoch = JoinEpoch
		g.touch(holdingRow, m)
	}
	g.retarget(now)
	g.reconcile(now, m, g.resolve(owned))
	g.renew(now, m)
	g.hurry(now, m)
	return JoinResult{MemberID: m.id, Generation: m.epoch, ProtocolType: ConsumerProtocol, Protocol: m.protocols[0].Name}, nil
}

func (g *consumerGroup) classicsOffer(protocol string, except *consumer) bool {
	for _, m := range g.byID {
		if _, ok := offer(m.protocols, protocol); !ok && m.classic() && m != except {
			return false
		}
	}
	return true
}

func (g *consumerGroup) findClassic(who Identity, generation int32) (*consumer, error) {
	m, err := g.find(who)
	switch {
	case err != nil:
		return nil, err
	case !m.classic():
		return nil, ErrUnknownMember
	case m.epoch != generation:
		return nil, ErrIllegalGeneration
	}
	return m, nil
}

func (g *consumerGroup) sync(now time.Time, t ticket, r *SyncRequest) {
	m, err := g.findClassic(r.Identity, r.Generation)
	switch {
	case err != nil:
		g.fail(t, err)
	case r.ProtocolType != "" && r.ProtocolType != ConsumerProtocol, r.Protocol != "" && r.Protocol != m.protocols[0].Name:
		g.fail(t, ErrInconsistentProtocol)
	case m.epoch != g.assignmentEpoch && len(m.revoking) == 0:
		g.fail(t, ErrRebalancing)
	default:
		m.due = time.Time{}
		g.renew(now, m)
		result := SyncResult{ProtocolType: ConsumerProtocol, Protocol: m.protocols[0].Name, Assignment: g.encodeAssigned(m)}
		g.answer(answer{ticket: t, memberID: m.id, sync: result})
	}
}

func (g *consumerGroup) heartbeat(now time.Time, who Identity, generation int32) error {
	m, err := g.findClassic(who, generation)
	if err != nil {
		return err
	}
	g.renew(now, m)
	g.retarget(now)
	free := func(id partition.ID) bool {
		_, held := g.held[id]
		return !held
	}
	if g.settled(m) || m.epoch == g.assignmentEpoch && len(m.revoking) == 0 && !slices.ContainsFunc(m.target, free) {
		return nil
	}
	if m.due.IsZero() {
		g.hurry(now, m)
	}
	return ErrRebalancing
}
