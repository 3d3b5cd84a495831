// Package simdisk is a disk.Dir in memory that fails and forgets, for tests.
//
// A Disk outlives the processes that open it. Kill ends the process and keeps
// what the kernel had been told. CutPower also forgets a random part of whatever
// was not synced: writes tear at sector boundaries, and of the changes to the
// directory any may be missing, unless a later one to the same name is there.
// As on Linux, a failed sync loses writes that no later sync brings back.
//
// Every choice is drawn from the seed. Everything is safe for concurrent use,
// and no lock is held across a wait, so it runs under testing/synctest.
package simdisk

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/disk"
)

var (
	// ErrInjected is the failure of an operation that Faults chose.
	ErrInjected = errors.New("input/output error (injected)")
	// ErrKilled answers every call from a process that has ended.
	ErrKilled = errors.New("the process that opened the disk has ended")
)

// Op is a kind of operation.
type Op string

// The operations that can be observed, and can fail.
const (
	Create   Op = "create"
	Rename   Op = "rename"
	Remove   Op = "remove"
	SyncDir  Op = "sync directory"
	Read     Op = "read"
	Write    Op = "write"
	Truncate Op = "truncate"
	Sync     Op = "sync"
)

// Faults is how a disk misbehaves. Its zero value is a perfect disk.
type Faults struct {
	// ErrorRate is the share of operations that fail, among Only if that is set.
	ErrorRate float64
	Only      []Op
	// Latency is the longest that a read, write or sync takes.
	Latency time.Duration
}

// Disk is a directory and the medium under it.
type Disk struct {
	name    string
	observe func(op Op, file string)

	mu             sync.Mutex
	random         *rand.Rand
	faults         Faults
	total, foreign int64
	process        *process
	files, durable map[string]*inode
	unsynced       []relink
}

// relink is a change to the directory. A create has no from, and a remove no to.
type relink struct {
	from, to string
	inode    *inode
}

func (r relink) apply(files map[string]*inode) {
	delete(files, r.from)
	if r.to != "" {
		files[r.to] = r.inode
	}
}

// Config describes a Disk.
type Config struct {
	Name       string
	Seed       uint64
	TotalBytes int64
	// Observe, if set, is called before each operation, with the new name for a
	// rename. It may use the disk, and so stop the process at that very point.
	Observe func(op Op, file string)
}

// New returns an empty disk.
func New(config Config) *Disk {
	return &Disk{
		name: config.Name, observe: config.Observe, total: config.TotalBytes, random: rand.New(rand.NewPCG(config.Seed, 0)),
		files: map[string]*inode{}, durable: map[string]*inode{},
	}
}

// Open starts a process that uses the disk, and kills the one before.
func (d *Disk) Open() disk.Dir {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kill()
	d.process = &process{Disk: d, ended: make(chan struct{}), open: map[*file]bool{}}
	return d.process
}

// Kill fails every call from the current process, those in progress too.
func (d *Disk) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kill()
}

func (d *Disk) kill() {
	if d.process != nil {
		close(d.process.ended)
		d.process = nil
	}
}

// CutPower kills the process, and forgets some of what was not synced.
func (d *Disk) CutPower() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kill()
	luck, missed := d.luck(), map[string]bool{}
	for _, r := range d.unsynced {
		if missed[r.from] || missed[r.to] || d.random.Float64() >= luck {
			missed[r.from], missed[r.to] = r.from != "", r.to != ""
		} else {
			r.apply(d.durable)
		}
	}
	d.files, d.unsynced = maps.Clone(d.durable), nil
	for _, name := range d.names() {
		n := d.files[name]
		n.persist(d.random, d.luck())
		n.visible = bytes.Clone(n.medium)
	}
}

// luck draws the share of unsynced changes that survive. Losing all of them and
// losing none are both common.
func (d *Disk) luck() float64 { return []float64{0, 0, 0.5, 0.9, 1}[d.random.IntN(5)] }

// Wipe kills the process and empties the disk.
func (d *Disk) Wipe() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kill()
	d.files, d.durable, d.unsynced = map[string]*inode{}, map[string]*inode{}, nil
}

// SetFaults applies to operations that begin after it.
func (d *Disk) SetFaults(faults Faults) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults = faults
}

// LeaveFree has another program take all but freeBytes of the free space, in
// place of what it took before.
func (d *Disk) LeaveFree(freeBytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.foreign = max(0, d.total-d.used()-freeBytes)
}

// Flip inverts one synced byte of a file, and reports whether there was one.
func (d *Disk) Flip(name string, position int64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := d.files[name]
	if n == nil || position >= int64(min(len(n.medium), len(n.visible))) {
		return false
	}
	n.medium[position] ^= 0xff
	n.visible[position] ^= 0xff
	return true
}

// Names returns the names of the files, in order.
func (d *Disk) Names() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.names()
}

func (d *Disk) names() []string { return slices.Sorted(maps.Keys(d.files)) }

// Synced returns a copy of what the medium holds of a file.
func (d *Disk) Synced(name string) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.files[name]; n != nil {
		return bytes.Clone(n.medium)
	}
	return nil
}

// used counts files that were removed too, for as long as they are open.
func (d *Disk) used() (sum int64) {
	for _, n := range d.files {
		sum += n.footprint()
	}
	if d.process != nil {
		removed := map[*inode]bool{}
		for f := range d.process.open {
			if f.inode.removed && !removed[f.inode] {
				removed[f.inode] = true
				sum += f.inode.footprint()
			}
		}
	}
	return sum
}

func (d *Disk) free() int64 { return max(0, d.total-d.foreign-d.used()) }
