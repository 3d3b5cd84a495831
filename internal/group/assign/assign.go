// Package assign divides topics' partitions among a group's members. Its
// functions are pure, and give the same answer for the same Group.
package assign

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/partition"
)

// Group is the members and what they subscribe to.
type Group struct {
	// Partitions gives each topic's count. A topic that it lacks is not assigned.
	Partitions map[partition.TopicID]int32
	// Lists is sets of topics, which any number of members may share.
	Lists   [][]partition.TopicID
	Members []Member
}

// Member subscribes to the topics of some of Group.Lists.
type Member struct {
	Lists []int
	// Current is what it was given last time. No two members have the same partition.
	Current []partition.ID
}

// pool is topics that have the same subscribers, so that any of their partitions
// can stand in for any other.
type pool struct {
	topics []partition.TopicID // sorted
	// members is indexes into Group.Members, sorted.
	members    []int
	partitions int
}

func (g Group) pools() []*pool {
	subscribers := make([][]int, len(g.Lists))
	for i, m := range g.Members {
		for _, list := range m.Lists {
			subscribers[list] = append(subscribers[list], i)
		}
	}
	listsOf := map[partition.TopicID][]byte{}
	for list, topics := range g.Lists {
		for _, topic := range topics {
			if g.Partitions[topic] > 0 && len(subscribers[list]) > 0 {
				listsOf[topic] = binary.BigEndian.AppendUint32(listsOf[topic], uint32(list))
			}
		}
	}

	var pools []*pool
	byLists := map[string]*pool{}
	for _, topic := range slices.Sorted(maps.Keys(listsOf)) {
		p := byLists[string(listsOf[topic])]
		if p == nil {
			p = &pool{}
			for list := range slices.Chunk(listsOf[topic], 4) {
				p.members = append(p.members, subscribers[binary.BigEndian.Uint32(list)]...)
			}
			slices.Sort(p.members)
			p.members = slices.Compact(p.members)
			pools, byLists[string(listsOf[topic])] = append(pools, p), p
		}
		p.topics = append(p.topics, topic)
		p.partitions += int(g.Partitions[topic])
	}
	return pools
}

// Range cuts each topic into runs, one for each subscriber in the order of
// Members. Topics with the same subscribers and size are thus cut alike, as a
// join needs. It returns each member's partitions, sorted.
func Range(g Group) [][]partition.ID {
	shares := make([][]partition.ID, len(g.Members))
	for _, p := range g.pools() {
		for _, topic := range p.topics {
			count, n := g.Partitions[topic], int32(len(p.members))
			index := int32(0)
			for i := range min(count, n) {
				end := index + count/n
				if i < count%n {
					end++
				}
				for ; index < end; index++ {
					shares[p.members[i]] = append(shares[p.members[i]], partition.ID{Topic: topic, Index: index})
				}
			}
		}
	}
	return sorted(shares)
}

func sorted(shares [][]partition.ID) [][]partition.ID {
	for _, share := range shares {
		slices.SortFunc(share, func(a, b partition.ID) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
		})
	}
	return shares
}
