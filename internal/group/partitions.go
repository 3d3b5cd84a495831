package group

import (
	"cmp"
	"slices"

	"github.com/millrace-io/millrace/internal/partition"
)

// A set of partitions is a sorted slice, which is never changed once it is made.

func comparePartitions(a, b partition.ID) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// sortedPartitions makes ids into a set, in place. Only nil gives nil.
func sortedPartitions(ids []partition.ID) []partition.ID {
	slices.SortFunc(ids, comparePartitions)
	return slices.Compact(ids)
}

func contains(set []partition.ID, id partition.ID) bool {
	_, found := slices.BinarySearchFunc(set, id, comparePartitions)
	return found
}

func overlap(a, b []partition.ID) bool {
	return slices.ContainsFunc(a, func(id partition.ID) bool { return contains(b, id) })
}

// split divides set into what is in other and what is not.
func split(set, other []partition.ID) (inside, outside []partition.ID) {
	for _, id := range set {
		if contains(other, id) {
			inside = append(inside, id)
		} else {
			outside = append(outside, id)
		}
	}
	return inside, outside
}
