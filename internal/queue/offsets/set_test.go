package offsets

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestASetAgreesWithASliceOfBooleansAndSurvivesBeingStored(t *testing.T) {
	const size = 5 * chunkOffsets
	edge := rapid.Custom(func(t *rapid.T) int64 {
		near := rapid.Int64Range(0, 5).Draw(t, "chunk")*chunkOffsets + rapid.Int64Range(-70, 70).Draw(t, "beside")
		return min(max(near, 0), size)
	})
	rapid.Check(t, func(t *rapid.T) {
		set, model, rows := new(Set), make([]bool, size), map[int64][]byte{}
		set.Track()
		for range 20 {
			a, b, in, stride := edge.Draw(t, "a"), edge.Draw(t, "b"), rapid.Bool().Draw(t, "in"), rapid.IntRange(0, 9).Draw(t, "stride") == 9
			ranges := []Range{{First: min(a, b), End: max(a, b)}}
			for at := a; stride && at < min(a+400, size); at += 2 {
				ranges = append(ranges, One(at))
			}
			for i, r := range ranges {
				set.change(r, in == (i == 0))
				for at := r.First; at < r.End; at++ {
					model[at] = in == (i == 0)
				}
			}
			if rapid.Bool().Draw(t, "reload") {
				set.Changes(func(first int64, value []byte) { rows[first] = value })
				set = new(Set)
				set.Track()
				for _, first := range slices.Sorted(maps.Keys(rows)) {
					if value := rows[first]; value != nil && set.Load(first, value) != nil {
						t.Fatalf("cannot load the piece at %d: %x", first, value)
					}
				}
			}
			var want []Range
			var count int64
			for at, in := range model {
				if in {
					want, count = Append(want, One(int64(at))), count+1
				}
			}
			if got := slices.Collect(set.Runs(All)); !slices.Equal(got, want) || set.Len() != count || a < size && set.Has(a) != model[a] {
				t.Fatalf("the set has %d in %v, want %d in %v", set.Len(), got, count, want)
			}
		}
	})
}

func TestALongRunIsOnePiece(t *testing.T) {
	var set Set
	set.Add(Range{End: 1 << 50})
	set.Remove(One(1 << 40))
	if set.Add(One(1 << 40)); len(set.pieces) != 1 || set.NextOut(0) != 1<<50 {
		t.Fatalf("%d pieces, ending at %d", len(set.pieces), set.NextOut(0))
	}
}
