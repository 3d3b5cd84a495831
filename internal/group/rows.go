package group

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// A group's state rows. Fixed-width integers are big-endian, a count is a
// uvarint, and text is a count followed by that many bytes.
//
//	key:   namespace (text), name (text), 'm'
//	value: version (1), state (1), generation (4), protocol type, protocol, leader (texts),
//	       count of members, and for each:
//	         id, instance id, client id, host (texts), session and rebalance timeouts (ms, 8 each),
//	         assignment (text), count of protocols, and for each: name, metadata (texts)
//
//	key:   namespace (text), name (text), 'o', topic id (8), partition (4)
//	value: version (1), offset (8), leader epoch (4), metadata (text)
const (
	rowVersion    = 1
	membershipRow = 'm'
	offsetRow     = 'o'
)

// storedStates is indexed by the state byte. A group is never saved while Joining.
var storedStates = []State{Empty, Assigning, Stable}

var errUnreadableRow = errors.New("this version of Millrace cannot read it")

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func rowKey(key Key, kind byte) []byte {
	b := make([]byte, 0, len(key.Namespace)+len(key.Name)+20)
	return append(appendText(appendText(b, key.Namespace), key.Name), kind)
}

func offsetKey(key Key, id partition.ID) []byte {
	b := binary.BigEndian.AppendUint64(rowKey(key, offsetRow), uint64(id.Topic))
	return binary.BigEndian.AppendUint32(b, uint32(id.Index))
}

func encodeOffset(o Offset) []byte {
	b := append(make([]byte, 0, 16+len(o.Metadata)), rowVersion)
	b = binary.BigEndian.AppendUint64(b, uint64(o.Offset))
	b = binary.BigEndian.AppendUint32(b, uint32(o.LeaderEpoch))
	return appendText(b, o.Metadata)
}

func encodeMembership(g *membership) []byte {
	b := []byte{rowVersion, byte(slices.Index(storedStates, g.state))}
	b = binary.BigEndian.AppendUint32(b, uint32(g.generation))
	b = appendText(appendText(appendText(b, g.protocolType), g.protocol), g.leader)
	b = binary.AppendUvarint(b, uint64(len(g.members)))
	for _, m := range g.members {
		for _, text := range []string{m.id, m.instanceID, m.clientID, m.host} {
			b = appendText(b, text)
		}
		b = binary.BigEndian.AppendUint64(b, uint64(m.sessionTimeout.Milliseconds()))
		b = binary.BigEndian.AppendUint64(b, uint64(m.rebalanceTimeout.Milliseconds()))
		b = appendText(b, m.assignment)
		b = binary.AppendUvarint(b, uint64(len(m.protocols)))
		for _, p := range m.protocols {
			b = appendText(appendText(b, p.Name), p.Metadata)
		}
	}
	return b
}

// storedRow is a decoded row: a membership or, if that is nil, an offset.
type storedRow struct {
	key        Key
	membership *membership
	offset     Offset
}

// decodeRow copies what it keeps. Members' sessions start afresh at now.
func decodeRow(now time.Time, key, value []byte) (storedRow, error) {
	k, v := reader{rest: key}, reader{rest: value}
	row := storedRow{key: Key{Namespace: string(k.text()), Name: string(k.text())}}
	if version := v.byte(); version != rowVersion {
		return row, fmt.Errorf("a row of group %q has version %d: %w", row.key, version, errUnreadableRow)
	}
	switch kind := k.byte(); kind {
	case membershipRow:
		row.membership = decodeMembership(now, &v)
	case offsetRow:
		row.offset = Offset{
			Partition: partition.ID{Topic: partition.TopicID(k.int64()), Index: k.int32()},
			Offset:    v.int64(), LeaderEpoch: v.int32(), Metadata: string(v.text()),
		}
	default:
		return row, fmt.Errorf("a row of group %q is of kind %q: %w", row.key, kind, errUnreadableRow)
	}
	if !k.finished() || !v.finished() {
		return row, fmt.Errorf("a row of group %q is malformed: %w", row.key, errUnreadableRow)
	}
	return row, nil
}

func decodeMembership(now time.Time, r *reader) *membership {
	state := int(r.byte())
	if state >= len(storedStates) {
		r.failed = true
		return nil
	}
	g := &membership{
		state: storedStates[state], generation: r.int32(),
		protocolType: string(r.text()), protocol: string(r.text()), leader: string(r.text()),
	}
	for n := r.count(); n > 0 && !r.failed; n-- {
		m := &member{
			id: string(r.text()), instanceID: string(r.text()), clientID: string(r.text()), host: string(r.text()),
			sessionTimeout:   time.Duration(r.int64()) * time.Millisecond,
			rebalanceTimeout: time.Duration(r.int64()) * time.Millisecond,
			assignment:       bytes.Clone(r.text()),
			owesSync:         g.state == Assigning,
		}
		for n := r.count(); n > 0 && !r.failed; n-- {
			m.protocols = append(m.protocols, Protocol{Name: string(r.text()), Metadata: bytes.Clone(r.text())})
		}
		m.renew(now)
		g.add(m)
	}
	if g.state == Assigning {
		g.deadline = now.Add(g.rebalanceTimeout())
	}
	return g
}

// reader takes fields off the front of some bytes. Once it has run out, it sets
// failed and returns zeros.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) finished() bool { return !r.failed && len(r.rest) == 0 }

func (r *reader) take(n uint64) []byte {
	if r.failed || n > uint64(len(r.rest)) {
		r.failed = true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) fixed(width uint64) (n uint64) {
	for _, b := range r.take(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) byte() byte   { return byte(r.fixed(1)) }
func (r *reader) int32() int32 { return int32(r.fixed(4)) }
func (r *reader) int64() int64 { return int64(r.fixed(8)) }
func (r *reader) text() []byte { return r.take(r.count()) }

func (r *reader) count() uint64 {
	n, width := binary.Uvarint(r.rest)
	if width <= 0 {
		r.failed = true
		return 0
	}
	r.rest = r.rest[width:]
	return n
}
