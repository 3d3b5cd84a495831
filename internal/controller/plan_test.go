package controller

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// model carries out plans on a ring whose partitions have fixed loads.
type model struct {
	ring
	loads  map[uint32]int64
	seed   uint64
	lastID catalog.ShardID
	taken  map[verb]int
}

func newModel(brokers int) *model {
	m := &model{loads: map[uint32]int64{}, taken: map[verb]int{}}
	m.tuning = Tuning{HotBytesPerSecond: 32 << 20, MaxStateBytes: 1 << 30}
	for i := range uint64(brokers) {
		m.brokers = append(m.brokers, catalog.NodeID(i+1))
		n := uint64(brokers)
		m.put(catalog.Shard{Owner: catalog.NodeID(i + 1), Range: catalog.Range{First: uint32(i << 32 / n), Last: uint32((i+1)<<32/n - 1)}})
	}
	return m
}

func (m *model) put(s catalog.Shard) {
	m.lastID++
	s.ID = m.lastID
	m.shards = append(m.shards, loaded{Shard: s})
	slices.SortFunc(m.shards, func(a, b loaded) int { return int(a.Range.First) - int(b.Range.First) })
}

func (m *model) measure() {
	for i := range m.shards {
		s := &m.shards[i]
		s.settled, s.bytesPerSecond = true, 0
		for point, load := range m.loads {
			if s.Range.Contains(point) {
				s.bytesPerSecond += load
			}
		}
	}
}

// settle acts until nothing is left to do, which a plan that flaps never reaches.
func (m *model) settle(t *testing.T) {
	t.Helper()
	for range 200 {
		a, ok := m.evenShares()
		if !ok {
			m.measure()
			if a, ok = m.evenLoad(); !ok {
				a, ok = m.tidy()
			}
		}
		if !ok {
			return
		}
		m.taken[a.verb]++
		m.shards = slices.DeleteFunc(m.shards, func(s loaded) bool { return s.ID == a.shard.ID || s.ID == a.next.ID })
		if a.verb == move {
			a.shard.Owner = a.to
			m.put(a.shard)
		} else {
			for _, child := range a.children() {
				m.put(child)
			}
		}
		var next uint64
		for _, s := range m.shards {
			if uint64(s.Range.First) != next {
				t.Fatalf("after %+v the ring has a gap or overlap at %d", a, next)
			}
			next += s.Range.Size()
		}
		if next != ringSize {
			t.Fatalf("after %+v the ring ends at %d", a, next)
		}
	}
	t.Fatalf("seed %d: still balancing after 200 steps: %v", m.seed, m.taken)
}

func (m *model) wantEvenShares(t *testing.T) {
	t.Helper()
	shares := m.sum(loaded.size)
	if light, heavy := m.extremes(shares); shares[heavy]-shares[light] > m.tolerance() || len(shares) != len(m.brokers) {
		t.Fatalf("seed %d: shares of %v are uneven: %v", m.seed, m.brokers, shares)
	}
}

func TestAFourthBrokerGetsItsShareInThreeSplits(t *testing.T) {
	m := newModel(3)
	m.brokers = append(m.brokers, 4)
	m.settle(t)
	m.wantEvenShares(t)
	if m.taken[split] != 3 || m.taken[move] != 0 {
		t.Fatalf("took %v", m.taken)
	}
}

func TestARebootMovesShardsAndCutsNone(t *testing.T) {
	m := newModel(3)
	m.brokers, m.waiting = []catalog.NodeID{1, 2}, true
	m.settle(t)
	m.brokers, m.waiting = []catalog.NodeID{1, 2, 3}, false
	m.settle(t)
	m.wantEvenShares(t)
	if m.taken[move] != 2 || len(m.shards) != 3 {
		t.Fatalf("took %v, and left %d shards", m.taken, len(m.shards))
	}
}

func TestHotPartitionsOnOneBrokerAreSpread(t *testing.T) {
	m := newModel(3)
	for i := range uint32(6) {
		m.loads[i*(ringSize/20)] = 20 << 20
	}
	m.settle(t)
	m.wantEvenShares(t)
	for node, load := range m.sum(func(s loaded) int64 { return s.bytesPerSecond }) {
		if load > 60<<20 {
			t.Errorf("node %d still has %d MiB/s of 120", node, load>>20)
		}
	}
}

func TestALargeStateTableIsSplit(t *testing.T) {
	m := newModel(1)
	m.shards[0].stateBytes = 2 << 30
	m.measure()
	if a, ok := m.evenLoad(); !ok || a.verb != split || a.piece.Size() != ringSize/2 {
		t.Fatalf("got %+v, %v", a, ok)
	}
}

func TestBalanceComesToRestWhateverHappens(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := newModel(1 + random.IntN(5))
		m.seed = seed
		nextBroker := catalog.NodeID(len(m.brokers) + 1)
		for range 12 {
			switch choice := random.IntN(4); {
			case choice == 0 && len(m.brokers) < 9:
				m.brokers = append(m.brokers, nextBroker)
				nextBroker++
			case choice == 1 && len(m.brokers) > 1:
				i := random.IntN(len(m.brokers))
				m.brokers = slices.Delete(m.brokers, i, i+1)
			default:
				clear(m.loads)
				topic := partition.TopicID(random.Uint64())
				for i := range random.Int32N(8) {
					m.loads[partition.ID{Topic: topic, Index: i}.Point()] = random.Int64N(100 << 20)
				}
			}
			m.settle(t)
			m.wantEvenShares(t)
		}
		clear(m.loads)
		m.settle(t)
		if len(m.shards) > 2*maxShardsPerBroker*len(m.brokers) {
			t.Fatalf("seed %d: %d shards are left on %d idle brokers", seed, len(m.shards), len(m.brokers))
		}
	}
}
