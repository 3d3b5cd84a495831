package roster

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
)

const (
	identityName    = "node.json"
	identityVersion = 1
	etcdName        = "etcd"
)

// identity is the content of node.json: what a node must know before it can
// ask the metadata store.
type identity struct {
	Version int `json:"version"`
	// Token is drawn when the directory is empty.
	Token   string         `json:"token"`
	Cluster uint64         `json:"cluster,omitempty"`
	Node    catalog.NodeID `json:"node,omitempty"`
	// Founding is set from the choice of a cluster id until its records exist.
	Founding *founding `json:"founding,omitempty"`
	External bool      `json:"external,omitempty"`
	// Member is the etcd member that was created in etcd/MemberDir, if any.
	Member    uint64 `json:"member,omitempty"`
	MemberDir string `json:"memberDir,omitempty"`
	// Peers holds the other nodes' addresses, and Replaceable says that etcd has
	// a quorum without this node, as last seen.
	Peers       []string `json:"peers,omitempty"`
	Replaceable bool     `json:"replaceable,omitempty"`
	Removed     bool     `json:"removed,omitempty"`
	// Checksum is the CRC-32 of the file's text with this field at 0.
	Checksum uint32 `json:"checksum"`
}

type founding struct {
	Nodes        int `json:"nodes"`
	StorageNodes int `json:"storageNodes"`
}

func (id identity) encode() []byte {
	id.Checksum = 0
	text, _ := json.MarshalIndent(id, "", "  ") // Nothing in it can fail to encode.
	id.Checksum = crc32.ChecksumIEEE(text)
	text, _ = json.MarshalIndent(id, "", "  ")
	return append(text, '\n')
}

func readIdentity(dir string) (identity, error) {
	var id identity
	path := filepath.Join(dir, identityName)
	text, err := os.ReadFile(path)
	if err != nil {
		return id, err
	}
	err = json.Unmarshal(text, &id)
	if id.Version > identityVersion {
		return id, fmt.Errorf("%s has version %d, and this build knows only %d: run the newer Millrace that wrote it", path, id.Version, identityVersion)
	}
	if err != nil || !bytes.Equal(text, id.encode()) {
		return id, fmt.Errorf("%s is damaged: restore it, or, in a cluster, empty %s to join as a new node", path, dir)
	}
	return id, nil
}

func openIdentity(dir string) (identity, error) {
	id, err := readIdentity(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	if _, err := os.Stat(filepath.Join(dir, etcdName)); err == nil {
		return id, fmt.Errorf("%s holds data but no %s: restore that file, or, in a cluster, empty the directory to join as a new node", dir, identityName)
	}
	id = identity{Version: identityVersion, Token: rand.Text()}
	return id, writeIdentity(dir, id)
}

func writeIdentity(path string, id identity) error {
	const draft = identityName + ".new"
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := dir.Create(draft, disk.Cached)
	if err != nil {
		return err
	}
	if err := errors.Join(f.WriteAt([][]byte{id.encode()}, 0), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := dir.Rename(draft, identityName); err != nil {
		return err
	}
	return dir.Sync()
}

func syncDir(path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Alone reports whether dir is empty, or belongs to a node that knows no other.
func Alone(dir string) bool {
	id, _ := readIdentity(dir) // New reports a file that cannot be read.
	return len(id.Peers) == 0
}

func (r *Roster) self() identity {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.identity
}

// remember changes the identity, on disk first.
func (r *Roster) remember(change func(*identity)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := r.identity
	change(&id)
	if reflect.DeepEqual(id, r.identity) {
		return nil
	}
	if err := writeIdentity(r.config.Dir, id); err != nil {
		return fmt.Errorf("write %s: %w", filepath.Join(r.config.Dir, identityName), err)
	}
	r.identity = id
	return nil
}
