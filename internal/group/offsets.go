package group

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// NoGeneration is given by a committer that is not a member of the group.
const NoGeneration = -1

// Check fails with ErrMetadataTooLarge if the offset cannot be committed.
func (o Offset) Check() error {
	if len(o.Metadata) > MaxOffsetMetadataBytes {
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrMetadataTooLarge, len(o.Metadata), MaxOffsetMetadataBytes)
	}
	return nil
}

// Commit stores offsets for a member of the given generation or epoch or, while
// the group is empty, for anyone with NoGeneration. It does not wait for the
// disk, and calls take effect in the order made.
func (c *Coordinator) Commit(ctx context.Context, key Key, who Identity, generation int32, offsets []Offset) (Receipt, error) {
	h, err := c.lock(ctx, key)
	if err != nil {
		return Receipt{}, err
	}
	defer h.Unlock()
	if err := h.allowCommit(key, who, generation, offsets, false); err != nil {
		return Receipt{}, err
	}
	e := h.ensure(key)
	defer h.account(e)
	return h.commit(e, offsets)
}

func (h *home) allowCommit(key Key, who Identity, generation int32, offsets []Offset, inTxn bool) error {
	switch e := h.groups[key]; {
	case e != nil && e.isShare():
		return errShare
	case generation < 0 && (e == nil || e.membership.size() == 0):
		return nil
	case e == nil:
		return ErrNotFound
	default:
		return e.membership.allowCommit(time.Now(), who, generation, offsets, inTxn)
	}
}

func (h *home) commit(e *entry, offsets []Offset) (Receipt, error) {
	if err := h.admitOffsets(e, offsets); err != nil {
		return Receipt{}, err
	}
	return h.storeEach(len(offsets), func(b *batch, i int) { b.put(e, h.stamp(offsets[i])) }), nil
}

// admitOffsets counts only lasting growth, so that a transaction can move a
// group on even when the coordinator is full. One that piles on others cannot.
func (h *home) admitOffsets(e *entry, offsets []Offset) error {
	if e.isShare() {
		return errShare
	}
	growthBytes := 0
	for _, o := range offsets {
		if err := o.Check(); err != nil {
			return err
		}
		growthBytes += o.sizeBytes()
		if before, known := e.offsets[o.Partition]; known && len(e.pending[o.Partition]) < 2 {
			growthBytes -= before.sizeBytes()
		}
	}
	return cmp.Or(h.Admit(), h.afford(growthBytes, h.maxBytes))
}

func (h *home) stamp(o Offset) commit {
	h.lastOrder++
	o.Retention, o.Unstable = max(0, o.Retention), false
	return commit{Offset: o, millis: h.clock.NowMillis(), order: h.lastOrder}
}

// Offsets returns what the group has committed for each of ids, with NoOffset
// where it has not. A group that does not exist has committed nothing.
func (c *Coordinator) Offsets(ctx context.Context, key Key, ids []partition.ID) ([]Offset, error) {
	return c.readOffsets(ctx, key, func(e *entry) []Offset { return e.offsetsOf(ids) })
}

// AllOffsets returns all that the group has committed, as Description does.
func (c *Coordinator) AllOffsets(ctx context.Context, key Key) ([]Offset, error) {
	return c.readOffsets(ctx, key, (*entry).allOffsets)
}

func (c *Coordinator) readOffsets(ctx context.Context, key Key, read func(*entry) []Offset) ([]Offset, error) {
	h, err := c.lock(ctx, key)
	if err != nil {
		return nil, err
	}
	offsets := read(cmp.Or(h.groups[key], &entry{}))
	h.Unlock()
	if err := h.Confirm(ctx); err != nil {
		return nil, err
	}
	return offsets, nil
}

// Seek replaces offsets of a group that has no members, making the group if need
// be, and returns what they were. A dry run changes nothing.
func (c *Coordinator) Seek(ctx context.Context, key Key, offsets []Offset, dryRun bool) ([]Offset, error) {
	before := make([]Offset, len(offsets))
	err := c.change(ctx, key, func(h *home) (Receipt, error) {
		e := h.ensure(key)
		defer h.account(e)
		if e.membership.size() > 0 {
			return Receipt{}, ErrNotEmpty
		}
		for i, o := range offsets {
			before[i] = e.offset(o.Partition)
		}
		if dryRun {
			return Receipt{}, nil
		}
		return h.commit(e, offsets)
	})
	if err != nil {
		return nil, err
	}
	return before, nil
}

// DeleteOffsets deletes the offsets of the given partitions, which are listed by
// the name that consumers know their topic by. It leaves alone, and returns, the
// topics that a member subscribes to.
func (c *Coordinator) DeleteOffsets(ctx context.Context, key Key, topics map[string][]partition.ID) (map[string]bool, error) {
	spared := map[string]bool{}
	err := c.change(ctx, key, func(h *home) (Receipt, error) {
		e := h.groups[key]
		if e == nil || e.isShare() {
			return Receipt{}, ErrNotFound
		}
		subscribed, known := e.membership.subscribed()
		if !known {
			return Receipt{}, ErrNotEmpty
		}
		if err := h.Admit(); err != nil {
			return Receipt{}, err
		}
		var drop []partition.ID
		for name, ids := range topics {
			if subscribed(name) {
				spared[name] = true
			} else {
				drop = append(drop, ids...)
			}
		}
		return h.dropOffsets(e, drop), nil
	})
	return spared, err
}

func (e *entry) offset(id partition.ID) Offset {
	o := Offset{Partition: id, Offset: NoOffset, LeaderEpoch: NoOffset}
	if c, ok := e.offsets[id]; ok {
		o = c.Offset
	}
	o.Unstable = len(e.pending[id]) > 0
	return o
}

func (e *entry) offsetsOf(ids []partition.ID) []Offset {
	offsets := make([]Offset, len(ids))
	for i, id := range ids {
		offsets[i] = e.offset(id)
	}
	return offsets
}

func (e *entry) allOffsets() []Offset {
	return e.offsetsOf(slices.SortedFunc(maps.Keys(e.offsets), comparePartitions))
}
