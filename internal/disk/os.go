package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// osDir uses os.Root because on Windows its files can be renamed while open.
type osDir struct {
	root *os.Root
}

// OpenDir opens the directory at path, creating it durably if need be.
func OpenDir(path string) (Dir, error) {
	if err := makeDir(path); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return osDir{root}, nil
}

func makeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(path))
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a directory cannot be flushed there; NTFS journals its changes
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return classify(errors.Join(f.Sync(), f.Close()))
}

func (d osDir) Create(name string, mode Mode) (File, error) {
	return d.open(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
}

func (d osDir) Open(name string, mode Mode) (File, error) { return d.open(name, os.O_RDWR, mode) }

func (d osDir) open(name string, flags int, mode Mode) (File, error) {
	f, err := d.root.OpenFile(name, flags, 0o640)
	if err != nil {
		return nil, classify(err)
	}
	if mode == Direct {
		bypassCache(f)
	}
	return osFile{f}, nil
}

func (d osDir) List() ([]string, error) {
	f, err := d.root.Open(".")
	if err != nil {
		return nil, err
	}
	names, err := f.Readdirnames(0)
	return names, errors.Join(err, f.Close())
}

func (d osDir) Rename(from, to string) error          { return classify(d.root.Rename(from, to)) }
func (d osDir) Remove(name string) error              { return d.root.Remove(name) }
func (d osDir) Sync() error                           { return syncDir(d.root.Name()) }
func (d osDir) Space() (free, total int64, err error) { return space(d.root.Name()) }
func (d osDir) Close() error                          { return d.root.Close() }
func (d osDir) String() string                        { return d.root.Name() }

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func classify(err error) error {
	if errors.Is(err, errNoSpace) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	return err
}
