package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMemoryBehavesAsADirectoryDoes(t *testing.T) {
	path := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		inMemory := NewMemory(1 << 20)
		onDisk, err := OpenDir(path)
		if err != nil {
			t.Fatal(err)
		}
		var open [][2]File
		name, size := rapid.SampledFrom([]string{"a", "b"}), rapid.Int64Range(0, 3*pageBytes)
		same := func(a, b error) {
			for _, kind := range []error{nil, fs.ErrExist, fs.ErrNotExist, io.EOF} {
				if errors.Is(a, kind) != errors.Is(b, kind) {
					t.Fatalf("memory: %v; disk: %v", a, b)
				}
			}
		}
		opening := func(how func(Dir, string, Mode) (File, error)) func(*rapid.T) {
			return func(t *rapid.T) {
				n := name.Draw(t, "name")
				a, errA := how(inMemory, n, Cached)
				b, errB := how(onDisk, n, Cached)
				if same(errA, errB); errA == nil {
					open = append(open, [2]File{a, b})
				}
			}
		}
		onFile := func(do func(t *rapid.T, a, b File, at int64)) func(*rapid.T) {
			return func(t *rapid.T) {
				if len(open) > 0 {
					pair := open[rapid.IntRange(0, len(open)-1).Draw(t, "file")]
					do(t, pair[0], pair[1], size.Draw(t, "position"))
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"create": opening(Dir.Create),
			"open":   opening(Dir.Open),
			"rename": func(t *rapid.T) {
				from, to := name.Draw(t, "from"), name.Draw(t, "to")
				same(inMemory.Rename(from, to), onDisk.Rename(from, to))
			},
			"remove": func(t *rapid.T) {
				n := name.Draw(t, "name")
				same(inMemory.Remove(n), onDisk.Remove(n))
			},
			"write": onFile(func(t *rapid.T, a, b File, at int64) {
				piece := bytes.Repeat([]byte{1, 2, byte(at)}, int(size.Draw(t, "size"))/3)
				same(a.WriteAt([][]byte{piece, {9}}, at), b.WriteAt([][]byte{piece, {9}}, at))
			}),
			"truncate": onFile(func(_ *rapid.T, a, b File, at int64) { same(a.Truncate(at), b.Truncate(at)) }),
			"read": onFile(func(t *rapid.T, a, b File, at int64) {
				x, y := make([]byte, 2*pageBytes), make([]byte, 2*pageBytes)
				n, errA := a.ReadAt(x, at)
				m, errB := b.ReadAt(y, at)
				if same(errA, errB); !bytes.Equal(x[:n], y[:m]) {
					t.Fatalf("read %d bytes that differ from the disk's %d", n, m)
				}
			}),
		})

		got, errA := inMemory.List()
		want, errB := onDisk.List()
		if same(errA, errB); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("it lists %v, and the disk %v", got, want)
		}
		for _, n := range want {
			same(inMemory.Remove(n), onDisk.Remove(n))
		}
		for _, pair := range open {
			same(pair[0].Close(), pair[1].Close())
		}
		if same(nil, onDisk.Close()); inMemory.Used() != 0 {
			t.Fatalf("%d bytes are still held", inMemory.Used())
		}
	})
}
