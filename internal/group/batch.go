package group

import (
	"slices"

	"github.com/millrace-io/millrace/internal/partition"
)

// splitBytes is the size at which a change of offsets goes on in another write,
// so that none is too large for the log.
const splitBytes = 1 << 20

// commit is an offset as it is kept.
type commit struct {
	Offset
	millis int64
	order  uint64
}

// place is one group's position in one partition.
type place struct {
	entry *entry
	id    partition.ID
}

// batch is an atomic change to offsets. Readers see it once it is durable.
type batch struct {
	rows      []partition.Row
	sizeBytes int
	edits     []edit
}

// edit puts an offset, retires a pending one or, with neither, drops the offset.
type edit struct {
	place
	put    *commit
	retire *pending
}

func (b *batch) add(row partition.Row, change edit) {
	b.rows, b.edits = append(b.rows, row), append(b.edits, change)
	b.sizeBytes += len(row.Key) + len(row.Value)
}

func (b *batch) put(e *entry, c commit) {
	for _, p := range e.pending[c.Partition] {
		p.overtaken = p.overtaken || p.order < c.order
	}
	row := partition.Row{Key: offsetKey(e.key, offsetRow, c.Partition), Value: appendCommit([]byte{rowVersion}, c)}
	b.add(row, edit{place: place{e, c.Partition}, put: &c})
}

// drop deletes an offset, and with it those that transactions would put there.
func (b *batch) drop(e *entry, id partition.ID) {
	b.add(partition.Row{Key: offsetKey(e.key, offsetRow, id)}, edit{place: place{e, id}})
	for _, p := range e.pending[id] {
		b.retire(p)
	}
}

// retire takes p from its transaction. It keeps its partition unstable until
// the batch is applied, since until then a reader sees the offset before it.
func (b *batch) retire(p *pending) {
	if at := (place{p.entry, p.Partition}); p.producer.pending[at] == p {
		p.producer.remove(p)
		b.add(partition.Row{Key: p.key()}, edit{place: at, retire: p})
	}
}

// store sends a batch on its way.
func (h *home) store(b *batch) Receipt {
	for _, change := range b.edits {
		change.entry.writes++
	}
	h.batches = append(h.batches, b)
	rows := b.rows
	b.rows = nil
	return h.Write(rows, func() {
		h.batches[0] = nil
		h.batches = h.batches[1:]
		h.apply(b)
	})
}

// storeEach makes n changes, in as many writes as their size calls for.
func (h *home) storeEach(n int, fill func(b *batch, i int)) (last Receipt) {
	for i := 0; i < n; {
		b := &batch{}
		for ; i < n && b.sizeBytes < splitBytes; i++ {
			fill(b, i)
		}
		last = h.store(b)
	}
	return last
}

func (h *home) dropOffsets(e *entry, ids []partition.ID) Receipt {
	return h.storeEach(len(ids), func(b *batch, i int) { b.drop(e, ids[i]) })
}

func (h *home) apply(b *batch) {
	puts := 0
	for i, change := range b.edits {
		e := change.entry
		switch e.writes--; {
		case change.put != nil:
			e.putOffset(*change.put)
			puts++
		case change.retire != nil:
			e.dropPending(change.retire)
		default:
			e.dropOffset(change.id)
		}
		if i+1 == len(b.edits) || b.edits[i+1].entry != e {
			h.account(e)
		}
	}
	h.metrics.commits.Add(float64(puts))
}

// incoming returns the places that commits are on their way to.
func (h *home) incoming() map[place]bool {
	places := map[place]bool{}
	for _, b := range h.batches {
		for _, change := range b.edits {
			if change.put != nil {
				places[change.place] = true
			}
		}
	}
	return places
}

func (o Offset) sizeBytes() int { return offsetOverheadBytes + len(o.Metadata) }

func (e *entry) putOffset(c commit) {
	e.dropOffset(c.Partition)
	if e.offsets == nil {
		e.offsets = map[partition.ID]commit{}
	}
	e.offsets[c.Partition] = c
	e.offsetBytes += c.sizeBytes()
}

func (e *entry) dropOffset(id partition.ID) {
	if c, ok := e.offsets[id]; ok {
		delete(e.offsets, id)
		e.offsetBytes -= c.sizeBytes()
	}
}

func (e *entry) putPending(p *pending) {
	if e.pending == nil {
		e.pending = map[partition.ID][]*pending{}
	}
	e.pending[p.Partition] = append(e.pending[p.Partition], p)
	e.offsetBytes += p.sizeBytes()
}

func (e *entry) dropPending(p *pending) {
	e.pending[p.Partition] = slices.DeleteFunc(e.pending[p.Partition], func(other *pending) bool { return other == p })
	if len(e.pending[p.Partition]) == 0 {
		delete(e.pending, p.Partition)
	}
	e.offsetBytes -= p.sizeBytes()
}
