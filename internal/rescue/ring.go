package rescue

import (
	"context"
	"math"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/inspect"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/shard"
)

// stretch is a part of a ring that has one history, and becomes one shard. Like
// the child of a split, it ignores what its ledgers hold outside its range.
type stretch struct {
	class catalog.Class
	catalog.Range
	// checkpoint is the latest that is usable, or nil.
	checkpoint *replica
	// chain is the logs after it, in order.
	chain []*replica
}

// divide cuts a class's ring wherever a shard has ever ended, and joins again the
// neighbours that turn out to have the same history.
func (f *findings) divide(class catalog.Class) (stretches []stretch) {
	var files []*replica
	starts := []uint32{0}
	for _, r := range f.replicas {
		if h := r.Header; h != nil && h.Class == class && (h.Purpose == frame.Log || f.usable(r)) {
			files = append(files, r)
			starts = append(starts, h.Range.First, h.Range.Last+1) // The ring's end wraps to 0.
		}
	}
	slices.SortFunc(files, byAge)
	slices.Sort(starts)
	for _, start := range slices.Compact(starts) {
		s := historyOf(start, files)
		s.class, s.Range = class, catalog.Range{First: start, Last: math.MaxUint32}
		if n := len(stretches); n > 0 {
			before := &stretches[n-1]
			if before.checkpoint == s.checkpoint && slices.Equal(before.chain, s.chain) {
				continue
			}
			before.Last = start - 1
		}
		stretches = append(stretches, s)
	}
	return stretches
}

// historyOf needs files in order of age.
func historyOf(point uint32, files []*replica) (s stretch) {
	for _, r := range files {
		switch {
		case !r.Header.Range.Contains(point):
		case r.Header.Purpose == frame.Log:
			s.chain = append(s.chain, r)
		default:
			s.checkpoint = r
		}
	}
	if s.checkpoint == nil {
		return s
	}
	// A checkpoint covers every earlier epoch, and its own up to its position. That
	// lies in an earlier epoch's ledger, whose id proves nothing, until the first commit.
	epoch, first := s.checkpoint.Header.Epoch, s.checkpoint.Checkpoint.Position.Ledger
	if first > s.checkpoint.ID || slices.ContainsFunc(s.chain, func(r *replica) bool { return r.Header.Predecessor == first && r.ID < first }) {
		first = 0
	}
	s.chain = slices.DeleteFunc(s.chain, func(r *replica) bool { return r.Header.Epoch < epoch || (r.Header.Epoch == epoch && r.ID < first) })
	return s
}

// cutOverlaps shortens each log that runs past where the old cluster sealed it.
// Such a tail shows itself by holding offsets that a later log has too, and
// replaying both would make a partition step back.
func (s stretch) cutOverlaps(ctx context.Context) error {
	oldest := slices.IndexFunc(s.chain, func(r *replica) bool { return !r.exact })
	if oldest < 0 || oldest == len(s.chain)-1 {
		return nil
	}
	later := map[partition.ID]int64{} // the lowest offset in the logs that follow
	for _, r := range slices.Backward(s.chain[oldest:]) {
		if !r.exact && len(later) > 0 {
			err := r.eachBatch(ctx, func(d shard.Description, before frame.End) {
				if start, ok := later[d.Partition]; ok && d.Batch.BaseOffset()+int64(d.Batch.Offsets()) > start {
					r.End = before
				}
			})
			if err != nil {
				return err
			}
		}
		err := r.eachBatch(ctx, func(d shard.Description, _ frame.End) {
			if start, ok := later[d.Partition]; !ok || d.Batch.BaseOffset() < start {
				later[d.Partition] = d.Batch.BaseOffset()
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachBatch visits the batches before End, which visit may lower.
func (r *replica) eachBatch(ctx context.Context, visit func(d shard.Description, before frame.End)) error {
	_, err := inspect.ReadLedger(ctx, r.file, func(d shard.Description, before frame.End) {
		if before.Length < r.End.Length {
			visit(d, before)
		}
	})
	return err
}

// log returns the stretch's record, less its shard's id.
func (s stretch) log() (log catalog.Log) {
	for _, r := range s.chain {
		log.Chain = append(log.Chain, r.ID)
	}
	log.References = slices.Clone(log.Chain)
	if s.checkpoint != nil {
		c := s.checkpoint.Checkpoint
		log.Checkpoints = []catalog.Checkpoint{{Blob: c.Blob, Range: s.Range}}
		if len(log.Chain) > 0 && log.Chain[0] == c.Position.Ledger {
			log.From = c.Position.Position
		}
		log.References = append(append(log.References, c.Indexed...), c.Blob.Ledger)
		for _, blob := range c.Files {
			log.References = append(log.References, blob.Ledger)
		}
	}
	slices.Sort(log.References)
	log.References = slices.Compact(log.References)
	return log
}

// newest returns the stretch's latest ledger, or nil.
func (s stretch) newest() *replica {
	if n := len(s.chain); n > 0 && (s.checkpoint == nil || byAge(s.chain[n-1], s.checkpoint) > 0) {
		return s.chain[n-1]
	}
	return s.checkpoint
}

// reachesPast reports whether the checkpoint's index may point beyond r's End.
func (s stretch) reachesPast(r *replica) bool {
	if r.exact || s.checkpoint == nil || !slices.Contains(s.checkpoint.Checkpoint.Indexed, r.ID) {
		return false
	}
	at := s.checkpoint.Checkpoint.Position
	return at.Ledger != r.ID || at.Position > r.End.Length
}
