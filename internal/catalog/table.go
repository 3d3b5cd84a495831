package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/meta"
)

// recordVersion leads every stored value, ahead of its JSON.
const recordVersion = '1'

// Versioned is a record and the revision at which it last changed: 0 if it does
// not exist. Its slices and maps are shared, so clone them before changing them.
type Versioned[V any] struct {
	Value    V
	Revision int64
}

// Exists reports whether there is such a record.
func (v Versioned[V]) Exists() bool { return v.Revision != 0 }

// Table is the cached records of one kind, and the way to write them.
type Table[K comparable, V any] struct {
	catalog *Catalog
	prefix  string
	keyOf   func(V) K
	// changed keeps derived indexes in step, with the catalog locked.
	changed func(before, after Versioned[V])

	rows    map[string]Versioned[V] // by key, less the prefix
	version uint64
}

// table is what the catalog needs of a Table of any kind.
type table interface {
	// prepare decodes a change and returns what makes it, or nil if it is no news.
	prepare(name string, item meta.Item) (func(), error)
	names() []string
}

func newTable[K comparable, V any](c *Catalog, kind string, keyOf func(V) K) *Table[K, V] {
	t := &Table[K, V]{catalog: c, prefix: kind + "/", keyOf: keyOf, rows: map[string]Versioned[V]{}}
	c.tables[kind] = t
	return t
}

func (t *Table[K, V]) name(key K) string {
	if s, ok := any(key).(string); ok {
		return s
	}
	return fmt.Sprint(key)
}

// Get returns the cached record.
func (t *Table[K, V]) Get(key K) Versioned[V] {
	name := t.name(key)
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return t.rows[name]
}

// All returns the cached records as they were at one revision. Numeric keys are
// in ascending order.
func (t *Table[K, V]) All() []Versioned[V] {
	t.catalog.mu.RLock()
	names, rows := make([]string, 0, len(t.rows)), make([]Versioned[V], 0, len(t.rows))
	for name, row := range t.rows {
		names, rows = append(names, name), append(rows, row)
	}
	t.catalog.mu.RUnlock()
	order := make([]int, len(names))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		if longer := len(names[a]) - len(names[b]); longer != 0 {
			return longer
		}
		return strings.Compare(names[a], names[b])
	})
	all := make([]Versioned[V], len(rows))
	for i, at := range order {
		all[i] = rows[at]
	}
	return all
}

// Len returns the number of cached records.
func (t *Table[K, V]) Len() int {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return len(t.rows)
}

// Version grows whenever the cached records change, so that work which depends
// only on some tables need not be redone for changes to the rest.
func (t *Table[K, V]) Version() uint64 {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return t.version
}

// Load returns the latest record, bypassing the cache.
func (t *Table[K, V]) Load(ctx context.Context, key K) (Versioned[V], error) {
	item, err := t.catalog.store.Get(ctx, t.prefix+t.name(key))
	if err != nil {
		return Versioned[V]{}, err
	}
	return decode[V](item)
}

// Is returns the condition that the record last changed at revision, or, for
// 0, that it does not exist.
func (t *Table[K, V]) Is(key K, revision int64) meta.Condition {
	return meta.Condition{Key: t.prefix + t.name(key), Revision: revision}
}

// Put returns the operation that writes value.
func (t *Table[K, V]) Put(value V) meta.Op {
	return meta.Op{Key: t.prefix + t.name(t.keyOf(value)), Value: encode(value)}
}

// Delete returns the operation that removes the record.
func (t *Table[K, V]) Delete(key K) meta.Op { return meta.Op{Key: t.prefix + t.name(key)} }

func (t *Table[K, V]) names() []string { return slices.Collect(maps.Keys(t.rows)) }

func (t *Table[K, V]) prepare(name string, item meta.Item) (func(), error) {
	before := t.rows[name]
	if item.Value != nil && before.Revision == item.Revision {
		return nil, nil
	}
	after, err := decode[V](item)
	if err != nil {
		return nil, err
	}
	return func() {
		if t.version++; after.Exists() {
			t.rows[name] = after
		} else {
			delete(t.rows, name)
		}
		if t.changed != nil && (before.Exists() || after.Exists()) {
			t.changed(before, after)
		}
	}, nil
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("catalog: encode %T: %v", value, err))
	}
	return append([]byte{recordVersion}, encoded...)
}

func decode[V any](item meta.Item) (Versioned[V], error) {
	var v Versioned[V]
	if len(item.Value) == 0 {
		return v, nil
	}
	if item.Value[0] != recordVersion {
		return v, fmt.Errorf("metadata record %s has version %q: %w", item.Key, item.Value[0], ErrUnknownRecord)
	}
	if err := json.Unmarshal(item.Value[1:], &v.Value); err != nil {
		return v, fmt.Errorf("metadata record %s: %w: %w", item.Key, err, ErrUnknownRecord)
	}
	v.Revision = item.Revision
	return v, nil
}
