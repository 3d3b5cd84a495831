package group

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// eagerInterval is how soon a member that waits for partitions calls again.
const eagerInterval = 500 * time.Millisecond

// check applies the rules that do not depend on the group.
func (r *BeatRequest) check() error {
	var fault string
	switch joining := r.Epoch == JoinEpoch; {
	case r.MemberID == "" && !joining:
		fault = "it has no member id"
	case r.Epoch < AwayEpoch:
		fault = fmt.Sprintf("there is no epoch %d", r.Epoch)
	case joining && r.RebalanceTimeout < 0:
		fault = "a member must join with a rebalance timeout"
	case joining && (r.Owned == nil || len(r.Owned) > 0):
		fault = "a member must join with an empty list of partitions"
	case joining && r.Topics == nil && r.Pattern == nil:
		fault = "a member must join with topics or a pattern"
	}
	if fault != "" {
		return fmt.Errorf("%w: %s", ErrInvalidRequest, fault)
	}
	if r.Assignor != "" && assignors[r.Assignor] == nil {
		return fmt.Errorf("%w as %.100q: use %s or %s", ErrUnknownAssignor, r.Assignor, uniformAssignor, rangeAssignor)
	}
	return r.checkNames()
}

func (r *BeatRequest) checkNames() error {
	if longest := max(len(r.MemberID), len(r.InstanceID), len(r.Rack)); longest > MaxNameBytes {
		return fmt.Errorf("%w: a name has %d bytes, and the limit is %d", ErrTooLarge, longest, MaxNameBytes)
	}
	return nil
}

// beat handles a checked request whose lists are sorted, and keeps them. A request
// that fails changes nothing.
func (g *consumerGroup) beat(now time.Time, r *BeatRequest, afford func(growthBytes int) error) (BeatResult, error) {
	if r.Epoch < JoinEpoch {
		return g.depart(now, r)
	}
	m, err := g.caller(r)
	if err != nil {
		return BeatResult{}, err
	}
	if m, err = g.seat(m, r.revise(m), afford); err != nil {
		return BeatResult{}, err
	}
	if r.Epoch == JoinEpoch && m.epoch == AwayEpoch {
		m.epoch = JoinEpoch
	}
	before, missed := m.assigned, m.epoch != r.Epoch
	g.retarget(now)
	if g.reconcile(now, m, r.Owned) {
		m.lastEpoch = r.Epoch
	}
	g.renew(now, m)

	result := BeatResult{MemberID: m.id, Epoch: m.epoch, Interval: g.timing.interval}
	if len(m.revoking) == 0 && (!g.settled(m) || g.epoch > g.assignmentEpoch) {
		result.Interval = min(result.Interval, eagerInterval)
	}
	// A client that may have missed an answer says everything again.
	full := r.RebalanceTimeout >= 0 && (r.Topics != nil || r.Pattern != nil) && r.Owned != nil
	if full || missed || !slices.Equal(before, m.assigned) {
		if result.Assignment = m.assigned; m.assigned == nil {
			result.Assignment = []partition.ID{}
		}
	}
	return result, nil
}

// caller returns the member that r is from or replaces, or nil for a new one.
func (g *consumerGroup) caller(r *BeatRequest) (*consumer, error) {
	if r.Epoch == JoinEpoch {
		m := g.predecessor(r.Identity)
		// A static classic member never says that it is going.
		if m != nil && m.id != r.MemberID && m.epoch != AwayEpoch && !m.classic() {
			return nil, fmt.Errorf("%w: %s", ErrUnreleased, m.id)
		}
		return m, nil
	}
	m, err := g.find(r.Identity)
	switch {
	case err != nil:
		return nil, err
	case m.classic():
		return nil, ErrUnknownMember
	case r.Epoch == m.epoch:
		return m, nil
	}
	strays := slices.ContainsFunc(r.Owned, func(id partition.ID) bool { return !m.holds(id) })
	if r.Epoch > m.epoch || r.Epoch != m.lastEpoch || r.Owned == nil || strays {
		return nil, fmt.Errorf("%w: its epoch is %d, not %d", ErrFencedEpoch, m.epoch, r.Epoch)
	}
	return m, nil
}

// revise returns m's profile as r leaves it. m may be nil.
func (r *BeatRequest) revise(m *consumer) (p profile) {
	if m != nil {
		p = m.profile
	}
	if r.Epoch == JoinEpoch {
		p = profile{instanceID: cmp.Or(r.InstanceID, p.instanceID)}
	}
	p.id, p.clientID, p.host = r.MemberID, r.ClientID, r.Host
	p.rack, p.assignor = cmp.Or(r.Rack, p.rack), cmp.Or(r.Assignor, p.assignor)
	if r.RebalanceTimeout >= 0 {
		p.rebalanceTimeout = r.RebalanceTimeout
	}
	if r.Topics != nil {
		p.topics = r.Topics
	}
	if r.Pattern != nil {
		p.pattern = *r.Pattern
	}
	return p
}

var errNotStatic = fmt.Errorf("%w: only a member with an instance id can keep its place", ErrInvalidRequest)

// depart does not ask a static member to repeat its instance id, since some
// clients leave it out.
func (g *consumerGroup) depart(now time.Time, r *BeatRequest) (BeatResult, error) {
	m, err := g.find(r.Identity)
	switch {
	case r.Epoch == AwayEpoch && r.InstanceID == "" && (m == nil || m.instanceID == ""):
		return BeatResult{}, errNotStatic
	case err != nil:
		return BeatResult{}, err
	case r.Epoch == LeaveEpoch:
		g.remove(m)
	default:
		g.release(m.revoking)
		m.epoch, m.revoking, m.due = AwayEpoch, nil, time.Time{}
		g.touch(holdingRow, m)
		g.renew(now, m)
	}
	return BeatResult{MemberID: m.id, Epoch: r.Epoch}, nil
}

// reconcile takes m as far towards its target as is safe, and reports whether its
// epoch moved. owned is what it says that it reads, or nil if it does not say.
func (g *consumerGroup) reconcile(now time.Time, m *consumer, owned []partition.ID) (advanced bool) {
	mayOwn := func(ids []partition.ID) bool { return len(ids) > 0 && (owned == nil || overlap(ids, owned)) }
	if g.settled(m) || mayOwn(m.revoking) {
		return false
	}
	kept, surplus := split(m.assigned, m.target)
	changed := len(m.revoking)+len(surplus) > 0
	g.release(m.revoking)
	m.assigned, m.revoking, m.due = kept, nil, time.Time{}
	if mayOwn(surplus) {
		m.revoking = surplus
		g.hurry(now, m)
		g.touch(holdingRow, m)
		return false
	}
	g.release(surplus)

	advanced, m.epoch = m.epoch != g.assignmentEpoch, g.assignmentEpoch
	for _, id := range m.target {
		if _, held := g.held[id]; !held {
			g.held[id] = m.epoch
			kept, changed = append(kept, id), true
		}
	}
	m.assigned = sortedPartitions(kept)
	if changed || advanced {
		g.touch(holdingRow, m)
	}
	return advanced
}
