package shard

import (
	"cmp"
	"context"
	"slices"

	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/store"
)

const (
	// A sorter reads across a gap that takes no longer than another read would.
	maxSkipBytes = 64 << 10
	// maxPieces bounds a sorter's load, however small the batches are.
	maxPieces = 64 << 10
)

// sorter copies entries to an output in the order given, but reads them in the order
// in which they lie. It lays out a load of commits, fills them in one sweep of the
// inputs, and writes them. So a ledger of small batches costs a few sweeps of large
// reads instead of a read for each.
type sorter struct {
	shard     *Shard
	output    *output
	roomBytes int
	// copied is told where each entry went, in order.
	copied func(partition.ID, span, frame.Address)

	commits     []frame.Commit
	commitBytes int
	pieces      []piece
}

// piece is an entry, and its place in the load.
type piece struct {
	span
	id            partition.ID
	commit, start int32
}

func (so *sorter) add(ctx context.Context, id partition.ID, sp span) error {
	last := len(so.commits) - 1
	if full := len(so.pieces) == maxPieces; full || last < 0 || so.commits[last].Room() < sp.entryBytes() {
		size := max(slabBytes, frame.CommitHeaderBytes+sp.entryBytes())
		footprint := int(memory.Footprint(size))
		if full || so.commitBytes+footprint > so.roomBytes {
			if err := so.flush(ctx); err != nil {
				return err
			}
		}
		so.commits, so.commitBytes = append(so.commits, frame.NewCommit(size)), so.commitBytes+footprint
		last = len(so.commits) - 1
	}
	c := &so.commits[last]
	so.pieces = append(so.pieces, piece{span: sp, id: id, commit: int32(last), start: int32(len(c.Bytes))})
	c.Bytes = c.Bytes[:len(c.Bytes)+sp.entryBytes()]
	return nil
}

// flush fills and writes the load.
func (so *sorter) flush(ctx context.Context) error {
	defer so.release()
	byAddress := make([]*piece, len(so.pieces))
	for i := range so.pieces {
		byAddress[i] = &so.pieces[i]
	}
	slices.SortFunc(byAddress, func(a, b *piece) int {
		return cmp.Or(cmp.Compare(a.at.Ledger, b.at.Ledger), cmp.Compare(a.at.Position, b.at.Position))
	})
	for len(byAddress) > 0 {
		n, err := so.readSome(ctx, byAddress)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		byAddress = byAddress[n:]
	}
	pieces := so.pieces
	for i, c := range so.commits {
		so.commits[i] = frame.Commit{}
		at, err := so.output.write(ctx, c)
		if err != nil {
			return err
		}
		for ; len(pieces) > 0 && int(pieces[0].commit) == i; pieces = pieces[1:] {
			so.copied(pieces[0].id, pieces[0].span, at.Plus(int(pieces[0].start)))
		}
	}
	return nil
}

// readSome fills the leading pieces that one read can fetch, and returns how many.
func (so *sorter) readSome(ctx context.Context, pieces []*piece) (n int, err error) {
	from, size := pieces[0].at, 0
	from.Position &^= memory.Alignment - 1
	for _, p := range pieces {
		start := int(p.at.Position - from.Position)
		if n > 0 && (p.at.Ledger != from.Ledger || start > size+maxSkipBytes || start+p.entryBytes() > memory.HugeBytes) {
			break
		}
		n, size = n+1, start+p.entryBytes()
	}
	buffer := memory.Get(max(size, memory.HugeBytes)) // which the disk fills fastest
	defer buffer.Release()
	window := buffer.Bytes[:memory.AlignUp(size)]
	return n, so.shard.config.Ledgers.Source(ctx, store.Background)(window, from, func(b []byte) error {
		for _, p := range pieces[:n] {
			if err := checkSpan(b, from, p.id, p.span); err != nil {
				return err
			}
			copy(so.commits[p.commit].Bytes[p.start:], b[p.at.Position-from.Position:][:p.entryBytes()])
		}
		return nil
	})
}

// release drops the load.
func (so *sorter) release() {
	for _, c := range so.commits {
		if c.Buffer != nil {
			c.Buffer.Release()
		}
	}
	so.commits, so.commitBytes, so.pieces = so.commits[:0], 0, so.pieces[:0]
}
