package group

import (
	"maps"
	"slices"
	"time"
)

// classicGroup is the membership of a group on the classic protocol, and the
// rebalance that it is in.
type classicGroup struct {
	state        State
	generation   int32
	protocolType string
	protocol     string
	leader       string

	members   []*member // oldest first
	byID      map[string]*member
	instances map[string]*member
	// pending holds the ids given to members that have yet to join with them,
	// and when each lapses.
	pending map[string]time.Time
	// offeredBytes is the sum of the members' sizes.
	offeredBytes int

	// deadline ends the wait for members to join, and after that the wait for
	// them to collect their assignments. It is zero when neither is under way.
	deadline time.Time
	// gatherUntil holds back an empty group's first generation, so that members
	// started together share it. New members extend it, as far as gatherLimit.
	gatherUntil, gatherLimit time.Time

	outbox
}

type member struct {
	id, instanceID   string
	clientID, host   string
	sessionTimeout   time.Duration
	rebalanceTimeout time.Duration
	protocols        []Protocol
	assignment       []byte

	// expires counts only while the member is not waiting for an answer.
	expires time.Time
	// joining and syncing are the calls that wait for one, if any.
	joining, syncing ticket
	// owesSync is set from the start of a generation until the member asks for
	// its assignment.
	owesSync bool
}

// Rough costs in memory, beyond the bytes that clients supply.
const (
	memberOverheadBytes  = 256
	pendingOverheadBytes = 384
)

func newClassicGroup() *classicGroup { return &classicGroup{state: Empty} }

// find returns the member that who claims to be.
func (g *classicGroup) find(who Identity) (*member, error) {
	m := g.byID[who.MemberID]
	if who.InstanceID != "" {
		m = g.instances[who.InstanceID]
		if m != nil && m.id != who.MemberID {
			return nil, ErrFenced
		}
	}
	if m == nil {
		return nil, ErrUnknownMember
	}
	return m, nil
}

// findCurrent is find for a call that must belong to the current generation.
func (g *classicGroup) findCurrent(who Identity, generation int32) (*member, error) {
	m, err := g.find(who)
	if err == nil && generation != g.generation {
		return nil, ErrIllegalGeneration
	}
	return m, err
}

func (g *classicGroup) add(m *member) {
	if g.byID == nil {
		g.byID, g.instances = map[string]*member{}, map[string]*member{}
	}
	g.members = append(g.members, m)
	g.byID[m.id] = m
	if m.instanceID != "" {
		g.instances[m.instanceID] = m
	}
	g.offeredBytes += m.offeredBytes()
}

// remove takes out the members that match, and reports whether there were any.
func (g *classicGroup) remove(match func(*member) bool) bool {
	before := len(g.members)
	g.members = slices.DeleteFunc(g.members, func(m *member) bool {
		if !match(m) {
			return false
		}
		g.dismiss(m, ErrUnknownMember)
		delete(g.byID, m.id)
		delete(g.instances, m.instanceID)
		g.offeredBytes -= m.offeredBytes()
		return true
	})
	return len(g.members) < before
}

// dismiss fails the calls that m is waiting in.
func (g *classicGroup) dismiss(m *member, err error) {
	g.fail(m.joining, err)
	g.fail(m.syncing, err)
	m.joining, m.syncing = 0, 0
}

// heard restarts a member's session, if it is still a member.
func (g *classicGroup) heard(now time.Time, memberID string) {
	if m := g.byID[memberID]; m != nil {
		m.renew(now)
	}
}

// heartbeat only ever puts a deadline off, and has no effects.
func (g *classicGroup) heartbeat(now time.Time, who Identity, generation int32) error {
	m, err := g.findCurrent(who, generation)
	if err != nil {
		return err
	}
	m.renew(now)
	if g.state == Joining {
		return ErrRebalancing
	}
	return nil
}

func (g *classicGroup) allowCommit(now time.Time, who Identity, generation int32, _ []Offset, inTxn bool) error {
	m, err := g.findCurrent(who, generation)
	if err != nil {
		return err
	}
	// Members commit while Joining, to hand their partitions over. While
	// Syncing, nobody knows yet whose partitions they are. A transaction need
	// not wait for that, since the next owner waits for it.
	if g.state == Syncing && !inTxn {
		return ErrRebalancing
	}
	m.renew(now)
	return nil
}

// leave removes members, and returns the outcome for each. An operator may name
// a static member by its instance id alone.
func (g *classicGroup) leave(now time.Time, leavers []Identity) []error {
	errs := make([]error, len(leavers))
	leaving := map[*member]bool{}
	for i, who := range leavers {
		if _, ok := g.pending[who.MemberID]; ok {
			delete(g.pending, who.MemberID)
			continue
		}
		if m := g.instances[who.InstanceID]; m != nil && who.MemberID == "" {
			who.MemberID = m.id
		}
		var m *member
		if m, errs[i] = g.find(who); m != nil {
			leaving[m] = true
		}
	}
	if g.remove(func(m *member) bool { return leaving[m] }) {
		g.rebalance(now)
	}
	g.finishJoining(now)
	return errs
}

// expire acts on every deadline that has passed.
func (g *classicGroup) expire(now time.Time) {
	maps.DeleteFunc(g.pending, func(_ string, lapses time.Time) bool { return !now.Before(lapses) })
	overdue := !g.deadline.IsZero() && !now.Before(g.deadline)
	removed := g.remove(func(m *member) bool {
		silent := !m.waiting() && !now.Before(m.expires)
		late := overdue && m.owesSync
		if g.state == Joining {
			// A static member keeps its place for as long as its session.
			late = overdue && m.joining == 0 && m.instanceID == ""
		}
		if silent || late {
			g.effects.expired = append(g.effects.expired, m.id)
		}
		return silent || late
	})
	switch {
	case overdue && g.state == Joining:
		g.startGeneration(now)
		return
	case removed:
		g.rebalance(now)
	case overdue:
		g.deadline = time.Time{}
	}
	g.finishJoining(now)
}

// nextDeadline returns when expire must next be called, or zero for never.
func (g *classicGroup) nextDeadline() time.Time {
	next := g.deadline
	consider := func(t time.Time) {
		if !t.IsZero() && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	consider(g.gatherUntil)
	for _, lapses := range g.pending {
		consider(lapses)
	}
	for _, m := range g.members {
		if !m.waiting() {
			consider(m.expires)
		}
	}
	return next
}

func (g *classicGroup) sizeBytes() int {
	n := g.offeredBytes + len(g.pending)*pendingOverheadBytes
	for _, m := range g.members {
		n += len(m.assignment)
	}
	return n
}

func (g *classicGroup) size() int { return len(g.members) }

func (g *classicGroup) vacant() bool { return len(g.members)+len(g.pending) == 0 }

func (g *classicGroup) summary() Summary {
	return Summary{Type: Classic, State: g.state, ProtocolType: g.protocolType}
}

func (g *classicGroup) describe() Description {
	return Description{Summary: g.summary(), Protocol: g.protocol, Generation: g.generation, Members: g.describeMembers()}
}

func (g *classicGroup) subscribed() (func(topic string) bool, bool) {
	all := map[string]bool{}
	for _, m := range g.members {
		for _, p := range m.protocols {
			topics, ok := subscribedTopics(p.Metadata)
			if !ok || g.protocolType != ConsumerProtocol {
				return nil, false
			}
			for _, topic := range topics {
				all[topic] = true
			}
		}
	}
	return func(topic string) bool { return all[topic] }, true
}

func (g *classicGroup) describeMembers() []Member {
	members := make([]Member, len(g.members))
	for i, m := range g.members {
		metadata, _ := offer(m.protocols, g.protocol)
		members[i] = Member{
			ID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, Host: m.host,
			Metadata: metadata, Assignment: m.assignment,
		}
	}
	return members
}

func (m *member) waiting() bool { return m.joining != 0 || m.syncing != 0 }

func (m *member) renew(now time.Time) { m.expires = now.Add(m.sessionTimeout) }

func (m *member) offeredBytes() int {
	return offeredBytes(m.instanceID, m.clientID, m.protocols)
}

func offeredBytes(instanceID, clientID string, protocols []Protocol) int {
	n := memberOverheadBytes + 2*(len(instanceID)+len(clientID)) // one is repeated in the member's id
	for _, p := range protocols {
		n += len(p.Name) + len(p.Metadata)
	}
	return n
}

// offer returns the metadata for the protocol with that name.
func offer(protocols []Protocol, name string) (metadata []byte, ok bool) {
	for _, p := range protocols {
		if p.Name == name {
			return p.Metadata, true
		}
	}
	return nil, false
}
