package shard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/store"
)

const (
	maxRepackInputs = 32
	// manySmall is how many small ledgers are worth joining even without waste.
	manySmall = 16
)

// repack copies what is live in some sealed ledgers into a new one, in order of
// partition. The copy runs beside everything else; install then repoints the
// index, and the next checkpoint makes that durable and drops the inputs, in one
// transaction on the log.
type repack struct {
	inputs []catalog.LedgerID
	output *output
	// moves is in order of offset within each partition.
	moves map[partition.ID][]move
}

type move struct {
	offset   int64
	from, to frame.Address
}

func (s *Shard) startRepack(ctx context.Context, limitBytes int64) {
	if !s.upkeep.repack.ready() {
		return
	}
	inputs := s.chooseInputs(limitBytes)
	if len(inputs) == 0 {
		return
	}
	s.start(ctx, &s.upkeep.repack, "repack", s.config.Tuning.SweepInterval, func(out *output) error {
		r := &repack{inputs: inputs, output: out, moves: map[partition.ID][]move{}}
		if err := s.copyLive(ctx, r); err != nil {
			return err
		}
		return s.inUpkeep(ctx, func() error { return s.install(r) })
	})
}

// chooseInputs picks ledgers that are at least half waste, so that no byte is
// copied without freeing another. One that is still dying is left to die.
func (s *Shard) chooseInputs(limitBytes int64) (inputs []catalog.LedgerID) {
	u := &s.upkeep
	held, chain := s.log.Held()
	settle, wasteShare := s.config.Tuning.SettleTime, int64(2)
	if s.log.Full() {
		settle, wasteShare = 0, 8
	}
	var liveBytes, wasteBytes int64
	for _, l := range held {
		sh := u.usage[l.ID]
		if sh == nil || l.Salvage || slices.Contains(chain, l.ID) || min(time.Since(sh.lastDeath), time.Since(u.startedAt)) < settle {
			continue
		}
		size := l.Length - 2*memory.Alignment // every ledger has a header and some padding
		if sh.Foreign > 0 && s.shared(l.ID) {
			size -= sh.Foreign
		}
		wasteful := (size-sh.Live)*wasteShare >= size
		if (!wasteful && l.Length > limitBytes/(4*manySmall)) || (len(inputs) > 0 && liveBytes+sh.Live > limitBytes/2) {
			continue
		}
		if inputs, liveBytes = append(inputs, l.ID), liveBytes+sh.Live; wasteful {
			wasteBytes += size - sh.Live
		}
		if len(inputs) == maxRepackInputs {
			break
		}
	}
	if wasteBytes < min(minReclaimBytes, limitBytes/4) && len(inputs) < manySmall {
		return nil
	}
	return inputs
}

// shared reports whether another shard refers to a ledger too.
func (s *Shard) shared(id catalog.LedgerID) bool {
	return slices.ContainsFunc(s.config.Catalog.Logs.All(), func(l catalog.Versioned[catalog.Log]) bool {
		_, found := slices.BinarySearch(l.Value.References, id)
		return found && l.Value.Shard != s.record.ID
	})
}

type extent struct{ first, last int64 }

// survey reads the inputs to learn which parts of the index can point into them.
func (s *Shard) survey(ctx context.Context, inputs []catalog.LedgerID) (map[partition.ID]extent, error) {
	extents := map[partition.ID]extent{}
	for _, id := range inputs {
		from := frame.Address{Ledger: id, Position: frame.LedgerHeaderBytes}
		err := s.config.Ledgers.EachEntry(ctx, from, store.Background, func(raw frame.Entry, _ frame.Address) error {
			e, err := decodeEntry(raw)
			if err == nil && e.kind == kindBatch {
				offset := record.Batch(e.data).BaseOffset()
				x, seen := extents[e.id]
				if !seen {
					x.first = offset
				}
				extents[e.id] = extent{min(x.first, offset), max(x.last, offset)}
			}
			return cmp.Or(err, ctx.Err())
		})
		if err != nil {
			return nil, err
		}
	}
	return extents, nil
}

func (s *Shard) copyLive(ctx context.Context, r *repack) error {
	extents, err := s.survey(ctx, r.inputs)
	if err != nil {
		return err
	}
	ids := slices.SortedFunc(maps.Keys(extents), compareIDs)
	for _, id := range ids {
		if !s.holds(id) {
			continue
		}
		var spans []span
		err := s.eachStored(id, extents[id].first, func(sp span) bool {
			if slices.Contains(r.inputs, sp.at.Ledger) {
				spans = append(spans, sp)
			}
			return sp.offset < extents[id].last
		})
		for err == nil && len(spans) > 0 {
			run, size := nextRun(spans)
			spans = spans[len(run):]
			err = cmp.Or(s.copyRun(ctx, r, id, run, size), ctx.Err())
		}
		if err != nil {
			return err
		}
	}
	return r.output.seal(ctx)
}

func (s *Shard) copyRun(ctx context.Context, r *repack, id partition.ID, run []span, size int) error {
	window := memory.Get(size)
	defer window.Release()
	if err := s.readRun(ctx, id, run, window.Bytes, store.Background); err != nil {
		return err
	}
	for _, sp := range run {
		to, err := r.output.reserve(ctx, sp.entryBytes())
		if err != nil {
			return err
		}
		r.moves[id] = append(r.moves[id], move{offset: sp.offset, from: sp.at, to: to})
		r.output.commit.Copy(entryIn(window.Bytes, run, sp))
		s.config.Metrics.repackedBytes.Add(float64(sp.entryBytes()))
	}
	return nil
}

// install repoints each span that is still where the copy found it. Those that
// have died since are simply not there.
func (s *Shard) install(r *repack) error {
	use := s.upkeep.usage
	for id, moves := range r.moves {
		err := s.write(func(c changes) error {
			return s.eachChunk(id, moves[0].offset, func(spans []span) bool {
				for i := range spans {
					for len(moves) > 0 && moves[0].offset < spans[i].offset {
						moves = moves[1:]
					}
					if len(moves) > 0 && moves[0].from == spans[i].at {
						use.remove(spans[i:i+1], replaced)
						spans[i].at, moves = moves[0].to, moves[1:]
						use.add(spans[i : i+1])
					}
				}
				c.set(chunkKey(id, spans), encodeChunk(nil, spans))
				return len(moves) > 0
			})
		})
		if err != nil {
			return err
		}
	}
	return s.checkpoint(s.log.Life())
}
