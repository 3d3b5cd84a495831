package roster

import (
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta/etcd"
)

// action is one kind of step towards the membership that the record asks for.
type action string

const (
	none action = ""
	// Changes to the record.
	assign   action = "assign"   // give a seat a member
	unassign action = "unassign" // take it away
	formed   action = "formed"   // let the founders serve
	// Changes to etcd.
	add     action = "add"
	promote action = "promote"
	move    action = "move"
	remove  action = "remove"
)

type step struct {
	action action
	seat   seat      // but for remove
	peer   etcd.Peer // for promote, move and remove
}

// view is what etcd's leader knows. Its record's Etcd is current.
type view struct {
	record
	leader uint64
	// live holds the nodes that answered and are not shutting down.
	live map[catalog.NodeID]status
}

// next returns the next step. No step leaves the voters without a live majority.
func (v view) next() step {
	for _, choose := range []func() step{v.removal, v.addition, v.promotion, v.assignment} {
		if s := choose(); s.action != none {
			return s
		}
	}
	if v.Forming > 0 && len(v.Seats) >= v.Forming && v.settled() {
		return step{action: formed}
	}
	return step{}
}

func (v view) running(member uint64) bool {
	for _, s := range v.live {
		if s.Member == member {
			return true
		}
	}
	return member == v.leader
}

// tally counts etcd's voters, and those that run, leaving out one member.
func (v view) tally(except uint64) (voters, running int) {
	for _, p := range v.Etcd {
		if !p.Learner && p.ID != except {
			voters++
			if v.running(p.ID) {
				running++
			}
		}
	}
	return voters, running
}

func (v view) owner(member uint64) *seat {
	return v.find(func(s seat) bool { return s.Member == member })
}

func (v view) addressTaken(addr string) bool {
	return slices.ContainsFunc(v.Etcd, func(p etcd.Peer) bool { return p.Addr == addr })
}

func (v view) removal() step {
	for _, p := range v.Etcd {
		if voters, running := v.tally(p.ID); v.owner(p.ID) == nil && running > voters/2 {
			return step{action: remove, peer: p}
		}
	}
	return step{}
}

func (v view) addition() step {
	for _, s := range v.Seats {
		if s.Member == 0 || v.addressTaken(s.Peer) {
			continue
		}
		if i := slices.IndexFunc(v.Etcd, func(p etcd.Peer) bool { return p.ID == s.Member }); i >= 0 {
			return step{action: move, seat: s, peer: v.Etcd[i]}
		}
		return step{action: add, seat: s}
	}
	return step{}
}

func (v view) promotion() step {
	var ready []etcd.Peer
	for _, p := range v.Etcd {
		if owner := v.owner(p.ID); p.Learner && owner != nil && v.live[owner.Node].Member == p.ID && v.live[owner.Node].CaughtUp {
			ready = append(ready, p)
		}
	}
	voters, running := v.tally(0)
	// A sole voter gains a second only on the way to three, or to make way.
	stopsAtTwo := voters == 1 && len(ready) == 1 && v.owner(v.leader) != nil
	if len(ready) == 0 || stopsAtTwo || running+1 <= (voters+1)/2 {
		return step{}
	}
	return step{action: promote, seat: *v.owner(ready[0].ID), peer: ready[0]}
}

// assignment keeps Size members, spread over zones as evenly as the nodes allow.
// To spread them it adds one before it drops one.
func (v view) assignment() step {
	var members, spares []seat
	inZone := map[string]int{}
	healthy := true
	for _, s := range v.Seats {
		_, live := v.live[s.Node]
		switch {
		case s.Member != 0:
			members = append(members, s)
			inZone[s.Zone]++
			healthy = healthy && v.votes(s.Member) && v.running(s.Member)
		case live && !v.addressTaken(s.Peer):
			spares = append(spares, s)
		}
	}
	if len(members) > v.Size && healthy {
		others := slices.DeleteFunc(members, func(s seat) bool { return s.Member == v.leader })
		return step{action: unassign, seat: slices.MaxFunc(others, byCrowding(inZone))}
	}
	if len(spares) == 0 {
		return step{}
	}
	spare := slices.MinFunc(spares, byCrowding(inZone))
	if len(members) < v.Size || (healthy && inZone[spare.Zone]+1 < inZone[slices.MaxFunc(members, byCrowding(inZone)).Zone]) {
		return step{action: assign, seat: spare}
	}
	for _, s := range members {
		if _, live := v.live[s.Node]; !live && !v.votes(s.Member) {
			return step{action: unassign, seat: s} // a learner that is down makes way
		}
	}
	return step{}
}

func byCrowding(inZone map[string]int) func(a, b seat) int {
	return func(a, b seat) int { return inZone[a.Zone] - inZone[b.Zone] }
}
