package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/frame"
)

// Listing is what a disk's directory holds.
type Listing struct {
	Identity
	// Revision is the latest of the metadata store's that the disk has seen.
	Revision int64
	// Files is in order of ledger.
	Files []File
	// Aside names the files that were kept for an operator.
	Aside []string
}

// File is a replica, as its directory shows it.
type File struct {
	Path   string
	Ledger catalog.LedgerID
	State  State
	// Synced is how much of an unsealed replica is known to have been synced.
	Synced frame.End
}

// IsDisk reports whether path is a formatted disk's directory.
func IsDisk(path string) bool {
	_, err := os.Stat(filepath.Join(path, identityName))
	return err == nil
}

// List describes a disk without opening it for writing, so a server may be
// using it.
func List(path string) (Listing, error) {
	var listing Listing
	f, err := os.Open(filepath.Join(path, identityName))
	if err != nil {
		return listing, err
	}
	defer f.Close()
	if listing.Identity, err = decodeIdentity(f); err != nil {
		return listing, fmt.Errorf("%s: %w", path, err)
	}
	// The marks are read first, so that no file is behind its mark.
	slots, err := os.ReadFile(filepath.Join(path, marksName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return listing, err
	}
	var m marksFile
	for ; len(slots) >= marksSlotBytes; slots = slots[marksSlotBytes:] {
		if err := m.decode(slots[:marksSlotBytes]); err != nil {
			return listing, fmt.Errorf("%s: %w", filepath.Join(path, marksName), err)
		}
	}
	listing.Revision = m.saved.revision
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if id, state, ok := parseName(entry.Name()); ok && slices.Contains(progression, state) {
			listing.Files = append(listing.Files, File{filepath.Join(path, entry.Name()), id, state, m.saved.ends[id]})
		} else if strings.HasSuffix(entry.Name(), "."+string(aside)) {
			listing.Aside = append(listing.Aside, entry.Name())
		}
	}
	return listing, err
}

// Current returns the file under the name that it has now, or false if a server
// has deleted it.
func (f File) Current() (File, bool) {
	for _, f.State = range progression[slices.Index(progression, f.State):] {
		f.Path = filepath.Join(filepath.Dir(f.Path), fileName(f.Ledger, f.State))
		if _, err := os.Lstat(f.Path); !errors.Is(err, fs.ErrNotExist) {
			return f, true
		}
	}
	return f, false
}

// Bookkeeping returns the paths of the files that Transfer replaces.
func Bookkeeping(path string) []string {
	return []string{filepath.Join(path, identityName), filepath.Join(path, marksName)}
}

// Transfer gives a disk that no server is using to the cluster that is being
// recovered from another. It drops the marks, which speak of the old metadata
// store, so every ledger on the disk must be sealed in the new one.
func Transfer(path string, from, to uint64) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	identity, err := ReadIdentity(dir)
	if err != nil {
		return err
	}
	// In this order, the old cluster can never open the disk without its marks.
	identity.Former, identity.Cluster = from, to
	if err := writeIdentity(dir, identity); err != nil {
		return err
	}
	if err := dir.Remove(marksName); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return dir.Sync()
}
