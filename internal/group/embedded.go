package group

import (
	"maps"
	"slices"
)

// ConsumerProtocol is the protocol type of groups that read topics. Other types,
// such as Kafka Connect's, are coordinated alike but their bytes stay opaque.
//
// A classic consumer's bytes are big-endian, with a 16-bit length before a string
// and a 32-bit one before a list or user data. Later versions only add fields.
//
//	subscription: version (16 bits), [topic], user data, and from version 1 the partitions owned
//	assignment:   version (16 bits), partitions, user data
//	partitions:   [topic, [index (32 bits)]]
const ConsumerProtocol = "consumer"

// subscribedTopics returns the sorted topics in a consumer's metadata, or false
// if it cannot be read.
func subscribedTopics(metadata []byte) ([]string, bool) {
	r := consumerReader{reader{rest: metadata}}
	r.take(2)
	topics := r.topics()
	return topics, !r.failed
}

// ownedPartitions returns what a consumer's metadata says that it still reads.
func ownedPartitions(metadata []byte) (map[string][]int32, bool) {
	r := consumerReader{reader{rest: metadata}}
	if version := r.fixed(2); version == 0 {
		return nil, !r.failed
	}
	r.topics()
	r.userData()
	owned := r.partitions()
	return owned, !r.failed
}

// sameTopics reports whether a member's new metadata asks for the same topics as
// its old. Opaque metadata is taken to, since it differs with every start.
func sameTopics(protocolType string, before, after []byte) bool {
	if protocolType != ConsumerProtocol {
		return true
	}
	a, readA := subscribedTopics(before)
	b, readB := subscribedTopics(after)
	return !readA || !readB || slices.Equal(a, b)
}

// AssignedPartitions returns the partitions, by topic name, of a member of a
// ConsumerProtocol group. It is nil if the assignment cannot be read.
func (m Member) AssignedPartitions() map[string][]int32 {
	r := consumerReader{reader{rest: m.Assignment}}
	r.take(2)
	if assigned := r.partitions(); !r.failed {
		return assigned
	}
	return nil
}

// plainAssignment is AssignedPartitions for an assignment that says nothing else.
func plainAssignment(assignment []byte) (map[string][]int32, bool) {
	if len(assignment) == 0 {
		return nil, true
	}
	r := consumerReader{reader{rest: assignment}}
	r.take(2)
	assigned := r.partitions()
	return assigned, len(r.userData()) == 0 && !r.failed
}

// encodeAssignment writes version 0, which every consumer reads.
func encodeAssignment(partitions map[string][]int32) []byte {
	b := be.AppendUint32([]byte{0, 0}, uint32(len(partitions)))
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		b = append(be.AppendUint16(b, uint16(len(topic))), topic...)
		b = be.AppendUint32(b, uint32(len(partitions[topic])))
		for _, index := range partitions[topic] {
			b = be.AppendUint32(b, uint32(index))
		}
	}
	return be.AppendUint32(b, 0)
}

type consumerReader struct{ reader }

func (r *consumerReader) topic() string { return string(r.take(r.fixed(2))) }

func (r *consumerReader) userData() []byte { return r.take(uint64(max(0, r.int32()))) }

func (r *consumerReader) topics() (topics []string) {
	for n := r.int32(); n > 0 && !r.failed; n-- {
		topics = append(topics, r.topic())
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (r *consumerReader) partitions() map[string][]int32 {
	partitions := map[string][]int32{}
	for topics := r.int32(); topics > 0 && !r.failed; topics-- {
		topic := r.topic()
		for n := r.int32(); n > 0 && !r.failed; n-- {
			partitions[topic] = append(partitions[topic], r.int32())
		}
	}
	for _, indexes := range partitions {
		slices.Sort(indexes)
	}
	return partitions
}
