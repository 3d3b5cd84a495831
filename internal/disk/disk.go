// Package disk is the seam between the store and the file system, so that tests
// can run the code we ship on a disk that fails and forgets.
package disk

import (
	"errors"
	"io"
)

// ErrNoSpace is wrapped by errors that mean the file system is full.
var ErrNoSpace = errors.New("no space left on the disk")

// Mode says how a file's bytes travel.
type Mode int

const (
	// Cached goes through the page cache.
	Cached Mode = iota
	// Direct bypasses the page cache where the system can. Addresses, lengths
	// and positions must be multiples of memory.Alignment.
	Direct
)

// Dir is one flat directory, safe for concurrent use. A file may be renamed or
// removed while open. Create, Rename and Remove are durable only after Sync.
type Dir interface {
	// Create makes a file, and fails with fs.ErrExist if there is one.
	Create(name string, mode Mode) (File, error)
	// Open fails with fs.ErrNotExist if there is no such file.
	Open(name string, mode Mode) (File, error)
	// Rename replaces any file named to.
	Rename(from, to string) error
	Remove(name string) error
	List() ([]string, error)
	Sync() error
	// Space returns the free and total bytes of the file system.
	Space() (free, total int64, err error)
	Close() error
	// String names the directory in messages.
	String() string
}

// File is an open file, whose changes are durable only after Sync.
type File interface {
	io.ReaderAt
	// WriteAt writes the pieces end to end from position. It may change the
	// slice, but not the bytes.
	WriteAt(pieces [][]byte, position int64) error
	Truncate(size int64) error
	// Allocate claims space for the first size bytes without changing the
	// file's length. Where the system cannot, it does nothing.
	Allocate(size int64) error
	Size() (int64, error)
	Sync() error
	Close() error
}
