package group

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// List returns, by name, the namespace's groups that this node coordinates. It
// takes no proof of ownership, so a group that is moving may be on two nodes' lists.
func (c *Coordinator) List(ctx context.Context, namespace string) ([]Summary, error) {
	var list []Summary
	for index := range catalog.Groups.Partitions {
		h, err := c.homes.Lock(ctx, catalog.Groups.Partition(index))
		if errors.Is(err, ErrNotCoordinator) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for key, e := range h.groups {
			if key.Namespace == namespace {
				summary := e.membership.summary()
				summary.Name = key.Name
				list = append(list, summary)
			}
		}
		h.Unlock()
	}
	slices.SortFunc(list, func(a, b Summary) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// Describe returns one group, or fails with ErrNotFound.
func (c *Coordinator) Describe(ctx context.Context, key Key) (Description, error) {
	var d Description
	err := c.change(ctx, key, func(h *home) (Receipt, error) {
		e := h.groups[key]
		if e == nil {
			return Receipt{}, ErrNotFound
		}
		d = e.describe()
		return Receipt{}, nil
	})
	return d, err
}

// DescribePartition returns all the namespace's groups in one partition of
// catalog.Groups, in no order.
func (c *Coordinator) DescribePartition(ctx context.Context, namespace string, index int32) ([]Description, error) {
	h, err := c.homes.Lock(ctx, catalog.Groups.Partition(index))
	if err != nil {
		return nil, err
	}
	var all []Description
	for key, e := range h.groups {
		if key.Namespace == namespace {
			all = append(all, e.describe())
		}
	}
	h.Unlock()
	if err := h.Confirm(ctx); err != nil {
		return nil, err
	}
	return all, nil
}

// Delete removes a group that has no members, with its offsets, even those of
// open transactions. Its settings stay. A dry run changes nothing.
func (c *Coordinator) Delete(ctx context.Context, key Key, dryRun bool) error {
	return c.change(ctx, key, func(h *home) (Receipt, error) {
		e := h.groups[key]
		switch {
		case e == nil:
			return Receipt{}, ErrNotFound
		case e.membership.size() > 0:
			return Receipt{}, ErrNotEmpty
		case dryRun:
			return Receipt{}, nil
		}
		if err := h.Admit(); err != nil {
			return Receipt{}, err
		}
		drop := slices.Collect(e.partitions())
		for at := range h.incoming() {
			if at.entry == e {
				drop = append(drop, at.id)
			}
		}
		h.dropOffsets(e, drop)
		return h.deleteMembership(e), nil
	})
}

// deleteMembership leaves the entry in place until its writes are applied, since
// a commit or a join that comes meanwhile starts the group afresh in it.
func (h *home) deleteMembership(e *entry) Receipt {
	e.membership, e.saved, e.savedMillis = newClassicGroup(), false, 0
	receipt := h.save(e, []partition.Row{{Key: rowKey(e.key, membershipRow)}})
	h.act(e)
	return receipt
}

func (e *entry) describe() Description {
	d := e.membership.describe()
	d.Name, d.Offsets = e.key.Name, e.allOffsets()
	return d
}
