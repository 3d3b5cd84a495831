package simdisk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/memory"
)

var errMisaligned = errors.New("direct I/O is not aligned")

// process is one process's view of a Disk.
type process struct {
	*Disk
	ended chan struct{}
	open  map[*file]bool
}

// locked runs do with the disk locked, unless the process has ended.
func (p *process) locked(what, name string, do func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := ErrKilled
	if p.process == p {
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: what, Path: p.name + "/" + name, Err: err}
	}
	return nil
}

// perform is locked for an operation that is observed, takes time and may be
// chosen to fail. do is told so, and then has whatever effect a failure has.
func (p *process) perform(op Op, name string, do func(failing bool) error) error {
	var failing bool
	var delay time.Duration
	err := p.locked(string(op), name, func() error {
		f := p.faults
		failing = f.ErrorRate > 0 && (f.Only == nil || slices.Contains(f.Only, op)) && p.random.Float64() < f.ErrorRate
		if f.Latency > 0 && (op == Read || op == Write || op == Sync || op == SyncDir) {
			delay = time.Duration(p.random.Int64N(int64(f.Latency)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-p.ended:
			return ErrKilled
		}
	}
	if p.observe != nil {
		p.observe(op, name)
	}
	return p.locked(string(op), name, func() error { return do(failing) })
}

// atomically is perform for an operation whose failure has no effect.
func (p *process) atomically(op Op, name string, do func() error) error {
	return p.perform(op, name, func(failing bool) error {
		if failing {
			return ErrInjected
		}
		return do()
	})
}

func (p *process) relink(r relink) {
	if replaced := p.files[r.to]; replaced != nil {
		replaced.removed = true
	}
	r.apply(p.files)
	p.unsynced = append(p.unsynced, r)
}

func (p *process) handle(name string, mode disk.Mode) *file {
	f := &file{process: p, name: name, inode: p.files[name], mode: mode}
	f.inode.removed, p.open[f] = false, true
	return f
}

func (p *process) Create(name string, mode disk.Mode) (f disk.File, err error) {
	err = p.atomically(Create, name, func() error {
		if p.files[name] != nil {
			return fs.ErrExist
		}
		p.relink(relink{to: name, inode: &inode{}})
		f = p.handle(name, mode)
		return nil
	})
	return f, err
}

func (p *process) Open(name string, mode disk.Mode) (f disk.File, err error) {
	err = p.locked("open", name, func() error {
		if p.files[name] == nil {
			return fs.ErrNotExist
		}
		f = p.handle(name, mode)
		return nil
	})
	return f, err
}

func (p *process) Rename(from, to string) error {
	return p.atomically(Rename, to, func() error {
		if p.files[from] == nil {
			return fs.ErrNotExist
		}
		p.relink(relink{from, to, p.files[from]})
		return nil
	})
}

func (p *process) Remove(name string) error {
	return p.atomically(Remove, name, func() error {
		if p.files[name] == nil {
			return fs.ErrNotExist
		}
		p.files[name].removed = true
		p.relink(relink{from: name})
		return nil
	})
}

func (p *process) List() (names []string, err error) {
	err = p.locked("list", "", func() error {
		names = p.names()
		p.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		return nil
	})
	return names, err
}

func (p *process) Sync() error {
	return p.atomically(SyncDir, "", func() error {
		for _, r := range p.unsynced {
			r.apply(p.durable)
		}
		p.unsynced = nil
		return nil
	})
}

func (p *process) Space() (free, total int64, err error) {
	err = p.locked("measure", "", func() error {
		free, total = p.free(), p.total
		return nil
	})
	return free, total, err
}

func (p *process) Close() error   { return nil }
func (p *process) String() string { return p.name }

type file struct {
	process *process
	name    string
	inode   *inode
	mode    disk.Mode
}

// check needs the disk locked.
func (f *file) check(position int64, pieces ...[]byte) error {
	if !f.process.open[f] {
		return fs.ErrClosed
	}
	misaligned := func(b []byte) bool { return !memory.Aligned(b) }
	if f.mode == disk.Direct && (position%memory.Alignment != 0 || slices.ContainsFunc(pieces, misaligned)) {
		return errMisaligned
	}
	return nil
}

func (f *file) ReadAt(into []byte, position int64) (n int, err error) {
	err = f.process.atomically(Read, f.name, func() error {
		if err := f.check(position, into); err != nil {
			return err
		}
		n = copy(into, f.inode.visible[min(position, int64(len(f.inode.visible))):])
		return nil
	})
	if err == nil && n < len(into) {
		err = io.EOF
	}
	return n, err
}

// WriteAt writes a part of the pieces if it fails.
func (f *file) WriteAt(pieces [][]byte, position int64) error {
	p := f.process
	return p.perform(Write, f.name, func(failing bool) error {
		err := f.check(position, pieces...)
		if err != nil {
			return err
		}
		b := slices.Concat(pieces...)
		if room := max(0, f.inode.footprint()+p.free()-position); room < int64(len(b)) {
			b, err = b[:room&^(sectorBytes-1)], disk.ErrNoSpace
		} else if failing {
			b, err = b[:p.random.IntN(len(b)+1)&^(sectorBytes-1)], ErrInjected
		}
		if len(b) > 0 {
			f.inode.change(change{position, b})
		}
		return err
	})
}

func (f *file) Truncate(size int64) error {
	return f.process.atomically(Truncate, f.name, func() error {
		err := f.check(0)
		if err == nil {
			f.inode.change(change{position: size})
		}
		return err
	})
}

func (f *file) Allocate(size int64) error {
	return f.process.locked("allocate", f.name, func() error {
		if size > f.inode.footprint()+f.process.free() {
			return disk.ErrNoSpace
		}
		f.inode.allocated = max(f.inode.allocated, size)
		return nil
	})
}

func (f *file) Size() (size int64, err error) {
	err = f.process.locked("measure", f.name, func() error {
		size = int64(len(f.inode.visible))
		return f.check(0)
	})
	return size, err
}

// Sync forgets some writes if it fails. The page cache goes on showing them, so
// only with direct I/O can a read tell.
func (f *file) Sync() error {
	p, n := f.process, f.inode
	return p.perform(Sync, f.name, func(failing bool) error {
		if err := f.check(0); err != nil {
			return err
		}
		if !failing {
			n.persist(p.random, 1)
			return nil
		}
		n.persist(p.random, p.luck())
		if f.mode == disk.Direct {
			n.visible = bytes.Clone(n.medium)
		}
		return ErrInjected
	})
}

func (f *file) Close() error {
	return f.process.locked("close", f.name, func() error {
		err := f.check(0)
		delete(f.process.open, f)
		return err
	})
}
