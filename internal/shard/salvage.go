package shard

import (
	"context"
	"errors"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/partition"
)

// salvage is fetch for spans of which some were given up as lost. It adds those
// before the first such, or an empty batch in its place.
func (s *Shard) salvage(ctx context.Context, id partition.ID, spans []span, into *partition.Batches) error {
	before := len(into.List)
	for n := len(spans) / 2; n > 0; n /= 2 {
		if err := s.fetch(ctx, id, spans[0].offset, spans[:n], into); !errors.Is(err, ledger.ErrLost) || len(into.List) > before {
			return err
		}
	}
	addGap(into, spans[0])
	return nil
}
