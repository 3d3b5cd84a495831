package keyring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
)

const (
	// CopyName is the file, in a data directory, that holds a Copy.
	CopyName    = "keys.json"
	copyVersion = 1
	followRetry = 5 * time.Second
)

// Copy is the wrapped keys as a node last saw them. Without it, losing the metadata
// would lose every message too.
type Copy struct {
	Version  int    `json:"version"`
	Cluster  uint64 `json:"cluster"`
	Revision int64  `json:"revision"`
	// Keys has the cluster's first.
	Keys []catalog.Key `json:"keys"`
}

// ReadCopy returns an empty copy if the data directory has none.
func ReadCopy(dataDir string) (c Copy, _ error) {
	path := filepath.Join(dataDir, CopyName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &c)
	}
	if err == nil && c.Version != copyVersion {
		err = fmt.Errorf("it has version %d, which needs a newer Millrace", c.Version)
	}
	if err != nil {
		return Copy{}, fmt.Errorf("read %s: %w", path, err)
	}
	return c, nil
}

// Follow acts on each change to the keys until ctx ends. It keeps the node's Copy
// current, drops destroyed keys from memory, and on a broker encrypts older secrets.
func (r *Keyring) Follow(ctx context.Context, dataDir string, broker bool, logger *slog.Logger) {
	for protected := !broker; ctx.Err() == nil; {
		changed := r.catalog.KeysChanged()
		var retry <-chan time.Time
		if r.On() {
			r.forget()
			err := r.writeCopy(dataDir)
			if !protected {
				failure := r.protectAll(ctx)
				protected, err = failure == nil, errors.Join(err, failure)
			}
			if err != nil && ctx.Err() == nil {
				logger.Warn("upkeep of the encryption keys will be tried again", "error", err)
				retry = time.After(followRetry)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// forget only frees memory: a destroyed key is refused even before.
func (r *Keyring) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.unwrapped, func(id catalog.KeyID, _ *Key) bool {
		_, exists := r.catalog.KeyByID(id)
		return !exists
	})
}

func (r *Keyring) writeCopy(dataDir string) error {
	c := Copy{Version: copyVersion, Cluster: r.catalog.Cluster.Get(catalog.Only).Value.ID, Revision: r.catalog.Revision()}
	for _, record := range r.records() {
		c.Keys = append(c.Keys, record.Value)
	}
	dir, err := disk.OpenDir(dataDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	const draft = CopyName + ".new"
	_ = dir.Remove(draft) // There is one only after a crash, and Create reports one that stays.
	f, err := dir.Create(draft, disk.Cached)
	if err != nil {
		return err
	}
	if err := errors.Join(f.WriteAt([][]byte{must(json.Marshal(c))}, 0), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := dir.Rename(draft, CopyName); err != nil {
		return err
	}
	return dir.Sync()
}
