package assign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/millrace-io/millrace/internal/partition"
)

func (g Group) subscribes(member int, topic partition.TopicID) bool {
	return slices.ContainsFunc(g.Members[member].Lists, func(list int) bool { return slices.Contains(g.Lists[list], topic) })
}

// adopt makes shares the members' current ones, and returns how many partitions
// were taken from a member.
func (g Group) adopt(shares [][]partition.ID) (moved int) {
	for i, share := range shares {
		for _, id := range g.Members[i].Current {
			if !slices.Contains(share, id) {
				moved++
			}
		}
		g.Members[i].Current = share
	}
	return moved
}

func wantComplete(t *testing.T, g Group, shares [][]partition.ID) {
	t.Helper()
	owners := map[partition.ID]int{}
	for i, share := range shares {
		for _, id := range share {
			if owners[id]++; owners[id] > 1 || !g.subscribes(i, id.Topic) || id.Index >= g.Partitions[id.Topic] {
				t.Fatalf("member %d should not have %s in %v", i, id, shares)
			}
		}
	}
	for topic, count := range g.Partitions {
		for i := range g.Members {
			for index := range count {
				if id := (partition.ID{Topic: topic, Index: index}); g.subscribes(i, topic) && owners[id] == 0 {
					t.Fatalf("nobody has %s in %v", id, shares)
				}
			}
		}
	}
}

func TestAssignmentsAreCompleteAndUniformOnesEvenAndSteady(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			g := Group{Partitions: map[partition.TopicID]int32{}, Lists: make([][]partition.TopicID, 1+random.IntN(5))}
			for range 20 {
				topic, list := partition.TopicID(random.IntN(6)), random.IntN(len(g.Lists))
				g.Partitions[topic] = random.Int32N(20)
				if !slices.Contains(g.Lists[list], topic) {
					g.Lists[list] = append(g.Lists[list], topic)
				}
				if i := random.IntN(8); i < len(g.Members) {
					g.Members = slices.Delete(g.Members, i, i+1)
				} else {
					g.Members = append(g.Members, Member{Lists: random.Perm(len(g.Lists))[:random.IntN(min(2, len(g.Lists))+1)]})
				}

				wantComplete(t, g, Range(g))
				shares := Uniform(g)
				wantComplete(t, g, shares)
				for from, share := range shares {
					for to := range shares {
						if len(share)-len(shares[to]) >= 2 && slices.ContainsFunc(share, func(id partition.ID) bool { return g.subscribes(to, id.Topic) }) {
							t.Fatalf("member %d could take from member %d in %v", to, from, shares)
						}
					}
				}
				g.adopt(shares)
				if moved := g.adopt(Uniform(g)); moved > 0 {
					t.Fatalf("%d partitions moved though nothing had changed", moved)
				}
			}
		})
	}
}

func alike(members, topics int, partitions int32) Group {
	g := Group{Partitions: map[partition.TopicID]int32{}, Lists: make([][]partition.TopicID, 1)}
	for topic := range partition.TopicID(topics) {
		g.Partitions[topic], g.Lists[0] = partitions, append(g.Lists[0], topic)
	}
	for range members {
		g.Members = append(g.Members, Member{Lists: []int{0}})
	}
	return g
}

func TestUniformMovesOnlyANewcomersShareAndNothingWhenOneLeaves(t *testing.T) {
	g := alike(1, 3, 20)
	g.adopt(Uniform(g))
	for n := 2; n <= 70; n++ {
		g.Members = append(g.Members, Member{Lists: []int{0}})
		if moved := g.adopt(Uniform(g)); moved != 60/n {
			t.Fatalf("%d partitions moved for member %d, want %d", moved, n, 60/n)
		}
	}
	for g.Members = g.Members[1:]; len(g.Members) > 0; g.Members = g.Members[1:] {
		if moved := g.adopt(Uniform(g)); moved > 0 {
			t.Fatalf("%d partitions moved among the %d members that stayed", moved, len(g.Members))
		}
	}
}

func TestUniformSpreadsEachTopicAndRangeCutsTopicsAlike(t *testing.T) {
	g := alike(1, 2, 4)
	g.adopt(Uniform(g))
	g.Members = append(g.Members, Member{Lists: []int{0}})
	if got, want := fmt.Sprint(Uniform(g)), "[[0/0 0/2 1/0 1/2] [0/1 0/3 1/1 1/3]]"; got != want {
		t.Errorf("uniform: got %s, want %s", got, want)
	}
	if got, want := fmt.Sprint(Range(alike(3, 2, 4))), "[[0/0 0/1 1/0 1/1] [0/2 1/2] [0/3 1/3]]"; got != want {
		t.Errorf("range: got %s, want %s", got, want)
	}
}

func BenchmarkUniformWithAThousandMembersAndAHundredThousandPartitions(b *testing.B) {
	g := alike(1000, 1000, 100)
	g.adopt(Uniform(g))
	g.Members = append(g.Members, Member{Lists: []int{0}})
	for b.Loop() {
		Uniform(g)
	}
}
