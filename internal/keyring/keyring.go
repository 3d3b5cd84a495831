// Package keyring holds the keys that encrypt data at rest.
//
// Each tenant has a data key, and the cluster has one for everything that is not
// a tenant's messages. The catalog stores them wrapped by a master key, which
// brokers read from a file and never store or send. Encryption is on, for good,
// once the cluster's key exists.
//
// A ciphertext is AES-256-GCM under a subkey, HKDF-SHA-256 of the data key and salt:
//
//	encrypted bytes | tag (16) | nonce (12) | salt (12) | key id (4, little-endian)
//
// Everything here is safe for concurrent use.
package keyring

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/partition"
)

var (
	// ErrMasterKey means that a node lacks the master key that it needs.
	ErrMasterKey = errors.New("the master key is missing")
	// ErrDestroyed means that data was encrypted with a key that no longer exists.
	ErrDestroyed = errors.New("its encryption key no longer exists")
)

// Keyring is a node's view of the keys. A nil one never encrypts.
type Keyring struct {
	catalog *catalog.Catalog
	source  func() ([]Master, error)

	mu sync.RWMutex
	// masters keeps those that have left the file, since a rotation needs both.
	masters   map[string]Master
	unwrapped map[catalog.KeyID]*Key
}

// New returns a keyring that calls source whenever it needs a master key that it
// has not seen. A nil source has none.
func New(cat *catalog.Catalog, source func() ([]Master, error)) *Keyring {
	if source == nil {
		source = func() ([]Master, error) { return nil, nil }
	}
	return &Keyring{catalog: cat, source: source, masters: map[string]Master{}, unwrapped: map[catalog.KeyID]*Key{}}
}

// On reports whether new data must be encrypted.
func (r *Keyring) On() bool { return r != nil && r.catalog.Encrypted() }

// reload returns the master keys that the node is given now.
func (r *Keyring) reload() ([]Master, error) {
	masters, err := r.source()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range masters {
		r.masters[m.ID] = m
	}
	return masters, err
}

func (r *Keyring) master(id string) (Master, error) {
	r.mu.RLock()
	m, ok := r.masters[id]
	r.mu.RUnlock()
	if ok {
		return m, nil
	}
	masters, err := r.reload()
	if i := slices.Index(idsOf(masters), id); i >= 0 {
		return masters[i], nil
	}
	switch {
	case err != nil:
		return m, fmt.Errorf("%w: %w", ErrMasterKey, err)
	case len(masters) == 0:
		return m, fmt.Errorf("%w: the cluster's data is encrypted, so give --master-key-file with the key whose id is %s", ErrMasterKey, id)
	}
	return m, fmt.Errorf("%w: the cluster's data needs the key whose id is %s, and --master-key-file has only %s", ErrMasterKey, id, strings.Join(idsOf(masters), ", "))
}

func (r *Keyring) unwrap(record catalog.Key) (*Key, error) {
	r.mu.RLock()
	key := r.unwrapped[record.ID]
	r.mu.RUnlock()
	if key != nil {
		return key, nil
	}
	m, err := r.master(record.Master)
	if err != nil {
		return nil, err
	}
	secret, err := m.unwrap(record)
	if err != nil {
		return nil, err
	}
	key = newKey(record.ID, secret)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unwrapped[record.ID] = key
	return key, nil
}

// ByID returns the key that IDOf names.
func (r *Keyring) ByID(id catalog.KeyID) (*Key, error) {
	if r == nil {
		return nil, ErrMasterKey
	}
	record, ok := r.catalog.KeyByID(id)
	if !ok {
		return nil, fmt.Errorf("%w (key %d)", ErrDestroyed, id)
	}
	return r.unwrap(record)
}

// Decrypt appends a ciphertext's plaintext to dst, which is ciphertext[:0] or does
// not overlap it.
func (r *Keyring) Decrypt(dst, ciphertext, place []byte) ([]byte, error) {
	key, err := r.ByID(IDOf(ciphertext))
	if err != nil {
		return nil, err
	}
	return key.decrypt(dst, ciphertext, place)
}

// Cluster returns the cluster's key, or nil while encryption is off.
func (r *Keyring) Cluster() (*Key, error) {
	if !r.On() {
		return nil, nil
	}
	return r.unwrap(r.catalog.ClusterKey.Get(catalog.Only).Value)
}

// ForTopic returns the key of a topic's tenant, or nil while encryption is off.
// A tenant's first message makes its key, and waits for the metadata store.
func (r *Keyring) ForTopic(ctx context.Context, id partition.TopicID) (*Key, error) {
	for r.On() {
		topic := r.catalog.TopicByID(id)
		if topic == nil {
			return nil, partition.ErrDeleted
		}
		tenant, _, _ := strings.Cut(topic.Name, "/")
		if record := r.catalog.Keys.Get(tenant); record.Exists() {
			return r.unwrap(record.Value)
		}
		if err := r.makeKey(ctx, tenant, id); err != nil && !errors.Is(err, meta.ErrConflict) {
			return nil, fmt.Errorf("make the key of tenant %s: %w", tenant, err)
		}
	}
	return nil, nil
}

// makeKey rewrites the cluster's key too, which puts it in order with rotation
// and with others that draw an id.
func (r *Keyring) makeKey(ctx context.Context, tenant string, topic partition.TopicID) error {
	cat := r.catalog
	cluster, owner := cat.ClusterKey.Get(catalog.Only), cat.Tenants.Get(tenant)
	if cat.TopicByID(topic) == nil {
		return meta.ErrConflict // the tenant may have gone too, and must get no new key
	}
	m, err := r.master(cluster.Value.Master)
	if err != nil {
		return err
	}
	_, err = cat.Commit(ctx,
		[]meta.Condition{cat.ClusterKey.Is(catalog.Only, cluster.Revision), cat.Keys.Is(tenant, 0), cat.Tenants.Is(tenant, owner.Revision)},
		cat.ClusterKey.Put(cluster.Value), cat.Keys.Put(r.draw(m, tenant)))
	return err
}

func (r *Keyring) draw(m Master, tenant string) catalog.Key {
	for {
		var random [idBytes + keyBytes]byte
		rand.Read(random[:])
		id := catalog.KeyID(binary.LittleEndian.Uint32(random[:]))
		if _, taken := r.catalog.KeyByID(id); id != 0 && !taken {
			return m.wrap(catalog.Key{Tenant: tenant, ID: id}, random[idBytes:])
		}
	}
}

func (r *Keyring) records() []catalog.Versioned[catalog.Key] {
	return append(r.catalog.ClusterKey.All(), r.catalog.Keys.All()...)
}
