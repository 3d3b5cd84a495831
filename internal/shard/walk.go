package shard

import (
	"context"
	"errors"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/store"
)

// walk lends visit, in the background class, each batch that has offsets from
// first up to end. Those must be in the table, and decided. It steps over any
// that were given up as lost, and holds no iterator while visit runs.
func (s *Shard) walk(ctx context.Context, v view, first, end int64, visit func(sp span, b record.Batch, aborted bool) error) error {
	var at place
	for attempts := 0; first < end; {
		n := 0
		spans, err := s.collect(v, first, func(sp span) bool { n++; return sp.offset < end && n <= maxReadSpans })
		if err != nil || len(spans) == 0 {
			return err
		}
		list, err := s.aborted(nil, v, spans[0].offset, spans[len(spans)-1].end())
		if err != nil {
			return err
		}
		aborts := newAbortSet(list)
		for atOnce := len(spans); len(spans) > 0; {
			run, size := nextRun(spans[:min(atOnce, len(spans))])
			window := memory.Get(size)
			readErr := s.readRun(ctx, v.id, run, window.Bytes, store.Background)
			for i := 0; readErr == nil && err == nil && i < len(run); i++ {
				b := record.Batch(entryIn(window.Bytes, run, run[i])[batchOverhead:])
				if b, err = at.decrypted(s.config.Ledgers.Keys, v.id, b); err == nil {
					err = visit(run[i], b, aborts.covers(b))
				}
			}
			window.Release()
			switch lost := errors.Is(readErr, ledger.ErrLost); {
			case err != nil:
				return err
			case ctx.Err() != nil:
				return ctx.Err()
			case lost && len(run) > 1:
				atOnce = 1
			case lost || readErr == nil:
				spans, first, attempts = spans[len(run):], run[len(run)-1].end(), 0
			case errors.Is(readErr, ledger.ErrGone) && attempts < maxReadAttempts:
				spans, attempts = nil, attempts+1 // repack has moved them
			default:
				return readErr
			}
		}
	}
	return nil
}

// abortSet is each producer's aborted transactions, in order.
type abortSet map[int64][]partition.Aborted

func newAbortSet(list []partition.Aborted) abortSet {
	set := abortSet{}
	for _, a := range list {
		set[a.Producer] = append(set[a.Producer], a)
	}
	return set
}

// covers must be asked in order of offset.
func (set abortSet) covers(b record.Batch) bool {
	list := set[b.ProducerID()]
	for len(list) > 0 && list[0].Last < b.BaseOffset() {
		list = list[1:]
		set[b.ProducerID()] = list
	}
	return len(list) > 0 && list[0].First <= b.BaseOffset()
}
