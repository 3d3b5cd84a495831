package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk/simdisk"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/store"
)

// damage keeps destruction within what the design promises to survive: one copy
// of a ledger, until that has been repaired.
type damage struct {
	world *world

	mu     sync.Mutex
	harmed map[catalog.LedgerID]bool
}

// replicaFile is a ledger's file on one disk.
type replicaFile struct {
	disk   *simdisk.Disk
	diskID catalog.DiskID
	name   string
	ledger catalog.LedgerID
}

func filesOn(d *simdisk.Disk) (files []replicaFile) {
	identity := d.Synced("disk.json")
	for _, name := range d.Names() {
		digits, _, _ := strings.Cut(name, ".")
		if id, err := strconv.ParseUint(digits, 10, 64); err == nil && len(identity) > 0 {
			files = append(files, replicaFile{d, parse[store.Identity](identity).Disk, name, catalog.LedgerID(id)})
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

// allow reports whether all of the files may be destroyed, and then counts them as lost.
func (d *damage) allow(doomed ...replicaFile) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := d.world.files()
	for _, f := range doomed {
		l := d.world.meta.ledger(f.ledger)
		whole := func(o replicaFile) bool { return o.disk != f.disk && l.On(o.diskID) && !o.spare() && o.check(l) == nil }
		switch {
		case l.State == catalog.Deleted:
		case l.Quorum < 2, l.State == catalog.Open && d.harmed[l.ID], l.State == catalog.Sealed && !slices.ContainsFunc(files[l.ID], whole):
			return false
		}
	}
	for _, f := range doomed {
		d.harmed[f.ledger] = true
	}
	return true
}

func (s strike) wipe() {
	d := pick(s.dice, s.victim.disks...)
	s.victim.crash(true, s.span()+1)
	if s.damage.allow(filesOn(d)...) {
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
	if s.damage.allow(f) && f.disk.Flip(f.name, int64(position)) {
		s.note("node %d: byte %d of %s is flipped", s.victim.id, position, f.name)
		s.count("flip")
	}
}
