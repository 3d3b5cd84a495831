package group

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// List returns, by name, the namespace's groups that this node coordinates. It
// takes no proof of ownership, so a group that is moving may be on two nodes' lists.
func (c *Coordinator) List(ctx context.Context, namespace string) ([]Summary, error) {
	var list []Summary
	for index := range catalog.Groups.Partitions {
		t, err := c.lockPartition(ctx, catalog.Groups.Partition(index))
		if errors.Is(err, ErrNotCoordinator) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for key, e := range t.groups {
			if key.Namespace == namespace {
				list = append(list, e.summary())
			}
		}
		t.mu.Unlock()
	}
	slices.SortFunc(list, func(a, b Summary) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// Describe returns one group, or fails with ErrNotFound.
func (c *Coordinator) Describe(ctx context.Context, key Key) (Description, error) {
	var d Description
	err := c.change(ctx, key, func(t *tenure) (Receipt, error) {
		e := t.groups[key]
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
	if index < 0 || index >= catalog.Groups.Partitions {
		return nil, ErrNotCoordinator
	}
	t, err := c.lockPartition(ctx, catalog.Groups.Partition(index))
	if err != nil {
		return nil, err
	}
	var all []Description
	for key, e := range t.groups {
		if key.Namespace == namespace {
			all = append(all, e.describe())
		}
	}
	t.mu.Unlock()
	if err := t.confirm(ctx); err != nil {
		return nil, err
	}
	return all, nil
}

// Delete removes a group that has no members, with its offsets. A dry run
// changes nothing.
func (c *Coordinator) Delete(ctx context.Context, key Key, dryRun bool) error {
	return c.change(ctx, key, func(t *tenure) (Receipt, error) {
		e := t.groups[key]
		switch {
		case e == nil:
			return Receipt{}, ErrNotFound
		case e.membership.state != Empty:
			return Receipt{}, ErrNotEmpty
		case dryRun:
			return Receipt{}, nil
		}
		if err := t.admitWrite(); err != nil {
			return Receipt{}, err
		}
		return t.delete(e), nil
	})
}

// delete leaves the entry in place until its writes are applied, since a commit
// or a join that comes meanwhile starts the group afresh in it.
func (t *tenure) delete(e *entry) Receipt {
	drop := slices.Collect(maps.Keys(e.offsets))
	for _, w := range t.writes {
		if w.entry == e {
			for _, o := range w.put {
				drop = append(drop, o.Partition)
			}
		}
	}
	t.changeOffsets(e, nil, drop)
	e.membership, e.saved = newMembership(), false
	last := t.submit(&write{entry: e}, []partition.Row{{Key: rowKey(e.key, membershipRow)}})
	t.act(e)
	return Receipt{tenure: t, write: last}
}

func (e *entry) summary() Summary {
	return Summary{Name: e.key.Name, State: e.membership.state, ProtocolType: e.membership.protocolType}
}

func (e *entry) describe() Description {
	g := e.membership
	return Description{
		Summary: e.summary(), Protocol: g.protocol, Generation: g.generation,
		Members: g.describeMembers(), Offsets: e.allOffsets(),
	}
}
