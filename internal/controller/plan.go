package controller

import (
	"cmp"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
)

const (
	ringSize = 1 << 32
	// minShardSize stops the splitting of a shard whose load is one partition's.
	minShardSize = ringSize / 4096
	// maxShardsPerBroker, in one class, is where shards of different owners start
	// to be merged. It keeps the ledgers open on a disk few.
	maxShardsPerBroker = 4
)

type verb string

const (
	move  verb = "move"
	split verb = "split"
	merge verb = "merge"
)

// action is one step towards balance.
type action struct {
	verb  verb
	shard catalog.Shard
	// to gets the shard, the piece split off, or the merged shard.
	to catalog.NodeID
	// piece lies at one end of the shard that is split.
	piece catalog.Range
	// next is the neighbour that is merged.
	next catalog.Shard
}

type loaded struct {
	catalog.Shard
	bytesPerSecond, stateBytes int64
	// settled is set once the shard has been in place long enough for its load
	// to mean something.
	settled bool
}

func (s loaded) size() int64 { return int64(s.Range.Size()) }

// ring is what planning knows about one class. Its methods decide, and do nothing.
//
// Two things are balanced, in ways that cannot undo each other. Each broker gets
// an equal share of the ring, made up from the coldest shards; and hot shards go
// to cool brokers, which then give cold ones back.
type ring struct {
	shards  []loaded // in ring order
	brokers []catalog.NodeID
	// waiting is set while a broker is away that is expected back, which is no
	// time to cut shards up.
	waiting bool
	tuning  Tuning
}

func (r ring) sum(value func(loaded) int64) map[catalog.NodeID]int64 {
	sums := map[catalog.NodeID]int64{}
	for _, s := range r.shards {
		sums[s.Owner] += value(s)
	}
	return sums
}

func (r ring) extremes(sums map[catalog.NodeID]int64) (least, most catalog.NodeID) {
	order := func(a, b catalog.NodeID) int { return cmp.Compare(sums[a], sums[b]) }
	return slices.MinFunc(r.brokers, order), slices.MaxFunc(r.brokers, order)
}

func (r ring) fairShare() int64 { return ringSize / int64(len(r.brokers)) }

// tolerance is the difference between two brokers' shares that is left alone.
func (r ring) tolerance() int64 { return r.fairShare() / 5 }

func (r ring) of(owner catalog.NodeID) []loaded {
	return slices.DeleteFunc(slices.Clone(r.shards), func(s loaded) bool { return s.Owner != owner })
}

// evenShares empties the nodes that are not among the brokers, and levels the rest.
func (r ring) evenShares() (action, bool) {
	shares := r.sum(loaded.size)
	light, heavy := r.extremes(shares)
	for _, s := range r.shards {
		if !slices.Contains(r.brokers, s.Owner) {
			return action{verb: move, shard: s.Shard, to: light}, true
		}
	}
	gap := shares[heavy] - shares[light]
	if gap <= r.tolerance() {
		return action{}, false
	}
	amount := min(shares[heavy]-r.fairShare(), r.fairShare()-shares[light])
	shards := r.of(heavy)
	slices.SortStableFunc(shards, func(a, b loaded) int {
		return cmp.Or(cmp.Compare(r.heat(a), r.heat(b)), cmp.Compare(distance(a.size(), amount), distance(b.size(), amount)))
	})
	for _, s := range shards {
		if s.size() <= amount+r.tolerance()/4 || (r.waiting && s.size() <= gap-r.tolerance()) {
			return action{verb: move, shard: s.Shard, to: light}, true
		}
		if !r.waiting && amount >= minShardSize {
			return action{verb: split, shard: s.Shard, to: light, piece: r.pieceFor(s.Shard, light, amount)}, true
		}
	}
	return action{}, false
}

// heat ranks shards coarsely by load for their size, and calls all small loads equal.
func (r ring) heat(s loaded) int64 {
	if !s.settled {
		return ringSize // it may be the hot one that has just been moved here
	}
	return s.bytesPerSecond / max(1, r.tuning.HotBytesPerSecond/8) * (ringSize / s.size())
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

// pieceFor cuts from the end that touches the new owner's shards, if one does, so
// that they can be merged later.
func (r ring) pieceFor(s catalog.Shard, to catalog.NodeID, size int64) catalog.Range {
	if i := slices.IndexFunc(r.shards, func(o loaded) bool { return o.ID == s.ID }); i > 0 && r.shards[i-1].Owner == to {
		return catalog.Range{First: s.Range.First, Last: s.Range.First + uint32(size-1)}
	}
	return catalog.Range{First: s.Range.Last - uint32(size-1), Last: s.Range.Last}
}

func halve(s loaded) (action, bool) {
	piece := catalog.Range{First: s.Range.First, Last: s.Range.First + uint32(s.size()/2-1)}
	return action{verb: split, shard: s.Shard, to: s.Owner, piece: piece}, s.size() >= 2*minShardSize
}

// evenLoad relieves a broker that has half as much again as the mean. If no move
// would help, it halves the hottest shard to make one that would.
func (r ring) evenLoad() (action, bool) {
	if r.waiting || slices.ContainsFunc(r.shards, func(s loaded) bool { return !s.settled }) {
		return action{}, false
	}
	for _, s := range r.shards {
		if a, ok := halve(s); ok && s.stateBytes > r.tuning.MaxStateBytes {
			return a, true
		}
	}
	loads := r.sum(func(s loaded) int64 { return s.bytesPerSecond })
	cool, hot := r.extremes(loads)
	var total int64
	for _, load := range loads {
		total += load
	}
	if loads[hot] < r.tuning.HotBytesPerSecond || 2*loads[hot]*int64(len(r.brokers)) < 3*total {
		return action{}, false
	}
	shards := r.of(hot)
	slices.SortStableFunc(shards, func(a, b loaded) int { return cmp.Compare(b.bytesPerSecond, a.bytesPerSecond) })
	for _, s := range shards {
		if peak := max(loads[hot]-s.bytesPerSecond, loads[cool]+s.bytesPerSecond); 10*peak < 9*loads[hot] {
			return action{verb: move, shard: s.Shard, to: cool}, true
		}
	}
	return halve(shards[0])
}

// tidy merges two quiet neighbours, if that gives no reason to split again.
func (r ring) tidy() (action, bool) {
	crowded := len(r.shards) > maxShardsPerBroker*len(r.brokers)
	for i := 1; i < len(r.shards) && !r.waiting; i++ {
		a, b := r.shards[i-1], r.shards[i]
		if !a.settled || !b.settled || a.bytesPerSecond+b.bytesPerSecond > r.tuning.HotBytesPerSecond/4 ||
			a.stateBytes+b.stateBytes > r.tuning.MaxStateBytes/16 {
			continue
		}
		if a.size() < b.size() {
			a, b = b, a
		}
		shares := r.sum(loaded.size)
		shares[a.Owner] += b.size()
		shares[b.Owner] -= b.size()
		if light, heavy := r.extremes(shares); a.Owner == b.Owner || (crowded && shares[heavy]-shares[light] <= r.tolerance()) {
			return action{verb: merge, shard: a.Shard, next: b.Shard, to: a.Owner}, true
		}
	}
	return action{}, false
}
