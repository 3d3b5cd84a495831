package group

import (
	"bytes"
	"fmt"
	"time"
)

func (r *SyncRequest) sizeBytes() int {
	n := 0
	for _, assignment := range r.Assignments {
		n += len(assignment)
	}
	return n
}

// sync answers with the member's assignment, once the leader has sent it.
func (g *classicGroup) sync(now time.Time, t ticket, r *SyncRequest) {
	m, err := g.findCurrent(r.Identity, r.Generation)
	switch {
	case err != nil:
	case r.ProtocolType != "" && r.ProtocolType != g.protocolType, r.Protocol != "" && r.Protocol != g.protocol:
		err = ErrInconsistentProtocol
	case g.state == Joining:
		err = ErrRebalancing
	case r.sizeBytes() > MaxMembershipBytes:
		err = fmt.Errorf("%w: the assignments have %d bytes, and the limit is %d", ErrTooLarge, r.sizeBytes(), MaxMembershipBytes)
	}
	if err != nil {
		g.fail(t, err)
		return
	}

	g.fail(m.syncing, ErrRebalancing)
	m.syncing, m.owesSync = t, false
	switch {
	case g.state == Stable:
		g.handOut(now, m)
	case m.id == g.leader:
		g.state = Stable
		g.effects.save = true
		for _, m := range g.members {
			m.assignment = bytes.Clone(r.Assignments[m.id])
			if m.syncing != 0 {
				g.handOut(now, m)
			}
		}
	}
}

func (g *classicGroup) handOut(now time.Time, m *member) {
	result := SyncResult{ProtocolType: g.protocolType, Protocol: g.protocol, Assignment: m.assignment}
	g.answer(answer{ticket: m.syncing, memberID: m.id, sync: result})
	m.syncing = 0
	m.renew(now)
}
