package shard

import "github.com/millrace-io/millrace/internal/partition"

// Glance returns a partition's extent and its open transactions as of one moment,
// without proof of ownership. The slice is shared.
func (s *Shard) Glance(id partition.ID) (partition.Bounds, []partition.Pending, error) {
	h, err := s.headOf(id)
	return s.boundsOf(h), h.open, err
}
