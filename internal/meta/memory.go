package meta

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
)

// memoryHistory is how many transactions a Memory keeps for watches.
const memoryHistory = 4096

// Memory is a Store that lives in the process, for tests and simulation. It
// starts no goroutine and reads no clock.
type Memory struct {
	mu       sync.Mutex
	items    map[string]Item
	revision int64
	history  [][]Item // the changes of each revision, ending with the latest
	changed  chan struct{}
}

// NewMemory returns an empty store, which like etcd's is at revision 1.
func NewMemory() *Memory {
	return &Memory{items: map[string]Item{}, revision: 1, changed: make(chan struct{})}
}

// Get implements Store.
func (m *Memory) Get(ctx context.Context, key string) (Item, error) {
	if err := ctx.Err(); err != nil {
		return Item{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	item := m.items[key]
	item.Key = key
	return item, nil
}

// Revision implements Store.
func (m *Memory) Revision(ctx context.Context) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.revision, ctx.Err()
}

// List implements Store.
func (m *Memory) List(ctx context.Context, prefix string, visit func(Item) error) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	var items []Item
	m.mu.Lock()
	revision := m.revision
	for key, item := range m.items {
		if strings.HasPrefix(key, prefix) {
			items = append(items, item)
		}
	}
	m.mu.Unlock()
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Key, b.Key) })
	for _, item := range items {
		if err := visit(item); err != nil {
			return 0, err
		}
	}
	return revision, nil
}

// Txn implements Store.
func (m *Memory) Txn(ctx context.Context, conditions []Condition, ops ...Op) (int64, error) {
	if err := CheckTxn(conditions, ops); err != nil {
		return 0, err
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range conditions {
		if m.items[c.Key].Revision != c.Revision {
			return 0, ErrConflict
		}
	}
	var changes []Item
	for _, op := range ops {
		item := Item{Key: op.Key, Value: bytes.Clone(op.Value), Revision: m.revision + 1}
		switch _, exists := m.items[op.Key]; {
		case op.Value != nil:
			m.items[op.Key] = item
		case exists:
			delete(m.items, op.Key)
		default:
			continue
		}
		changes = append(changes, item)
	}
	if len(changes) == 0 {
		return m.revision, nil
	}
	m.revision++
	m.history = append(m.history[max(0, len(m.history)+1-memoryHistory):], changes)
	close(m.changed)
	m.changed = make(chan struct{})
	return m.revision, nil
}

// Watch implements Store.
func (m *Memory) Watch(ctx context.Context, after int64, apply func(int64, []Item)) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		behind, history, changed := m.revision-max(after, 1), m.history, m.changed
		m.mu.Unlock()
		if behind > int64(len(history)) {
			return ErrCompacted
		}
		if behind > 0 {
			changes := history[int64(len(history))-behind]
			after = changes[0].Revision
			apply(after, slices.Clone(changes))
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Compact forgets the history, so that a watch which is behind must list again.
func (m *Memory) Compact() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.history = nil
}
