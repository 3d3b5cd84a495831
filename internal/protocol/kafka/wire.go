package kafka

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/millrace-io/millrace/internal/broker"
)

// Produce and Fetch are the hot paths, so their bytes are handled here rather
// than by kmsg, which allocates for each partition and copies every record.

// maxRequestPartitions bounds the topics, and the partitions, in one of them.
const maxRequestPartitions = broker.MaxPartitions

// decoder reads the fields whose form depends on whether a version is flexible.
// What it returns aliases the request.
type decoder struct {
	kbin.Reader
	flexible bool
}

func (d *decoder) array() int32 {
	if d.flexible {
		return d.CompactArrayLen()
	}
	return d.ArrayLen()
}

func (d *decoder) string() string {
	if d.flexible {
		return d.UnsafeCompactString()
	}
	return d.UnsafeString()
}

func (d *decoder) nullableStringBytes() []byte {
	if d.flexible {
		return d.CompactNullableBytes()
	}
	return d.Span(max(0, int(d.Int16())))
}

func (d *decoder) nullableBytes() []byte {
	if d.flexible {
		return d.CompactNullableBytes()
	}
	return d.NullableBytes()
}

func (d *decoder) tags() {
	if d.flexible {
		skipTags(&d.Reader)
	}
}

func skipTags(b *kbin.Reader) {
	for n := b.Uvarint(); n > 0 && b.Ok(); n-- {
		b.Uvarint()
		b.Span(int(b.Uvarint()))
	}
}

// encoder appends a response's fields to out.
type encoder struct {
	out      []byte
	flexible bool
}

func (e *encoder) int16(n int16) { e.out = kbin.AppendInt16(e.out, n) }
func (e *encoder) int32(n int32) { e.out = kbin.AppendInt32(e.out, n) }
func (e *encoder) int64(n int64) { e.out = kbin.AppendInt64(e.out, n) }

// length starts an array or a run of bytes. -1 is null.
func (e *encoder) length(n int) {
	if e.flexible {
		e.out = kbin.AppendUvarint(e.out, uint32(n+1))
	} else {
		e.int32(int32(n))
	}
}

func (e *encoder) nullableString(s *string) {
	if e.flexible {
		e.out = kbin.AppendCompactNullableString(e.out, s)
	} else {
		e.out = kbin.AppendNullableString(e.out, s)
	}
}

func (e *encoder) topic(ref topicRef) {
	if ref.byID {
		e.out = append(e.out, ref.uuid[:]...)
	} else {
		e.nullableString(&ref.name)
	}
}

// noTags ends a structure.
func (e *encoder) noTags() {
	if e.flexible {
		e.out = append(e.out, 0)
	}
}

// leaderTag ends a partition, naming its leader under tag unless that is zero.
func (e *encoder) leaderTag(tag byte, leader broker.Leader) {
	if leader.Node == 0 {
		e.noTags()
		return
	}
	const tags, size = 1, 4 + 4 + 1
	e.out = append(e.out, tags, tag, size)
	e.int32(int32(leader.Node))
	e.int32(leader.Epoch)
	e.noTags()
}

func (e *encoder) endpoints(hints leaderHints) {
	e.length(len(hints))
	for _, node := range hints {
		e.int32(node.id)
		e.nullableString(&node.host)
		e.int32(node.port)
		e.nullableString(node.rack)
		e.noTags()
	}
}

// endpointsTag ends a response, with the addresses of the leaders it named.
func (e *encoder) endpointsTag(hints leaderHints) {
	if len(hints) == 0 {
		e.noTags()
		return
	}
	field := encoder{flexible: true}
	field.endpoints(hints)
	const tags, tag = 1, 0
	e.out = append(kbin.AppendUvarint(append(e.out, tags, tag), uint32(len(field.out))), field.out...)
}
