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

// Commit stores offsets for a member of the given generation or, while the group
// is empty, for anyone with NoGeneration. It does not wait for the disk, and
// calls take effect in the order made.
func (c *Coordinator) Commit(ctx context.Context, key Key, who Identity, generation int32, offsets []Offset) (Receipt, error) {
	t, err := c.lock(ctx, key)
	if err != nil {
		return Receipt{}, err
	}
	defer t.mu.Unlock()
	e := t.ensure(key)
	defer t.account(e)
	if err := e.membership.allowCommit(time.Now(), who, generation); err != nil {
		return Receipt{}, err
	}
	return t.commit(e, offsets)
}

func (t *tenure) commit(e *entry, offsets []Offset) (Receipt, error) {
	growthBytes := 0
	for _, o := range offsets {
		if err := o.Check(); err != nil {
			return Receipt{}, err
		}
		before, known := e.offsets[o.Partition]
		growthBytes += len(o.Metadata) - len(before.Metadata)
		if !known {
			growthBytes += offsetOverheadBytes
		}
	}
	if err := cmp.Or(t.admitWrite(), t.afford(growthBytes, t.maxBytes)); err != nil {
		return Receipt{}, err
	}
	return t.changeOffsets(e, offsets, nil), nil
}

// Offsets returns what the group has committed for each of ids, with NoOffset
// where it has not. A group that does not exist has committed nothing.
func (c *Coordinator) Offsets(ctx context.Context, key Key, ids []partition.ID) ([]Offset, error) {
	return c.readOffsets(ctx, key, func(e *entry) []Offset {
		offsets := make([]Offset, len(ids))
		for i, id := range ids {
			offsets[i] = e.offset(id)
		}
		return offsets
	})
}

// AllOffsets returns all that the group has committed, as Description does.
func (c *Coordinator) AllOffsets(ctx context.Context, key Key) ([]Offset, error) {
	return c.readOffsets(ctx, key, (*entry).allOffsets)
}

func (c *Coordinator) readOffsets(ctx context.Context, key Key, read func(*entry) []Offset) ([]Offset, error) {
	t, err := c.lock(ctx, key)
	if err != nil {
		return nil, err
	}
	offsets := read(cmp.Or(t.groups[key], &entry{}))
	t.mu.Unlock()
	if err := t.confirm(ctx); err != nil {
		return nil, err
	}
	return offsets, nil
}

// Seek replaces offsets of a group that has no members, making the group if need
// be, and returns what they were. A dry run changes nothing.
func (c *Coordinator) Seek(ctx context.Context, key Key, offsets []Offset, dryRun bool) ([]Offset, error) {
	before := make([]Offset, len(offsets))
	err := c.change(ctx, key, func(t *tenure) (Receipt, error) {
		e := t.ensure(key)
		defer t.account(e)
		if e.membership.state != Empty {
			return Receipt{}, ErrNotEmpty
		}
		for i, o := range offsets {
			before[i] = e.offset(o.Partition)
		}
		if dryRun {
			return Receipt{}, nil
		}
		return t.commit(e, offsets)
	})
	if err != nil {
		return nil, err
	}
	return before, nil
}

// DeleteOffsets deletes the offsets of the given partitions, which are listed by
// the name that consumers know their topic by. It leaves alone, and returns, the
// topics that a member subscribes to.
func (c *Coordinator) DeleteOffsets(ctx context.Context, key Key, topics map[string][]partition.ID) (subscribed map[string]bool, err error) {
	err = c.change(ctx, key, func(t *tenure) (Receipt, error) {
		e := t.groups[key]
		if e == nil {
			return Receipt{}, ErrNotFound
		}
		var known bool
		if subscribed, known = e.membership.subscriptions(); !known {
			return Receipt{}, ErrNotEmpty
		}
		if err := t.admitWrite(); err != nil {
			return Receipt{}, err
		}
		var drop []partition.ID
		for name, ids := range topics {
			if !subscribed[name] {
				drop = append(drop, ids...)
			}
		}
		return t.changeOffsets(e, nil, drop), nil
	})
	return subscribed, err
}

// change runs decide with the group's tenure locked, and waits for what it wrote.
// If it wrote nothing, its outcome rests on the cache and needs proof instead.
func (c *Coordinator) change(ctx context.Context, key Key, decide func(*tenure) (Receipt, error)) error {
	t, err := c.lock(ctx, key)
	if err != nil {
		return err
	}
	receipt, err := decide(t)
	t.mu.Unlock()
	if receipt.write == nil {
		return cmp.Or(t.confirm(ctx), err)
	}
	return receipt.Wait(ctx)
}

func (e *entry) offset(id partition.ID) Offset {
	if o, ok := e.offsets[id]; ok {
		return o
	}
	return Offset{Partition: id, Offset: NoOffset, LeaderEpoch: NoOffset}
}

func (e *entry) allOffsets() []Offset {
	return slices.SortedFunc(maps.Values(e.offsets), func(a, b Offset) int {
		return cmp.Or(cmp.Compare(a.Partition.Topic, b.Partition.Topic), cmp.Compare(a.Partition.Index, b.Partition.Index))
	})
}
