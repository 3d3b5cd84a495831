package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/partition"
)

// A Consumer or Share group is a row, and two for each member, in the terms of rows.go:
//
//	'm'      epoch, assignment epoch (4 each), fingerprint of the topics (8)
//	'u' seat id, instance id, client id, host, rack, assignor, pattern (texts), count of topics and their
//	         names (texts), rebalance and session timeouts (counts), protocols as in classic_rows.go
//	'v' seat epoch, last epoch (4 each), the sets target, assigned and revoking, then for each
//	         partition of the last two the epoch from which it is held (count)
//
// A set is a count of partitions, and for each the step from the topic before
// and its index (counts).

// rowName is one of a consumerGroup's rows.
type rowName struct {
	kind byte
	seat uint32
}

var headerRow = rowName{kind: membershipRow}

func (g *consumerGroup) touch(kind byte, m *consumer) { g.touchRow(rowName{kind, m.seat}) }

func (g *consumerGroup) touchRow(name rowName) {
	if g.changed == nil {
		g.changed = map[rowName]bool{}
	}
	g.changed[name], g.effects.save = true, true
}

func (g *consumerGroup) changedRows(key Key, nowMillis int64) (rows []partition.Row) {
	names := slices.SortedFunc(maps.Keys(g.changed), func(a, b rowName) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.seat, b.seat))
	})
	for _, name := range names {
		row := partition.Row{Key: name.key(key)}
		switch m := g.bySeat[name.seat]; {
		case name == headerRow:
			b := be.AppendUint32(membershipValue(g.tag, nowMillis), uint32(g.epoch))
			row.Value = be.AppendUint64(be.AppendUint32(b, uint32(g.assignmentEpoch)), g.fingerprint)
		case m == nil:
		case name.kind == profileRow:
			row.Value = m.encode()
		default:
			row.Value = g.encodeHolding(m)
		}
		rows = append(rows, row)
	}
	g.changed = nil
	return rows
}

// eraseMembers returns the deletion of every member's rows, even those of one
// that has only just been removed.
func (g *consumerGroup) eraseMembers(key Key) (rows []partition.Row) {
	for _, m := range g.bySeat {
		g.touch(profileRow, m)
		g.touch(holdingRow, m)
	}
	delete(g.changed, headerRow)
	for name := range g.changed {
		rows = append(rows, partition.Row{Key: name.key(key)})
	}
	return rows
}

func (n rowName) key(key Key) []byte {
	if n == headerRow {
		return rowKey(key, n.kind)
	}
	return be.AppendUint32(rowKey(key, n.kind), n.seat)
}

func (p *profile) encode() []byte {
	b := appendText([]byte{rowVersion}, p.id, p.instanceID, p.clientID, p.host, p.rack, p.assignor, p.pattern)
	b = appendText(appendCount(b, len(p.topics)), p.topics...)
	b = appendCount(appendCount(b, p.rebalanceTimeout.Milliseconds()), p.sessionTimeout.Milliseconds())
	return appendProtocols(b, p.protocols)
}

func (g *consumerGroup) encodeHolding(m *consumer) []byte {
	b := be.AppendUint32(be.AppendUint32([]byte{rowVersion}, uint32(m.epoch)), uint32(m.lastEpoch))
	for _, set := range [][]partition.ID{m.target, m.assigned, m.revoking} {
		b = appendCount(b, len(set))
		var topic partition.TopicID
		for _, id := range set {
			b, topic = appendCount(appendCount(b, id.Topic-topic), id.Index), id.Topic
		}
	}
	for _, id := range slices.Concat(m.assigned, m.revoking) {
		b = appendCount(b, g.held[id])
	}
	return b
}

// readConsumerGroup is followed by loadMember for each row, and then by retime.
func readConsumerGroup(topics topicView, r *reader) *consumerGroup {
	g := newConsumerGroup(topics, timing{})
	g.epoch, g.assignmentEpoch, g.fingerprint = r.int32(), r.int32(), r.fixed(8)
	return g
}

func (g *consumerGroup) loadMember(kind byte, seat uint32, r *reader) (ok bool) {
	if kind == profileRow {
		m := &consumer{seat: seat}
		for _, text := range []*string{&m.id, &m.instanceID, &m.clientID, &m.host, &m.rack, &m.assignor, &m.pattern} {
			*text = string(r.text())
		}
		for n := r.count(); n > 0 && !r.failed; n-- {
			m.topics = append(m.topics, string(r.text()))
		}
		m.rebalanceTimeout, m.sessionTimeout, m.protocols = r.millis(), r.millis(), readProtocols(r)
		g.index(m)
		g.lastSeat = max(g.lastSeat, seat)
		return !r.failed
	}
	m := g.bySeat[seat]
	if m == nil {
		return false
	}
	m.epoch, m.lastEpoch = r.int32(), r.int32()
	for _, set := range []*[]partition.ID{&m.target, &m.assigned, &m.revoking} {
		var topic partition.TopicID
		for n := r.count(); n > 0 && !r.failed; n-- {
			topic += partition.TopicID(r.count())
			*set = append(*set, partition.ID{Topic: topic, Index: int32(r.count())})
		}
	}
	for _, id := range slices.Concat(m.assigned, m.revoking) {
		g.held[id] = int32(r.count())
	}
	g.targeted += len(m.target)
	return !r.failed
}
