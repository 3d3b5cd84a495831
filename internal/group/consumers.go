package group

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// consumerGroup is the membership of a group on the consumer protocol.
//
// Any change of members, subscriptions or topics raises epoch. The next call
// then works out each member's target, as of assignmentEpoch. Each member moves
// to its target by itself: it first gives up what it should not have, and then
// takes that epoch and whichever of its partitions nobody holds. A partition is
// held from when it is assigned until its holder says that it has let go, or is
// removed. So no partition ever has two members.
type consumerGroup struct {
	topics topicView
	timing timing
	// tag is its type, as stored.
	tag byte

	epoch, assignmentEpoch int32
	// fingerprint sums up the subscribed topics as they were at epoch.
	fingerprint uint64

	byID, instances map[string]*consumer
	bySeat          map[uint32]*consumer
	lastSeat        uint32
	// held gives the member epoch from which each partition has been its holder's.
	held map[partition.ID]int32

	// names and patterns count each one's subscribers.
	names, patterns map[string]int
	// named is the extent of names, as of topics' version namedAt. Zero is never.
	named   extent
	namedAt uint64
	// classics, profileBytes and targeted are sums over the members.
	classics, profileBytes, targeted int

	// nextAssign spaces out the assignments of a large group.
	nextAssign time.Time
	// earliest is no later than any member's deadline, and zero if there is none.
	earliest time.Time

	// changed is the rows that the next save writes.
	changed map[rowName]bool
	outbox
}

// consumer is a member of a consumerGroup.
type consumer struct {
	// seat names its rows. A static member's next incarnation takes the same.
	seat uint32
	profile

	// lastEpoch is the one that it calls with if it missed its latest answer.
	epoch, lastEpoch int32
	// It holds assigned, which it may read, and revoking, which it must give up.
	// At the group's assignmentEpoch, assigned is a part of target.
	target, assigned, revoking []partition.ID

	// expires ends its session. due, unless zero, ends its time to give up
	// partitions or, for a classic member, to make its next call.
	expires, due time.Time
}

// profile is what a member says of itself.
type profile struct {
	id, instanceID       string
	clientID, host, rack string
	assignor, pattern    string
	topics               []string // sorted
	rebalanceTimeout     time.Duration
	// These are set for a classic member alone.
	sessionTimeout time.Duration
	protocols      []Protocol
}

// Rough costs in memory, beyond the bytes that clients supply.
const (
	consumerOverheadBytes = 512
	nameOverheadBytes     = 16
	heldOverheadBytes     = 64
	targetOverheadBytes   = 16
)

// newConsumerGroup starts at epoch 1, since no member may be told epoch 0.
func newConsumerGroup(topics topicView, t timing) *consumerGroup {
	return &consumerGroup{
		topics: topics, timing: t, tag: consumerTag, epoch: 1, assignmentEpoch: 1,
		byID: map[string]*consumer{}, instances: map[string]*consumer{}, bySeat: map[uint32]*consumer{},
		held: map[partition.ID]int32{}, names: map[string]int{}, patterns: map[string]int{},
	}
}

func (p *profile) classic() bool { return len(p.protocols) > 0 }

func (p *profile) sizeBytes() int {
	n := consumerOverheadBytes + len(p.id) + len(p.instanceID) + len(p.clientID) + len(p.rack) + len(p.pattern)
	for _, name := range p.topics {
		n += nameOverheadBytes + len(name)
	}
	for _, protocol := range p.protocols {
		n += len(protocol.Name) + len(protocol.Metadata)
	}
	return n
}

// sameWishes reports whether two profiles would be given the same assignment.
func (p *profile) sameWishes(other *profile) bool {
	return p.assignor == other.assignor && p.pattern == other.pattern && slices.Equal(p.topics, other.topics)
}

func (p *profile) same(other *profile) bool {
	return p.sameWishes(other) && p.id == other.id && p.instanceID == other.instanceID &&
		p.clientID == other.clientID && p.host == other.host && p.rack == other.rack &&
		p.rebalanceTimeout == other.rebalanceTimeout && p.sessionTimeout == other.sessionTimeout &&
		sameProtocols(p.protocols, other.protocols)
}

func sameProtocols(a, b []Protocol) bool {
	return slices.EqualFunc(a, b, func(a, b Protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) })
}

// find returns the member that who claims to be.
func (g *consumerGroup) find(who Identity) (*consumer, error) {
	m := g.predecessor(who)
	switch {
	case m == nil:
		return nil, ErrUnknownMember
	case m.id != who.MemberID:
		return nil, ErrFenced
	}
	return m, nil
}

// predecessor returns the member that a joiner would update or replace, if any.
func (g *consumerGroup) predecessor(who Identity) *consumer {
	if who.InstanceID != "" {
		return g.instances[who.InstanceID]
	}
	return g.byID[who.MemberID]
}

// admit decides whether m, or a new member if it is nil, may have a profile.
func (g *consumerGroup) admit(m *consumer, p *profile, afford func(growthBytes int) error) error {
	growthBytes := p.sizeBytes()
	if m != nil {
		growthBytes -= m.sizeBytes()
	}
	switch other := g.byID[p.id]; {
	case other != nil && other != m:
		return fmt.Errorf("%w: the member id is in use with another instance id", ErrInvalidRequest)
	case m == nil && len(g.byID) >= MaxMembers:
		return fmt.Errorf("%w of %d members", ErrGroupFull, MaxMembers)
	case growthBytes > 0 && g.profileBytes+growthBytes > MaxMembershipBytes:
		return fmt.Errorf("%w of %d bytes of subscriptions", ErrGroupFull, MaxMembershipBytes)
	case p.pattern != "" && g.patterns[p.pattern] == 0 && len(g.patterns) >= MaxPatterns:
		return fmt.Errorf("%w of %d patterns", ErrGroupFull, MaxPatterns)
	}
	if m == nil || !m.sameWishes(p) {
		if n := g.reach(p); n > MaxPartitions {
			return fmt.Errorf("%w of %d partitions: the subscription has %d", ErrGroupFull, MaxPartitions, n)
		}
	}
	return afford(growthBytes)
}

// seat is admit and enrol, unless m has that profile already.
func (g *consumerGroup) seat(m *consumer, p profile, afford func(growthBytes int) error) (*consumer, error) {
	if m != nil && m.same(&p) {
		return m, nil
	}
	if err := g.admit(m, &p, afford); err != nil {
		return nil, err
	}
	return g.enrol(m, p), nil
}

// enrol gives a profile to m, or to a new member if it is nil, and returns that.
func (g *consumerGroup) enrol(m *consumer, p profile) *consumer {
	if m == nil || !m.sameWishes(&p) {
		g.raiseEpoch()
	}
	if m == nil {
		g.lastSeat++
		m = &consumer{seat: g.lastSeat}
		g.touch(holdingRow, m)
	} else {
		g.unindex(m)
	}
	m.profile = p
	g.index(m)
	g.touch(profileRow, m)
	return m
}

func (g *consumerGroup) remove(m *consumer) {
	g.unindex(m)
	g.release(m.assigned)
	g.release(m.revoking)
	g.targeted -= len(m.target)
	g.touch(profileRow, m)
	g.touch(holdingRow, m)
	g.raiseEpoch()
}

func (g *consumerGroup) index(m *consumer) {
	g.byID[m.id], g.bySeat[m.seat] = m, m
	if m.instanceID != "" {
		g.instances[m.instanceID] = m
	}
	g.tally(m, 1)
}

func (g *consumerGroup) unindex(m *consumer) {
	delete(g.byID, m.id)
	delete(g.bySeat, m.seat)
	delete(g.instances, m.instanceID)
	g.tally(m, -1)
}

// tally adds a profile to the group's sums, or with a sign of -1 takes it out.
func (g *consumerGroup) tally(m *consumer, sign int) {
	count := func(subscribers map[string]int, key string) {
		if subscribers[key] += sign; subscribers[key] == 0 {
			delete(subscribers, key)
		}
	}
	for _, name := range m.topics {
		count(g.names, name)
	}
	if m.pattern != "" {
		count(g.patterns, m.pattern)
	}
	if m.classic() {
		g.classics += sign
	}
	g.profileBytes += sign * m.sizeBytes()
	g.namedAt = 0
}

func (g *consumerGroup) release(ids []partition.ID) {
	for _, id := range ids {
		delete(g.held, id)
	}
}

// raiseEpoch calls for a new assignment. Changes that are saved together share one.
func (g *consumerGroup) raiseEpoch() {
	if !g.changed[headerRow] || g.epoch == g.assignmentEpoch {
		g.epoch++
	}
	g.touchRow(headerRow)
}

func (g *consumerGroup) heard(now time.Time, memberID string) {
	if m := g.byID[memberID]; m != nil {
		g.renew(now, m)
	}
}

func (g *consumerGroup) renew(now time.Time, m *consumer) {
	m.expires = now.Add(cmp.Or(m.sessionTimeout, g.timing.session))
	g.wakeBy(m.expires)
}

// hurry gives m its rebalance timeout for the next step.
func (g *consumerGroup) hurry(now time.Time, m *consumer) {
	m.due = now.Add(m.rebalanceTimeout)
	g.wakeBy(m.due)
}

func (g *consumerGroup) wakeBy(t time.Time) {
	if !t.IsZero() && (g.earliest.IsZero() || t.Before(g.earliest)) {
		g.earliest = t
	}
}

// retime sets the group's pace, and starts the deadlines that are not running.
// A shorter session applies from each member's next call, which tells it of the
// interval that goes with it.
func (g *consumerGroup) retime(now time.Time, t timing) {
	g.timing = t
	for _, m := range g.byID {
		if m.expires.IsZero() {
			g.renew(now, m)
		}
		if m.due.IsZero() && len(m.revoking) > 0 {
			g.hurry(now, m)
		}
	}
}

func (g *consumerGroup) nextDeadline() time.Time { return g.earliest }

func (g *consumerGroup) expire(now time.Time) {
	g.earliest = time.Time{}
	for _, m := range g.members() {
		if !now.Before(m.expires) || !m.due.IsZero() && !now.Before(m.due) {
			g.effects.expired = append(g.effects.expired, m.id)
			g.remove(m)
			continue
		}
		g.wakeBy(m.expires)
		g.wakeBy(m.due)
	}
}

// leave removes members of either protocol. An operator may name a static member
// by its instance id alone.
func (g *consumerGroup) leave(_ time.Time, leavers []Identity) []error {
	errs := make([]error, len(leavers))
	for i, who := range leavers {
		if m := g.instances[who.InstanceID]; m != nil && who.MemberID == "" {
			who.MemberID = m.id
		}
		var m *consumer
		if m, errs[i] = g.find(who); m != nil {
			g.remove(m)
		}
	}
	return errs
}

func (g *consumerGroup) checkMember(memberID string, epoch int32) error {
	switch m := g.byID[memberID]; {
	case m == nil:
		return ErrUnknownMember
	case m.epoch == epoch:
		return nil
	case m.classic():
		return ErrIllegalGeneration
	}
	return ErrStaleEpoch
}

// allowCommit accepts an earlier epoch for partitions that the member has held
// ever since, so that a commit which crosses a heartbeat need not fail.
func (g *consumerGroup) allowCommit(_ time.Time, who Identity, epoch int32, offsets []Offset, _ bool) error {
	m, err := g.byID[who.MemberID], g.checkMember(who.MemberID, epoch)
	switch {
	case m != nil && !m.classic() && who.NoEpochs:
		return ErrEpochsRequired
	case m == nil || m.classic() || epoch >= m.epoch:
		return err
	}
	for _, o := range offsets {
		if !m.holds(o.Partition) || epoch < g.held[o.Partition] {
			return err
		}
	}
	return nil
}

func (m *consumer) holds(id partition.ID) bool {
	return contains(m.assigned, id) || contains(m.revoking, id)
}

// members returns them all, oldest first.
func (g *consumerGroup) members() []*consumer {
	return slices.SortedFunc(maps.Values(g.bySeat), func(a, b *consumer) int { return cmp.Compare(a.seat, b.seat) })
}

func (g *consumerGroup) size() int { return len(g.byID) }

func (g *consumerGroup) vacant() bool { return len(g.byID) == 0 }

func (g *consumerGroup) sizeBytes() int {
	return g.profileBytes + len(g.held)*heldOverheadBytes + g.targeted*targetOverheadBytes
}

func (g *consumerGroup) subscribed() (func(topic string) bool, bool) {
	var patterns []*regexp.Regexp
	for expression := range g.patterns {
		pattern, _, err := compilePattern(expression)
		if err != nil {
			return nil, false
		}
		patterns = append(patterns, pattern)
	}
	return func(topic string) bool {
		return g.names[topic] > 0 || slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(topic) })
	}, true
}

// settled reports whether m has reached its target.
func (g *consumerGroup) settled(m *consumer) bool {
	return m.epoch == g.assignmentEpoch && len(m.revoking) == 0 && len(m.assigned) == len(m.target)
}

func (g *consumerGroup) state() State {
	if g.vacant() {
		return Empty
	}
	if g.epoch > g.assignmentEpoch {
		return Assigning
	}
	for _, m := range g.byID {
		if !g.settled(m) {
			return Reconciling
		}
	}
	return Stable
}

func (g *consumerGroup) summary() Summary {
	return Summary{Type: Consumer, State: g.state(), ProtocolType: ConsumerProtocol}
}

func (g *consumerGroup) describe() Description {
	d := Description{Summary: g.summary(), Protocol: g.assignor(), Generation: g.epoch, AssignmentEpoch: g.assignmentEpoch}
	for _, m := range g.members() {
		member := Member{
			ID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, Host: m.host, Type: Consumer, Epoch: m.epoch,
			Rack: m.rack, Topics: m.topics, Pattern: m.pattern, Target: m.target,
			Assigned: sortedPartitions(slices.Concat(m.assigned, m.revoking)),
		}
		if m.classic() {
			member.Type = Classic
		}
		d.Members = append(d.Members, member)
	}
	return d
}
