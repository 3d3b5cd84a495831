package simdisk_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/disk/simdisk"
	"github.com/millrace-io/millrace/internal/memory"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDisk(seed uint64) *simdisk.Disk {
	return simdisk.New(simdisk.Config{Name: "test", Seed: seed, TotalBytes: 1 << 20})
}

func create(t *testing.T, dir disk.Dir, name, contents string) disk.File {
	t.Helper()
	f, err := dir.Create(name, disk.Cached)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	must(t, f.WriteAt([][]byte{[]byte(contents)}, 0))
	return f
}

func read(t *testing.T, f disk.File) string {
	t.Helper()
	b, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<20))
	must(t, err)
	return string(b)
}

func readFile(t *testing.T, dir disk.Dir, name string) string {
	t.Helper()
	f, err := dir.Open(name, disk.Cached)
	must(t, err)
	defer f.Close()
	return read(t, f)
}

func list(t *testing.T, dir disk.Dir) string {
	t.Helper()
	names, err := dir.List()
	must(t, err)
	slices.Sort(names)
	return strings.Join(names, " ")
}

var contract = map[string]func(*testing.T, disk.Dir){
	"names are exclusive": func(t *testing.T, dir disk.Dir) {
		create(t, dir, "a", "x")
		if _, err := dir.Create("a", disk.Cached); !errors.Is(err, fs.ErrExist) {
			t.Errorf("creating a file twice: %v", err)
		}
		_, err := dir.Open("b", disk.Cached)
		for _, err := range []error{err, dir.Remove("b"), dir.Rename("b", "c")} {
			if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("using a missing file: %v", err)
			}
		}
	},
	"an open file outlives its name": func(t *testing.T, dir disk.Dir) {
		a, b := create(t, dir, "a", "first"), create(t, dir, "b", "second")
		must(t, dir.Rename("a", "c"))
		must(t, dir.Remove("b"))
		must(t, dir.Sync())
		if names := list(t, dir); names != "c" || read(t, a) != "first" || read(t, b) != "second" {
			t.Errorf("the directory has %q, and the files %q and %q", names, read(t, a), read(t, b))
		}
	},
	"a rename replaces": func(t *testing.T, dir disk.Dir) {
		must(t, create(t, dir, "a", "old").Close())
		create(t, dir, "b", "new")
		must(t, dir.Rename("b", "a"))
		if got := readFile(t, dir, "a"); got != "new" {
			t.Errorf("it holds %q", got)
		}
	},
	"writes, holes and truncation decide the size": func(t *testing.T, dir disk.Dir) {
		f := create(t, dir, "a", "abcdef")
		must(t, f.Truncate(2))
		must(t, f.WriteAt([][]byte{[]byte("x"), []byte("yz")}, 4))
		must(t, f.Allocate(64<<10))
		must(t, f.Sync())
		size, err := f.Size()
		if must(t, err); size != 7 || read(t, f) != "ab\x00\x00xyz" {
			t.Errorf("it has %d bytes: %q", size, read(t, f))
		}
		if n, err := f.ReadAt(make([]byte, 4), 5); n != 2 || !errors.Is(err, io.EOF) {
			t.Errorf("reading past the end gave %d, %v", n, err)
		}
	},
	"direct and cached access agree": func(t *testing.T, dir disk.Dir) {
		f, err := dir.Create("a", disk.Direct)
		must(t, err)
		defer f.Close()
		block := memory.Get(memory.Alignment)
		defer block.Release()
		copy(block.Bytes, bytes.Repeat([]byte("d"), memory.Alignment))
		must(t, f.WriteAt([][]byte{block.Bytes, block.Bytes}, 0))
		if readFile(t, dir, "a") != strings.Repeat("d", 2*memory.Alignment) {
			t.Error("it holds something else")
		}
	},
	"space is measured": func(t *testing.T, dir disk.Dir) {
		if free, total, err := dir.Space(); err != nil || free <= 0 || total < free {
			t.Errorf("%d of %d bytes are free: %v", free, total, err)
		}
	},
}

func TestBehavesAsARealDirectory(t *testing.T) {
	for name, check := range contract {
		t.Run(name+"/simulated", func(t *testing.T) { check(t, newDisk(1).Open()) })
		t.Run(name+"/real", func(t *testing.T) {
			dir, err := disk.OpenDir(t.TempDir())
			must(t, err)
			t.Cleanup(func() { must(t, dir.Close()) })
			check(t, dir)
		})
	}
}

func TestAKillForgetsNothingAndEndsTheProcess(t *testing.T) {
	d := newDisk(1)
	f := create(t, d.Open(), "a", "unsynced")
	d.Kill()
	if err := f.Sync(); !errors.Is(err, simdisk.ErrKilled) {
		t.Errorf("a dead process synced: %v", err)
	}
	if got := readFile(t, d.Open(), "a"); got != "unsynced" {
		t.Errorf("it holds %q", got)
	}
}

func TestAPowerCutKeepsWhatWasSyncedAndAnyOfTheRest(t *testing.T) {
	sector := func(s string) string { return strings.Repeat(s, 512) }
	names, contents := map[string]bool{}, map[string]bool{}
	for seed := range uint64(500) {
		d := newDisk(seed)
		dir := d.Open()
		f := create(t, dir, "a", sector("s"))
		must(t, errors.Join(f.Sync(), dir.Sync(), f.WriteAt([][]byte{[]byte(sector("1") + sector("2"))}, 512)))
		must(t, errors.Join(dir.Rename("a", "b"), dir.Rename("b", "c")))
		create(t, dir, "new", "")
		d.CutPower()
		dir = d.Open()
		names[list(t, dir)], contents[readFile(t, dir, d.Names()[0])] = true, true
	}
	check := func(seen map[string]bool, possible ...string) {
		if len(seen) != len(possible) || slices.ContainsFunc(possible, func(s string) bool { return !seen[s] }) {
			t.Errorf("saw %d outcomes, and not exactly the %d possible ones, %.8q", len(seen), len(possible), possible)
		}
	}
	check(names, "a", "b", "c", "a new", "b new", "c new")
	check(contents, sector("s"), sector("s")+sector("1"), sector("s")+sector("\x00")+sector("2"), sector("s")+sector("1")+sector("2"))
}

func TestASecondSyncDoesNotMakeUpForAFailedOne(t *testing.T) {
	for seed := range uint64(50) {
		d := newDisk(seed)
		f := create(t, d.Open(), "a", "written")
		d.SetFaults(simdisk.Faults{ErrorRate: 1})
		if err := f.Sync(); !errors.Is(err, simdisk.ErrInjected) {
			t.Fatalf("the sync gave %v", err)
		}
		d.SetFaults(simdisk.Faults{})
		if must(t, f.Sync()); read(t, f) == "written" && len(d.Synced("a")) == 0 {
			return
		}
	}
	t.Error("no failed sync lost a write that could still be read")
}

func TestFillsUpAndCanBeDamagedAndWiped(t *testing.T) {
	d := newDisk(1)
	dir := d.Open()
	f := create(t, dir, "a", "\x00")
	must(t, f.Sync())
	d.LeaveFree(100)
	if err := f.WriteAt([][]byte{make([]byte, 101)}, 1); !errors.Is(err, disk.ErrNoSpace) {
		t.Errorf("a write to a full disk gave %v", err)
	}
	if !d.Flip("a", 0) || read(t, f) != "\xff" {
		t.Errorf("after a flip it holds %q", read(t, f))
	}
	if d.Wipe(); list(t, d.Open()) != "" {
		t.Error("a wiped disk has files")
	}
}
