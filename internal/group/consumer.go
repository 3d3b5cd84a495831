package group

import (
	"encoding/binary"
	"slices"
)

// ConsumerProtocol is the protocol type of groups that read topics. Other types,
// such as Kafka Connect's, are coordinated alike but their bytes stay opaque.
//
// Every version of a consumer's bytes begins the same way, big-endian, with a
// 16-bit length before a string and a 32-bit count before a list:
//
//	subscription: version (16 bits), [topic]
//	assignment:   version (16 bits), [topic, [partition (32 bits)]]
const ConsumerProtocol = "consumer"

// subscribedTopics returns the sorted topics in a consumer's metadata, or false
// if it cannot be read.
func subscribedTopics(metadata []byte) ([]string, bool) {
	r := consumerReader{reader{rest: metadata}}
	r.take(2)
	var topics []string
	for n := r.int32(); n > 0 && !r.failed; n-- {
		topics = append(topics, r.topic())
	}
	slices.Sort(topics)
	return topics, !r.failed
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
	assigned := map[string][]int32{}
	for topics := r.int32(); topics > 0 && !r.failed; topics-- {
		topic := r.topic()
		for n := r.int32(); n > 0 && !r.failed; n-- {
			assigned[topic] = append(assigned[topic], r.int32())
		}
	}
	if r.failed {
		return nil
	}
	for _, partitions := range assigned {
		slices.Sort(partitions)
	}
	return assigned
}

type consumerReader struct{ reader }

func (r *consumerReader) topic() string {
	length := r.take(2)
	if r.failed {
		return ""
	}
	return string(r.take(uint64(binary.BigEndian.Uint16(length))))
}

// subscriptions returns the topics that any member reads, or false if that
// cannot be told.
func (g *membership) subscriptions() (map[string]bool, bool) {
	all := map[string]bool{}
	for _, m := range g.members {
		for _, p := range m.protocols {
			topics, ok := subscribedTopics(p.Metadata)
			if !ok || g.protocolType != ConsumerProtocol {
				return nil, false
			}
			for _, topic := range topics {
				all[topic] = true
			}
		}
	}
	return all, true
}
