package assign

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/millrace-io/millrace/internal/partition"
)

// maxRounds bounds the evening out. Members that subscribe alike need one round;
// only a long chain of overlapping subscriptions needs many.
const maxRounds = 100

// Uniform gives members as nearly the same number of partitions as their
// subscriptions allow: nobody has a partition that a member with two fewer could
// take. It moves a partition only for that, so among members that subscribe alike
// it moves as few as can be. It returns each member's partitions, sorted.
//
// It first settles how many each member has from each pool, and only then which.
func Uniform(g Group) [][]partition.ID {
	loads := make([]int, len(g.Members))
	var all []*sharing
	byTopic := map[partition.TopicID]*sharing{}
	for _, p := range g.pools() {
		s := &sharing{pool: p, loads: loads, quotas: make([]int, len(p.members)), current: make([][]partition.ID, len(p.members))}
		for _, topic := range p.topics {
			byTopic[topic] = s
		}
		all = append(all, s)
	}
	for i, m := range g.Members {
		for _, id := range m.Current {
			if s := byTopic[id.Topic]; s != nil && id.Index < g.Partitions[id.Topic] {
				if seat, subscribed := slices.BinarySearch(s.members, i); subscribed {
					s.current[seat] = append(s.current[seat], id)
					s.give(seat, 1)
				}
			}
		}
	}

	// The pools with the least choice choose first.
	slices.SortStableFunc(all, func(a, b *sharing) int { return cmp.Compare(len(a.members), len(b.members)) })
	for _, s := range all {
		s.fill()
	}
	for round, moved := 0, true; moved && round < maxRounds; round++ {
		moved = false
		for _, s := range all {
			moved = s.level() || moved
		}
	}

	shares := make([][]partition.ID, len(g.Members))
	for _, s := range all {
		s.deal(g, shares)
	}
	return sorted(shares)
}

// sharing is a pool being shared out. A seat is an index into its members.
type sharing struct {
	*pool
	// loads is every member's total over all pools.
	loads []int
	// quotas and current are by seat, and given is the sum of quotas.
	quotas  []int
	current [][]partition.ID
	given   int
}

func (s *sharing) load(seat int) int { return s.loads[s.members[seat]] }

func (s *sharing) give(seat, n int) {
	s.quotas[seat] += n
	s.loads[s.members[seat]] += n
	s.given += n
}

// fill gives each partition that nobody has to the member with the fewest.
func (s *sharing) fill() {
	lightest := s.rank(1)
	for s.given < s.partitions {
		s.give(lightest.top(), 1)
		lightest.raiseTop()
	}
}

// level moves partitions from the members with most to those with fewest, and
// reports whether it moved any.
func (s *sharing) level() (moved bool) {
	lightest, heaviest := s.rank(1), s.rank(-1)
	for len(heaviest) > 0 {
		from, to := heaviest.top(), lightest.top()
		if s.quotas[from] == 0 {
			heap.Pop(&heaviest)
			continue
		}
		if s.load(from)-s.load(to) < 2 {
			break
		}
		s.give(from, -1)
		s.give(to, 1)
		heaviest.raiseTop()
		lightest.raiseTop()
		moved = true
	}
	return moved
}

// deal fills the quotas. A member sheds evenly from what it has, and the rest go
// round the table, so that each topic is spread over the members.
func (s *sharing) deal(g Group, shares [][]partition.ID) {
	kept := make(map[partition.ID]bool, s.partitions)
	var hungry []int
	for seat, current := range s.current {
		keep := min(s.quotas[seat], len(current))
		for i := range keep {
			id := current[i*len(current)/keep]
			kept[id] = true
			shares[s.members[seat]] = append(shares[s.members[seat]], id)
		}
		if s.quotas[seat] -= keep; s.quotas[seat] > 0 {
			hungry = append(hungry, seat)
		}
	}
	for _, topic := range s.topics {
		for index := range g.Partitions[topic] {
			if id := (partition.ID{Topic: topic, Index: index}); !kept[id] {
				seat := hungry[0]
				shares[s.members[seat]] = append(shares[s.members[seat]], id)
				hungry = hungry[1:]
				if s.quotas[seat]--; s.quotas[seat] > 0 {
					hungry = append(hungry, seat)
				}
			}
		}
	}
}

// ranking is a heap of seats, with the lowest score on top.
type ranking []ranked

type ranked struct{ score, seat int }

// rank scores the seats by their loads as they are now, times sign.
func (s *sharing) rank(sign int) ranking {
	r := make(ranking, len(s.members))
	for seat := range r {
		r[seat] = ranked{sign * s.load(seat), seat}
	}
	heap.Init(&r)
	return r
}

func (r ranking) top() int { return r[0].seat }

func (r *ranking) raiseTop() {
	(*r)[0].score++
	heap.Fix(r, 0)
}

func (r ranking) Len() int      { return len(r) }
func (r ranking) Swap(i, j int) { r[i], r[j] = r[j], r[i] }
func (r *ranking) Push(x any)   { *r = append(*r, x.(ranked)) }

func (r ranking) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(r[i].score, r[j].score), cmp.Compare(r[i].seat, r[j].seat)) < 0
}

func (r *ranking) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}
