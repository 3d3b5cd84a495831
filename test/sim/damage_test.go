package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk/simdisk"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/store"
)

// replicaFile is a ledger's file on one disk.
type replicaFile struct {
	disk   *simdisk.Disk
	diskID catalog.DiskID
	name   string
	ledger catalog.LedgerID
}

func filesOn(d *simdisk.Disk) (files []replicaFile) {
	identity := d.Synced("disk.json")
	if len(identity) == 0 {
		return nil
	}
	diskID := parse[store.Identity](identity).Disk
	for _, name := range d.Names() {
		digits, _, _ := strings.Cut(name, ".")
		if id, err := strconv.ParseUint(digits, 10, 64); err == nil {
			files = append(files, replicaFile{d, diskID, name, catalog.LedgerID(id)})
		}
	}
	return files
}

func (w *world) files() map[catalog.LedgerID][]replicaFile {
	files := map[catalog.LedgerID][]replicaFile{}
	for _, m := range w.machines {
		for _, d := range m.disks {
			for _, f := range filesOn(d) {
				files[f.ledger] = append(files[f.ledger], f)
			}
		}
	}
	return files
}

func (f replicaFile) spare() bool {
	return strings.HasSuffix(f.name, ".aside") || strings.HasSuffix(f.name, ".partial")
}

// check reports whether the medium holds all of a sealed ledger.
func (f replicaFile) check(l catalog.Ledger) error {
	b := f.disk.Synced(f.name)
	var sum uint32
	n, err := frame.Check(b[:min(int64(len(b)), l.Length)], frame.Address{Ledger: l.ID}, &sum)
	if int64(n) != l.Length || sum != l.Checksum {
		return fmt.Errorf("%s on disk %s is intact to byte %d of %d: %w", f.name, f.diskID, n, l.Length, err)
	}
	return nil
}

// checkSeal runs as a ledger's end is recorded. By then a quorum must have synced
// all of it, less the copy that a fault may have destroyed since.
func (w *world) checkSeal(l catalog.Ledger) {
	whole := 0
	for _, f := range w.files()[l.ID] {
		if l.On(f.diskID) && !f.spare() && f.check(l) == nil {
			whole++
		}
	}
	if _, harmed := w.harmed.Load(l.ID); harmed {
		whole++
	}
	if whole < l.Quorum {
		w.fail("a ledger is sealed while only %d disks have synced it: %+v", whole, l)
	}
}

// mayDestroy keeps damage within what the design promises to survive: one copy
// of a ledger, until that is repaired. If it agrees, the files count as lost.
func (w *world) mayDestroy(doomed ...replicaFile) bool {
	files := w.files()
	for _, f := range doomed {
		l := w.meta.ledger(f.ledger)
		_, harmed := w.harmed.Load(l.ID)
		whole := func(o replicaFile) bool { return o.disk != f.disk && l.On(o.diskID) && !o.spare() && o.check(l) == nil }
		switch {
		case l.State == catalog.Deleted:
		case l.Quorum < 2, l.State == catalog.Open && harmed, l.State == catalog.Sealed && !slices.ContainsFunc(files[l.ID], whole):
			return false
		}
	}
	for _, f := range doomed {
		w.harmed.Store(f.ledger, true)
	}
	return true
}

func (s strike) wipe() {
	d := pick(s.dice, s.victim.disks...)
	s.victim.crash(true, s.span()+1)
	s.destroying.Lock()
	defer s.destroying.Unlock()
	if s.mayDestroy(filesOn(d)...) {
		s.note("node %d: a disk is wiped", s.victim.id)
		s.count("wipe")
		d.Wipe()
	}
}

func (s strike) flip() {
	files := filesOn(pick(s.dice, s.victim.disks...))
	for range min(len(files), 4) {
		f := pick(s.dice, files...)
		s.flipAt(f, s.dice.intN(len(f.disk.Synced(f.name))+1))
	}
}

// flipTail damages what a node wrote last, where damage looks like a torn write.
func (s strike) flipTail() {
	s.victim.crash(true, s.span()/4+1)
	for _, d := range s.victim.disks {
		for _, f := range filesOn(d) {
			if !strings.HasSuffix(f.name, ".sealed") {
				s.flipAt(f, len(d.Synced(f.name))-s.dice.between(1, 16<<10))
			}
		}
	}
}

// flipAt damages the first bytes of a block, since the rest may be padding.
func (s strike) flipAt(f replicaFile, position int) {
	position = max(0, position)&^4095 + s.dice.intN(100)
	s.destroying.Lock()
	defer s.destroying.Unlock()
	if s.mayDestroy(f) && f.disk.Flip(f.name, int64(position)) {
		s.note("node %d: byte %d of %s is flipped", s.victim.id, position, f.name)
		s.count("flip")
	}
}
