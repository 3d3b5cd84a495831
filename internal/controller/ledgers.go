package controller

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/meta"
)

const (
	ledgersInterval = 500 * time.Millisecond
	// ledgersIdleInterval separates passes while the catalog does not change.
	ledgersIdleInterval = 2 * time.Second
	// editsPerTransaction is small, since one conflict fails them all.
	editsPerTransaction = 16
)

// ledgerDuty writes tombstones and decides where replicas belong.
type ledgerDuty struct {
	*Controller
	revision int64
	passedAt time.Time
}

type edit struct {
	revision int64
	ledger   catalog.Ledger
}

func (d *ledgerDuty) pass(ctx context.Context, term meta.Condition) (err error) {
	revision := d.Catalog.Revision()
	if revision == d.revision && time.Since(d.passedAt) < ledgersIdleInterval {
		return nil
	}
	d.revision, d.passedAt = revision, time.Now()
	for edits := range slices.Chunk(d.review(), editsPerTransaction) {
		conditions, ops := []meta.Condition{term}, []meta.Op(nil)
		for _, e := range edits {
			conditions = append(conditions, d.Catalog.Ledgers.Is(e.ledger.ID, e.revision))
			ops = append(ops, d.Catalog.PutLedger(e.ledger))
		}
		if _, err = d.Catalog.Commit(ctx, conditions, ops...); err != nil && !errors.Is(err, meta.ErrConflict) {
			return err
		}
	}
	return nil
}

func (d *ledgerDuty) review() (edits []edit) {
	ledgers, referred := d.Catalog.LedgersInUse()
	homes := map[catalog.Class]*home{}
	for _, was := range ledgers {
		l := was.Value
		if !referred[l.ID] {
			l.State = catalog.Deleted
		}
		switch l.State {
		case catalog.Deleted:
			for _, disk := range l.Disks() {
				if _, known := d.Catalog.NodeOf(disk); !known {
					l = l.Without(disk)
				}
			}
		case catalog.Sealed:
			if homes[l.Class] == nil {
				homes[l.Class] = d.home(l.Class)
			}
			l = homes[l.Class].arrange(l)
		}
		if !reflect.DeepEqual(l, was.Value) {
			edits = append(edits, edit{was.Revision, l})
		}
	}
	return edits
}

func (d *ledgerDuty) home(class catalog.Class) *home {
	h := &home{disks: d.Ledgers.AllDisks(class), lasting: map[catalog.DiskID]bool{}}
	h.width, _ = d.Ledgers.Width(class)
	for _, disk := range h.disks {
		h.lasting[disk.ID] = !disk.Barred && !disk.Node.Draining && d.Members.DownFor(disk.Node.ID) < d.Tuning.RepairPatience
	}
	h.zones = ledger.Zones(ledger.Spread(nil, h.disks, h.width, 0, ledger.Disk.Fit))
	return h
}
