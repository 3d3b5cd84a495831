package catalog

import (
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/meta"
)

// On reports whether disk holds a replica.
func (l Ledger) On(disk DiskID) bool { return slices.Contains(l.Replicas, disk) }

// Disks returns every disk that may have a file of the ledger.
func (l Ledger) Disks() []DiskID { return slices.Concat(l.Replicas, l.Filling, l.Stale) }

// Without returns a copy of the record, sharing nothing, that lists disk nowhere.
func (l Ledger) Without(disk DiskID) Ledger {
	for _, list := range []*[]DiskID{&l.Replicas, &l.Filling, &l.Stale} {
		*list = slices.DeleteFunc(slices.Clone(*list), func(d DiskID) bool { return d == disk })
	}
	return l
}

// PutLedger is Ledgers.Put, but a tombstone goes with its last file.
func (c *Catalog) PutLedger(l Ledger) meta.Op {
	if l.State == Deleted && len(l.Disks()) == 0 {
		return c.Ledgers.Delete(l.ID)
	}
	return c.Ledgers.Put(l)
}

// LedgersInUse returns every ledger, and which of them a log refers to.
//
// The order of its two reads is the proof that a deletion is safe. A ledger is
// referred to from its registration on, and never again once no log refers to
// it. So one that was registered, and is later in no log, is dead.
func (c *Catalog) LedgersInUse() (ledgers []Versioned[Ledger], referred map[LedgerID]bool) {
	ledgers, referred = c.Ledgers.All(), map[LedgerID]bool{}
	for _, log := range c.Logs.All() {
		for _, id := range log.Value.References {
			referred[id] = true
		}
	}
	return ledgers, referred
}

// Unsettled returns the ledgers whose records ask some disk to fetch or delete
// a file, so that a disk need not look at them all.
func (c *Catalog) Unsettled() []LedgerID {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.unsettled))
}

func (c *Catalog) indexLedger(before, after Versioned[Ledger]) {
	delete(c.unsettled, before.Value.ID)
	if l := after.Value; l.State == Deleted || len(l.Filling)+len(l.Stale) > 0 {
		c.unsettled[l.ID] = true
	}
}

// NodeOf returns the node that has a disk, or false if the disk is lost.
func (c *Catalog) NodeOf(disk DiskID) (Node, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	node, ok := c.nodesByDisk[disk]
	return node, ok
}

func (c *Catalog) indexNode(before, after Versioned[Node]) {
	for _, disk := range before.Value.Disks {
		if c.nodesByDisk[disk].ID == before.Value.ID {
			delete(c.nodesByDisk, disk)
		}
	}
	for _, disk := range after.Value.Disks {
		c.nodesByDisk[disk] = after.Value
	}
}
