package group

import (
	"fmt"
	"slices"
	"time"
)

const (
	// gatherDelay is how long an empty group waits for another member to arrive
	// before its first generation, and maxGatherDelay how long in all.
	gatherDelay    = 200 * time.Millisecond
	maxGatherDelay = 3 * time.Second
)

// check applies the limits that do not depend on the group.
func (r *JoinRequest) check() error {
	if r.SessionTimeout < MinSessionTimeout || r.SessionTimeout > MaxSessionTimeout {
		return fmt.Errorf("%w: %s is not between %s and %s", ErrInvalidSessionTimeout, r.SessionTimeout, MinSessionTimeout, MaxSessionTimeout)
	}
	if r.ProtocolType == "" || len(r.Protocols) == 0 {
		return ErrInconsistentProtocol
	}
	if len(r.Protocols) > MaxProtocols {
		return fmt.Errorf("%w: %d protocols, and the limit is %d", ErrTooLarge, len(r.Protocols), MaxProtocols)
	}
	longest := max(len(r.InstanceID), len(r.ProtocolType))
	for _, p := range r.Protocols {
		longest = max(longest, len(p.Name))
	}
	if longest > MaxNameBytes {
		return fmt.Errorf("%w: a name has %d bytes, and the limit is %d", ErrTooLarge, longest, MaxNameBytes)
	}
	return nil
}

// growth returns how many more bytes the members would take after r.
func (g *classicGroup) growth(r *JoinRequest) int {
	n := offeredBytes(r.InstanceID, r.ClientID, r.Protocols)
	if m := g.predecessor(r); m != nil {
		n -= m.offeredBytes()
	}
	return n
}

// predecessor returns the member that r would update or replace, if any.
func (g *classicGroup) predecessor(r *JoinRequest) *member {
	if r.InstanceID != "" {
		return g.instances[r.InstanceID]
	}
	return g.byID[r.MemberID]
}

// join handles a checked request, whose bytes it keeps. freshID is an id that
// no member has ever had, for use if the caller needs one.
func (g *classicGroup) join(now time.Time, t ticket, r *JoinRequest, freshID string) {
	m := g.predecessor(r)
	_, pending := g.pending[r.MemberID]
	if err := g.admit(r, m, pending); err != nil {
		g.fail(t, err)
		return
	}
	switch {
	case m != nil && r.MemberID == "":
		g.replace(now, t, m, r, freshID)
	case m != nil:
		g.rejoin(now, t, m, r)
	case pending:
		delete(g.pending, r.MemberID)
		g.enrol(now, t, r, r.MemberID)
	case r.TwoStep && r.InstanceID == "":
		if g.pending == nil {
			g.pending = map[string]time.Time{}
		}
		g.pending[freshID] = now.Add(r.SessionTimeout)
		g.answer(answer{ticket: t, join: JoinResult{MemberID: freshID}, err: ErrMemberIDRequired})
	default:
		g.enrol(now, t, r, freshID)
	}
	g.finishJoining(now)
}

func (g *classicGroup) admit(r *JoinRequest, predecessor *member, pending bool) error {
	if r.MemberID != "" && (predecessor != nil || !pending) {
		if _, err := g.find(r.Identity); err != nil {
			return err
		}
	}
	if predecessor == nil && !pending && len(g.members)+len(g.pending) >= MaxMembers {
		return fmt.Errorf("%w of %d members", ErrGroupFull, MaxMembers)
	}
	if g.offeredBytes+g.growth(r) > MaxMembershipBytes {
		return fmt.Errorf("%w of %d bytes of subscriptions", ErrGroupFull, MaxMembershipBytes)
	}
	// This keeps at least one protocol common to all members.
	shared := slices.ContainsFunc(r.Protocols, func(p Protocol) bool { return g.allOffer(p.Name, predecessor) })
	if len(g.members) > 0 && (r.ProtocolType != g.protocolType || !shared) {
		return ErrInconsistentProtocol
	}
	return nil
}

func (g *classicGroup) allOffer(protocol string, except *member) bool {
	for _, m := range g.members {
		if _, ok := offer(m.protocols, protocol); !ok && m != except {
			return false
		}
	}
	return true
}

// enrol adds a new member.
func (g *classicGroup) enrol(now time.Time, t ticket, r *JoinRequest, id string) {
	m := &member{id: id, instanceID: r.InstanceID}
	g.add(m)
	g.update(now, m, r)
	first := g.state == Empty
	if first {
		g.protocolType = r.ProtocolType
		g.gatherLimit = now.Add(maxGatherDelay)
	}
	if first || !g.gatherUntil.IsZero() {
		g.gatherUntil = now.Add(min(gatherDelay, g.gatherLimit.Sub(now)))
	}
	g.await(now, t, m)
}

// rejoin handles a member that the group knows. One that has merely missed its
// answer gets it again, and disturbs nobody.
func (g *classicGroup) rejoin(now time.Time, t ticket, m *member, r *JoinRequest) {
	same := sameProtocols(m.protocols, r.Protocols)
	g.update(now, m, r)
	// A leader joins again when it sees a reason to assign anew, such as more
	// partitions, which its own metadata does not show.
	if same && (g.state == Syncing || g.state == Stable && m.id != g.leader) {
		g.answer(g.joined(t, m))
		return
	}
	g.await(now, t, m)
}

// replace gives a static member's place to its next incarnation, and fences the
// last. A stable group goes on undisturbed if the assignment still fits.
func (g *classicGroup) replace(now time.Time, t ticket, m *member, r *JoinRequest, id string) {
	g.dismiss(m, ErrFenced)
	leaderBefore := g.leader
	if g.leader == m.id {
		g.leader = id
	}
	delete(g.byID, m.id)
	m.id = id
	g.byID[id] = m

	before, _ := offer(m.protocols, g.protocol)
	after, _ := offer(r.Protocols, g.protocol)
	g.update(now, m, r)
	// While Syncing, the leader is working with the old id.
	if g.state != Stable || g.chooseProtocol() != g.protocol || !sameTopics(g.protocolType, before, after) {
		g.await(now, t, m)
		return
	}
	a := g.joined(t, m)
	if m.id == g.leader {
		if r.CanSkipAssignment {
			a.join.SkipAssignment = true
		} else {
			// Told that it leads, it would make an assignment that nobody gets.
			a.join.Leader, a.join.Members = leaderBefore, nil
		}
	}
	g.effects.save = true
	g.answer(a)
}

func (g *classicGroup) update(now time.Time, m *member, r *JoinRequest) {
	g.offeredBytes -= m.offeredBytes()
	m.clientID, m.host, m.protocols = r.ClientID, r.Host, r.Protocols
	m.sessionTimeout, m.rebalanceTimeout = r.SessionTimeout, r.RebalanceTimeout
	if m.rebalanceTimeout <= 0 {
		m.rebalanceTimeout = m.sessionTimeout
	}
	g.offeredBytes += m.offeredBytes()
	m.renew(now)
}

// await has m wait for the next generation.
func (g *classicGroup) await(now time.Time, t ticket, m *member) {
	g.fail(m.joining, ErrRebalancing)
	m.joining = t
	g.rebalance(now)
}

// rebalance asks every member to join again, unless they have been asked.
func (g *classicGroup) rebalance(now time.Time) {
	if g.state == Joining {
		return
	}
	g.state = Joining
	g.deadline = now.Add(g.rebalanceTimeout())
	for _, m := range g.members {
		if m.syncing != 0 {
			g.fail(m.syncing, ErrRebalancing)
			m.syncing = 0
			m.renew(now)
		}
	}
}

func (g *classicGroup) rebalanceTimeout() time.Duration {
	var longest time.Duration
	for _, m := range g.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	return longest
}

// finishJoining starts the next generation if nobody is left to wait for.
func (g *classicGroup) finishJoining(now time.Time) {
	if g.state != Joining {
		return
	}
	if !now.Before(g.gatherUntil) {
		g.gatherUntil = time.Time{}
	}
	absent := slices.ContainsFunc(g.members, func(m *member) bool { return m.joining == 0 })
	if len(g.members) == 0 || !absent && len(g.pending) == 0 && g.gatherUntil.IsZero() {
		g.startGeneration(now)
	}
}

func (g *classicGroup) startGeneration(now time.Time) {
	g.gatherUntil = time.Time{}
	g.deadline = now.Add(g.rebalanceTimeout())
	present := slices.IndexFunc(g.members, func(m *member) bool { return m.joining != 0 })
	if present < 0 && len(g.members) > 0 {
		return // Only absent static members are left, and none can lead.
	}
	g.generation++
	g.effects.save = true
	if len(g.members) == 0 {
		g.state, g.protocol, g.leader, g.deadline = Empty, "", "", time.Time{}
		return
	}
	if leader := g.byID[g.leader]; leader == nil || leader.joining == 0 {
		g.leader = g.members[present].id
	}
	g.state, g.protocol = Syncing, g.chooseProtocol()
	g.effects.rebalanced = true
	for _, m := range g.members {
		m.owesSync = true
	}
	for _, m := range g.members {
		if m.joining != 0 {
			g.answer(g.joined(m.joining, m))
			m.joining = 0
			m.renew(now)
		}
	}
}

// chooseProtocol has each member vote for its favourite among the protocols
// that all offer. The oldest member's preference breaks a tie.
func (g *classicGroup) chooseProtocol() string {
	var common []string
	for _, p := range g.members[0].protocols {
		if g.allOffer(p.Name, nil) {
			common = append(common, p.Name)
		}
	}
	votes := make([]int, len(common))
	for _, m := range g.members {
		for _, p := range m.protocols {
			if i := slices.Index(common, p.Name); i >= 0 {
				votes[i]++
				break
			}
		}
	}
	return common[slices.Index(votes, slices.Max(votes))]
}

// joined returns the answer that tells m of the current generation.
func (g *classicGroup) joined(t ticket, m *member) answer {
	result := JoinResult{
		MemberID: m.id, Generation: g.generation, Leader: g.leader,
		ProtocolType: g.protocolType, Protocol: g.protocol,
	}
	if m.id == g.leader {
		result.Members = g.describeMembers()
	}
	return answer{ticket: t, memberID: m.id, join: result}
}
