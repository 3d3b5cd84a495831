package group

import (
	"bytes"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// A Classic group is one row, in the terms of rows.go:
//
//	state (1), generation (4), protocol type, protocol, leader (texts), count of members, and for each:
//	  id, instance id, client id, host (texts), session and rebalance timeouts (counts), assignment (text),
//	  count of protocols, and for each: name, metadata (texts)

// storedStates is indexed by the state byte. A group is saved while Joining only
// as it returns from the consumer protocol.
var storedStates = []State{Empty, Syncing, Stable, Joining}

func (g *classicGroup) changedRows(key Key, nowMillis int64) []partition.Row {
	b := append(membershipValue(classicTag, nowMillis), byte(slices.Index(storedStates, g.state)))
	b = appendText(be.AppendUint32(b, uint32(g.generation)), g.protocolType, g.protocol, g.leader)
	b = appendCount(b, len(g.members))
	for _, m := range g.members {
		b = appendText(b, m.id, m.instanceID, m.clientID, m.host)
		b = appendCount(appendCount(b, m.sessionTimeout.Milliseconds()), m.rebalanceTimeout.Milliseconds())
		b = appendProtocols(appendText(b, m.assignment), m.protocols)
	}
	return []partition.Row{{Key: rowKey(key, membershipRow), Value: b}}
}

// readClassicGroup starts the members' sessions afresh at now.
func readClassicGroup(now time.Time, r *reader) *classicGroup {
	state := int(r.byte())
	if state >= len(storedStates) {
		r.failed = true
		return newClassicGroup()
	}
	g := &classicGroup{
		state: storedStates[state], generation: r.int32(),
		protocolType: string(r.text()), protocol: string(r.text()), leader: string(r.text()),
	}
	for n := r.count(); n > 0 && !r.failed; n-- {
		m := &member{
			id: string(r.text()), instanceID: string(r.text()), clientID: string(r.text()), host: string(r.text()),
			sessionTimeout: r.millis(), rebalanceTimeout: r.millis(),
			assignment: bytes.Clone(r.text()), protocols: readProtocols(r),
			owesSync: g.state == Syncing,
		}
		m.renew(now)
		g.add(m)
	}
	if g.state == Syncing || g.state == Joining {
		g.deadline = now.Add(g.rebalanceTimeout())
	}
	return g
}

func appendProtocols(b []byte, protocols []Protocol) []byte {
	b = appendCount(b, len(protocols))
	for _, p := range protocols {
		b = appendText(appendText(b, p.Name), p.Metadata)
	}
	return b
}

func readProtocols(r *reader) (protocols []Protocol) {
	for n := r.count(); n > 0 && !r.failed; n-- {
		protocols = append(protocols, Protocol{Name: string(r.text()), Metadata: bytes.Clone(r.text())})
	}
	return protocols
}
