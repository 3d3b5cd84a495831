package state

import (
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/millrace-io/millrace/internal/catalog"
)

// fileSystem is Pebble's in-memory file system, but for table files: those are
// empty there, and have their contents here.
type fileSystem struct {
	vfs.FS
	ctx   context.Context
	blobs Blobs

	mu     sync.Mutex
	tables map[string]*tableFile // by path
}

func newFileSystem(ctx context.Context, blobs Blobs) *fileSystem {
	return &fileSystem{FS: vfs.NewMem(), ctx: ctx, blobs: blobs, tables: map[string]*tableFile{}}
}

func isTable(name string) bool { return strings.HasSuffix(name, ".sst") }

// restore reads the few small files now, and leaves tables until they are needed.
func (fs *fileSystem) restore(files Files) error {
	if err := fs.MkdirAll(liveDir, 0o700); err != nil {
		return err
	}
	for name, blob := range files {
		name = path.Join(liveDir, name)
		f, err := fs.Create(name, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		if isTable(name) {
			fs.table(name).moveTo(blob)
		} else {
			contents := make([]byte, blob.Size)
			if err = fs.blobs.ReadBlob(fs.ctx, blob, contents, 0); err == nil {
				_, err = f.Write(contents)
			}
		}
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (fs *fileSystem) save(name string, write func(io.Reader) (catalog.Blob, error)) (catalog.Blob, error) {
	if table := fs.table(name); table != nil {
		if blob, stored := table.stored(); stored {
			return blob, nil
		}
	}
	f, err := fs.Open(name)
	if err != nil {
		return catalog.Blob{}, err
	}
	info, err := f.Stat()
	if err != nil {
		return catalog.Blob{}, errors.Join(err, f.Close())
	}
	blob, err := write(io.NewSectionReader(f, 0, info.Size()))
	return blob, errors.Join(err, f.Close())
}

func (fs *fileSystem) table(name string) *tableFile {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.tables[name]
}

func (fs *fileSystem) setTable(name string, table *tableFile) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.tables[name] = table
}

func (fs *fileSystem) tableFiles() []*tableFile {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return slices.Collect(maps.Values(fs.tables))
}

func (fs *fileSystem) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	if err != nil || !isTable(name) {
		return f, err
	}
	table := &tableFile{fs: fs}
	fs.setTable(name, table)
	return tableHandle{f, table}, nil
}

func (fs *fileSystem) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	f, err := fs.FS.Open(name)
	if table := fs.table(name); err == nil && table != nil {
		return tableHandle{f, table}, nil
	}
	return f, err
}

func (fs *fileSystem) Stat(name string) (vfs.FileInfo, error) {
	info, err := fs.FS.Stat(name)
	if table := fs.table(name); err == nil && table != nil {
		return tableInfo{info, table}, nil
	}
	return info, err
}

func (fs *fileSystem) Link(from, to string) error {
	err := fs.FS.Link(from, to)
	if table := fs.table(from); err == nil && table != nil {
		fs.setTable(to, table)
	}
	return err
}

func (fs *fileSystem) Remove(name string) error {
	fs.mu.Lock()
	delete(fs.tables, name)
	fs.mu.Unlock()
	return fs.FS.Remove(name)
}

func (fs *fileSystem) RemoveAll(dir string) error {
	fs.mu.Lock()
	maps.DeleteFunc(fs.tables, func(name string, _ *tableFile) bool { return path.Dir(name) == dir })
	fs.mu.Unlock()
	return fs.FS.RemoveAll(dir)
}

// tableFile is in memory until it is moved to a blob.
type tableFile struct {
	fs *fileSystem

	mu       sync.Mutex
	contents []byte
	blob     catalog.Blob // its Size is right even before the move
}

func (t *tableFile) stored() (catalog.Blob, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.blob, t.blob.Ledger != 0
}

func (t *tableFile) moveTo(blob catalog.Blob) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.blob, t.contents = blob, nil
}

type tableHandle struct {
	vfs.File
	table *tableFile
}

func (h tableHandle) Write(b []byte) (int, error) {
	t := h.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(b) > cap(t.contents)-len(t.contents) {
		// append alone grows by a quarter, and so would copy a file five times over.
		t.contents = slices.Grow(t.contents, max(len(b), len(t.contents)))
	}
	t.contents = append(t.contents, b...)
	t.blob.Size = int64(len(t.contents))
	return len(b), nil
}

func (h tableHandle) ReadAt(into []byte, offset int64) (n int, err error) {
	t := h.table
	t.mu.Lock()
	contents, blob := t.contents, t.blob
	t.mu.Unlock()
	if offset > blob.Size {
		return 0, io.EOF
	}
	n = int(min(int64(len(into)), blob.Size-offset))
	if blob.Ledger == 0 {
		copy(into, contents[offset:])
	} else if err := t.fs.blobs.ReadBlob(t.fs.ctx, blob, into[:n], offset); err != nil {
		return 0, err
	}
	if n < len(into) {
		err = io.EOF
	}
	return n, err
}

func (h tableHandle) Stat() (vfs.FileInfo, error) {
	info, err := h.File.Stat()
	return tableInfo{info, h.table}, err
}

type tableInfo struct {
	vfs.FileInfo
	table *tableFile
}

func (i tableInfo) Size() int64 {
	blob, _ := i.table.stored()
	return blob.Size
}
