package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/frame"
)

const (
	identityName    = "disk.json"
	identityVersion = 1
)

// Identity is written when a disk is formatted, and again only by Transfer.
type Identity struct {
	Version int            `json:"version"`
	Cluster uint64         `json:"cluster"`
	Disk    catalog.DiskID `json:"disk"`
	// Former is the cluster that this one was recovered from, if it was.
	Former uint64 `json:"former,omitempty"`
}

// identify returns the disk's id, drawing a new one if the disk is empty: a
// wiped disk must never pass for what it was.
func identify(dir disk.Dir, names []string, cluster uint64) (catalog.DiskID, error) {
	if !slices.Contains(names, identityName) {
		if slices.ContainsFunc(names, func(name string) bool { _, _, ok := parseName(name); return ok }) {
			return 0, fmt.Errorf("it holds ledgers but no %s; restore that file, or empty the directory to use it as a new disk", identityName)
		}
		identity := Identity{Version: identityVersion, Cluster: cluster, Disk: catalog.DiskID(rand.Uint64() | 1)}
		return identity.Disk, writeIdentity(dir, identity)
	}
	identity, err := ReadIdentity(dir)
	if err == nil && identity.Cluster != cluster {
		err = fmt.Errorf("it belongs to cluster %016x, not to %016x", identity.Cluster, cluster)
	}
	return identity.Disk, err
}

// ReadIdentity returns the identity of a formatted disk.
func ReadIdentity(dir disk.Dir) (Identity, error) {
	f, err := dir.Open(identityName, disk.Cached)
	if err != nil {
		return Identity{}, err
	}
	identity, err := decodeIdentity(f)
	return identity, errors.Join(err, f.Close())
}

func decodeIdentity(f io.ReaderAt) (identity Identity, err error) {
	if err := json.NewDecoder(io.NewSectionReader(f, 0, 4096)).Decode(&identity); err != nil {
		return identity, fmt.Errorf("read %s: %w", identityName, err)
	}
	if identity.Version != identityVersion {
		return identity, fmt.Errorf("%s has version %d: %w", identityName, identity.Version, frame.ErrVersion)
	}
	return identity, nil
}

func writeIdentity(dir disk.Dir, identity Identity) error {
	const draft = identityName + ".new"
	text, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	if err := dir.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := dir.Create(draft, disk.Cached)
	if err != nil {
		return err
	}
	if err := errors.Join(writeSynced(f, append(text, '\n'), 0), f.Close()); err != nil {
		return err
	}
	if err := dir.Rename(draft, identityName); err != nil {
		return err
	}
	return dir.Sync()
}

func writeSynced(f disk.File, b []byte, position int64) error {
	if err := f.WriteAt([][]byte{b}, position); err != nil {
		return err
	}
	return f.Sync()
}
