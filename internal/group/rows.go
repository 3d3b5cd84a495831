package group

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// A home's state rows. Fixed-width integers are big-endian, a count is a uvarint,
// text is a count followed by that many bytes, and times are in milliseconds.
// A key is a namespace (text), a group's name (text), a letter, and what is shown
// here. A value is a version (1) and what is shown here.
//
//	'm'                       time saved (8), then 'c' and classic_rows.go, or 'n' or 's' and consumers_rows.go
//	'o' topic (8), index (4)  an offset (8), leader epoch (4), metadata (text), time committed (8),
//	                          retention (count), order among the home's commits (count)
//	'p' producer (8)          epoch (2), last transaction ended (8), and when (8); the namespace and name are empty
//	's'                       count of settings, and for each: name, value (texts)
//	't' topic (8), index (4), producer (8)
//	                          epoch (2), transaction (8), then as for 'o'
//	'u' seat (4), 'v' seat (4)
//	                          a member of a Consumer or Share group: consumers_rows.go
//
// Loading relies on the order of these letters.
const (
	rowVersion = 1

	membershipRow = 'm'
	offsetRow     = 'o'
	producerRow   = 'p'
	settingsRow   = 's'
	pendingRow    = 't'
	profileRow    = 'u'
	holdingRow    = 'v'

	classicTag  = 'c'
	consumerTag = 'n'
	shareTag    = 's'
)

var (
	be               = binary.BigEndian
	errUnreadableRow = errors.New("this version of Millrace cannot read it")
)

func appendCount[N ~int | ~int32 | ~int64 | ~uint64](b []byte, n N) []byte {
	return binary.AppendUvarint(b, uint64(n))
}

func appendText[T string | []byte](b []byte, texts ...T) []byte {
	for _, text := range texts {
		b = append(appendCount(b, len(text)), text...)
	}
	return b
}

func rowKey(key Key, kind byte) []byte {
	b := make([]byte, 0, len(key.Namespace)+len(key.Name)+28)
	return append(appendText(b, key.Namespace, key.Name), kind)
}

func membershipValue(tag byte, nowMillis int64) []byte {
	return append(be.AppendUint64([]byte{rowVersion}, uint64(nowMillis)), tag)
}

func offsetKey(key Key, kind byte, id partition.ID) []byte {
	return be.AppendUint32(be.AppendUint64(rowKey(key, kind), uint64(id.Topic)), uint32(id.Index))
}

func appendCommit(b []byte, c commit) []byte {
	b = be.AppendUint64(slices.Grow(b, 36+len(c.Metadata)), uint64(c.Offset.Offset))
	b = appendText(be.AppendUint32(b, uint32(c.LeaderEpoch)), c.Metadata)
	b = be.AppendUint64(b, uint64(c.millis))
	return appendCount(appendCount(b, c.Retention.Milliseconds()), c.order)
}

func (h *home) readCommit(k, v *reader) commit {
	id := partition.ID{Topic: partition.TopicID(k.int64()), Index: k.int32()}
	c := commit{Offset: Offset{Partition: id, Offset: v.int64(), LeaderEpoch: v.int32(), Metadata: string(v.text())}}
	c.millis, c.Retention, c.order = v.int64(), v.millis(), v.count()
	h.lastOrder = max(h.lastOrder, c.order)
	return c
}

func (p *pending) key() []byte {
	return be.AppendUint64(offsetKey(p.entry.key, pendingRow, p.Partition), uint64(p.producer.id))
}

func (p *pending) row() partition.Row {
	b := be.AppendUint64(be.AppendUint16([]byte{rowVersion}, uint16(p.producer.epoch)), uint64(p.producer.open))
	return partition.Row{Key: p.key(), Value: appendCommit(b, p.commit)}
}

func producerKey(id int64) []byte { return be.AppendUint64(rowKey(Key{}, producerRow), uint64(id)) }

func (p *producer) row() partition.Row {
	b := be.AppendUint64(be.AppendUint16([]byte{rowVersion}, uint16(p.epoch)), uint64(p.ended))
	return partition.Row{Key: producerKey(p.id), Value: be.AppendUint64(b, uint64(p.endedMillis))}
}

func (s settings) rows(key Key) []partition.Row {
	row := partition.Row{Key: rowKey(key, settingsRow)}
	if len(s) > 0 {
		row.Value = appendCount([]byte{rowVersion}, len(s))
		for _, name := range slices.Sorted(maps.Keys(s)) {
			row.Value = appendText(row.Value, name, s[name])
		}
	}
	return []partition.Row{row}
}

// Load is tenure.Cache's.
func (h *home) Load(rawKey, value []byte) error {
	k, v := &reader{rest: rawKey}, &reader{rest: value}
	key := Key{Namespace: string(k.text()), Name: string(k.text())}
	if version := v.byte(); version != rowVersion {
		return fmt.Errorf("a row of group %q has version %d: %w", key, version, errUnreadableRow)
	}
	switch kind := k.byte(); kind {
	case membershipRow:
		h.loadMembership(h.ensure(key), v)
	case offsetRow:
		h.ensure(key).putOffset(h.readCommit(k, v))
	case producerRow:
		p := h.producer(k.int64())
		p.epoch, p.ended, p.endedMillis = v.int16(), v.int64(), v.int64()
	case settingsRow:
		s := settings{}
		for n := v.count(); n > 0 && !v.failed; n-- {
			name := string(v.text())
			s[name] = string(v.text())
		}
		h.putSettings(key, s)
	case pendingRow:
		epoch, number := v.int16(), v.int64()
		e, c := h.ensure(key), h.readCommit(k, v)
		p := h.producer(k.int64())
		p.epoch, p.open = max(p.epoch, epoch), number
		p.hold(e, c).overtaken = e.offsets[c.Partition].order > c.order
	case profileRow, holdingRow:
		g, _ := h.ensure(key).seats()
		v.failed = g == nil || !g.loadMember(kind, uint32(k.int32()), v)
	default:
		return fmt.Errorf("a row of group %q is of kind %q: %w", key, kind, errUnreadableRow)
	}
	if !k.finished() || !v.finished() {
		return fmt.Errorf("a row of group %q is malformed: %w", key, errUnreadableRow)
	}
	return nil
}

func (h *home) loadMembership(e *entry, v *reader) {
	e.saved, e.savedMillis = true, v.int64()
	switch v.byte() {
	case classicTag:
		e.membership = readClassicGroup(time.Now(), v)
	case consumerTag:
		e.membership = readConsumerGroup(h.directory.in(e.key.Namespace), v)
	case shareTag:
		e.membership = asShare(readConsumerGroup(h.directory.in(e.key.Namespace), v))
	default:
		v.failed = true
	}
}
