// Package state is a shard's state table: a Pebble database whose files live in
// ledgers.
//
// It has no write-ahead log, since the shard's log is that, and no directory.
// A new table file stays in memory until the next Save has copied it into a
// ledger, and is read from there afterwards. So a table opens on any node in a
// time that does not depend on its size, and damage to it is healed like damage
// to any ledger.
//
// Reads are safe at any time before Close. Writes, Tend and Save belong to one
// goroutine.
package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/millrace-io/millrace/internal/catalog"
)

const (
	liveDir  = "/live"
	savedDir = "/saved"
	// format is pinned, so that a newer Pebble never changes stored data unasked.
	format = pebble.FormatTableFormatV6
	// maxUnsavedBytes is how many bytes of tables in memory hold compactions back.
	maxUnsavedBytes = 64 << 20
)

// Files maps the name of each file of a saved table to where it is stored.
type Files map[string]catalog.Blob

// Blobs reads stored files.
type Blobs interface {
	ReadBlob(ctx context.Context, blob catalog.Blob, into []byte, offset int64) error
}

// Config describes a table.
type Config struct {
	// Files is empty for a new table.
	Files  Files
	Blobs  Blobs
	Cache  *pebble.Cache
	Logger *slog.Logger
	// Damaged is told if Pebble finds a file that makes no sense.
	Damaged func(error)
}

// Table is an open state table.
type Table struct {
	*pebble.DB
	files     *fileSystem
	scheduler scheduler
}

// Open opens a table. Reads of stored files fail once ctx has ended.
func Open(ctx context.Context, config Config) (*Table, error) {
	t := &Table{files: newFileSystem(ctx, config.Blobs)}
	if err := t.files.restore(config.Files); err != nil {
		return nil, fmt.Errorf("restore the state table: %w", err)
	}
	options := &pebble.Options{
		FS: t.files, Cache: config.Cache, Logger: logger{config.Logger},
		FormatMajorVersion:    format,
		ErrorIfNotExists:      len(config.Files) > 0,
		DisableWAL:            true,
		DisableTableStats:     true, // they would read every table at once
		MaxManifestFileSize:   64 << 10,
		L0StopWritesThreshold: 1 << 20, // a write never waits for a compaction, which may be waiting for a disk
		LBaseMaxBytes:         16 << 20,
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { config.Damaged(info.Details) },
		},
	}
	options.Experimental.CompactionScheduler = &t.scheduler
	options.Levels[0].BlockSize = 16 << 10
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	var err error
	if t.DB, err = pebble.Open(liveDir, options); err != nil {
		return nil, fmt.Errorf("open the state table: %w", err)
	}
	return t, nil
}

// Tend starts a compaction if one is wanted. Call it often.
func (t *Table) Tend() {
	if unsaved, _ := t.Size(); unsaved < maxUnsavedBytes {
		t.scheduler.grant()
	}
}

// Size returns the bytes of table files that are only in memory, and of all.
func (t *Table) Size() (unsavedBytes, totalBytes int64) {
	for _, f := range t.files.tableFiles() {
		blob, stored := f.stored()
		if totalBytes += blob.Size; !stored {
			unsavedBytes += blob.Size
		}
	}
	return unsavedBytes, totalBytes
}

// Ledgers returns the ledgers that the table may still read, some more than once.
func (t *Table) Ledgers() (ids []catalog.LedgerID) {
	for _, f := range t.files.tableFiles() {
		if blob, stored := f.stored(); stored {
			ids = append(ids, blob.Ledger)
		}
	}
	return ids
}

// Save passes each file that is not stored yet to write, and then all of the
// table's files to install. Once that succeeds, it reads from the stored copies.
func (t *Table) Save(write func(io.Reader) (catalog.Blob, error), install func(Files) error) (err error) {
	if err := t.Flush(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.files.RemoveAll(savedDir)) }()
	if err := t.Checkpoint(savedDir); err != nil {
		return err
	}
	names, err := t.files.List(savedDir)
	if err != nil {
		return err
	}
	files := Files{}
	for _, name := range names {
		if files[name], err = t.files.save(path.Join(savedDir, name), write); err != nil {
			return err
		}
	}
	if err := install(files); err != nil {
		return err
	}
	for name, blob := range files {
		if f := t.files.table(path.Join(savedDir, name)); f != nil {
			f.moveTo(blob)
		}
	}
	return nil
}

type logger struct{ *slog.Logger }

func (l logger) Infof(string, ...any) {}

func (l logger) Errorf(format string, args ...any) {
	l.Warn("state table: " + fmt.Sprintf(format, args...))
}

// Fatalf is for Pebble's own invariants: nothing that it writes to can fail.
func (l logger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
