package disk

import (
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace-io/millrace/internal/memory"
)

const pageBytes = 32 << 10

// Memory is a Dir whose files last only as long as the process.
//
// Its size is what Space reports, and no write fails for want of room: a store
// stops publishes well before that, and a failed write would end a log that has
// no other copy.
//
// Lock order: Memory.mu, then memoryFile.mu.
type Memory struct {
	sizeBytes int64
	usedBytes atomic.Int64

	mu    sync.Mutex
	files map[string]*memoryFile
}

// NewMemory returns an empty directory.
func NewMemory(sizeBytes int64) *Memory {
	return &Memory{sizeBytes: sizeBytes, files: map[string]*memoryFile{}}
}

// Create implements Dir.
func (d *Memory) Create(name string, _ Mode) (File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[name] != nil {
		return nil, &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	}
	d.files[name] = &memoryFile{dir: d, holders: 1}
	return d.files[name].open(), nil
}

// Open implements Dir.
func (d *Memory) Open(name string, _ Mode) (File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[name] == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return d.files[name].open(), nil
}

// Rename implements Dir.
func (d *Memory) Rename(from, to string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := d.files[from]
	if f == nil {
		return &fs.PathError{Op: "rename", Path: from, Err: fs.ErrNotExist}
	}
	delete(d.files, from)
	if replaced := d.files[to]; replaced != nil {
		replaced.release()
	}
	d.files[to] = f
	return nil
}

// Remove implements Dir.
func (d *Memory) Remove(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[name] == nil {
		return &fs.PathError{Op: "remove", Path: name, Err: fs.ErrNotExist}
	}
	d.files[name].release()
	delete(d.files, name)
	return nil
}

// List implements Dir.
func (d *Memory) List() ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.files)), nil
}

// Sync implements Dir.
func (d *Memory) Sync() error { return nil }

// Used returns the bytes that the files occupy.
func (d *Memory) Used() int64 { return d.usedBytes.Load() }

// Space implements Dir.
func (d *Memory) Space() (free, total int64, err error) {
	return max(0, d.sizeBytes-d.Used()), d.sizeBytes, nil
}

// Close removes every file.
func (d *Memory) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.files {
		f.release()
	}
	clear(d.files)
	return nil
}

func (d *Memory) String() string { return "memory" }

type memoryFile struct {
	dir *Memory

	mu sync.RWMutex
	// holders counts the file's name and its open handles.
	holders int
	size    int64
	// pages hold stale bytes beyond size.
	pages []*memory.Buffer
}

type memoryHandle struct {
	*memoryFile
	closed bool // guarded by the file's mutex
}

func (f *memoryFile) open() *memoryHandle {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.holders++
	return &memoryHandle{memoryFile: f}
}

func (f *memoryFile) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.holders--; f.holders == 0 {
		f.resize(0)
	}
}

// resize needs f.mu. What it adds is stale.
func (f *memoryFile) resize(size int64) {
	want := int((size + pageBytes - 1) / pageBytes)
	f.dir.usedBytes.Add(int64(want-len(f.pages)) * pageBytes)
	for len(f.pages) < want {
		f.pages = append(f.pages, memory.Get(pageBytes))
	}
	for _, page := range f.pages[want:] {
		page.Release()
	}
	f.pages, f.size = slices.Delete(f.pages, want, len(f.pages)), size
}

// at returns what is left of the page at position, up to the file's end.
func (f *memoryFile) at(position int64) []byte {
	rest := f.pages[position/pageBytes].Bytes[position%pageBytes:]
	return rest[:min(int64(len(rest)), f.size-position)]
}

// resizeWithZeros needs f.mu.
func (f *memoryFile) resizeWithZeros(size int64) {
	position := f.size
	for f.resize(size); position < size; position += int64(len(f.at(position))) {
		clear(f.at(position))
	}
}

func (h *memoryHandle) ReadAt(into []byte, position int64) (n int, err error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.closed {
		return 0, fs.ErrClosed
	}
	for n < len(into) {
		if position+int64(n) >= h.size {
			return n, io.EOF
		}
		n += copy(into[n:], h.at(position+int64(n)))
	}
	return n, nil
}

func (h *memoryHandle) WriteAt(pieces [][]byte, position int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return fs.ErrClosed
	}
	h.resizeWithZeros(max(h.size, position))
	for _, piece := range pieces {
		for h.resize(max(h.size, position+int64(len(piece)))); len(piece) > 0; {
			n := copy(h.at(position), piece)
			piece, position = piece[n:], position+int64(n)
		}
	}
	return nil
}

func (h *memoryHandle) Truncate(size int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return fs.ErrClosed
	}
	h.resizeWithZeros(size)
	return nil
}

func (h *memoryHandle) Size() (int64, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.size, nil
}

func (h *memoryHandle) Allocate(int64) error { return nil }
func (h *memoryHandle) Sync() error          { return nil }

func (h *memoryHandle) Close() error {
	h.mu.Lock()
	closed := h.closed
	h.closed = true
	h.mu.Unlock()
	if closed {
		return fs.ErrClosed
	}
	h.release()
	return nil
}
