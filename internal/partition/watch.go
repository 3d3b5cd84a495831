package partition

import "sync"

// Watcher gathers which of the partitions that it watches have changed, so that
// a reader of thousands pays only for those with news.
type Watcher struct {
	wake chan struct{}

	mu      sync.Mutex
	changed map[ID]struct{}
}

// NewWatcher returns a watcher of nothing.
func NewWatcher() *Watcher {
	return &Watcher{wake: make(chan struct{}, 1), changed: map[ID]struct{}{}}
}

// Wake receives after a change. It may also do so when Take has nothing.
func (w *Watcher) Wake() <-chan struct{} { return w.wake }

// Take appends to ids the partitions that changed since the last call.
func (w *Watcher) Take(ids []ID) []ID {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id := range w.changed {
		ids = append(ids, id)
	}
	clear(w.changed)
	return ids
}

func (w *Watcher) tell(id ID) {
	w.mu.Lock()
	w.changed[id] = struct{}{}
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Watchers is a node's record of who watches what. The zero value is ready.
type Watchers struct {
	mu sync.RWMutex
	of map[ID]map[*Watcher]struct{}
}

// Watch has w told of changes to the partition.
func (ws *Watchers) Watch(id ID, w *Watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.of == nil {
		ws.of = map[ID]map[*Watcher]struct{}{}
	}
	if ws.of[id] == nil {
		ws.of[id] = map[*Watcher]struct{}{}
	}
	ws.of[id][w] = struct{}{}
}

// Unwatch undoes Watch.
func (ws *Watchers) Unwatch(id ID, w *Watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.of[id], w)
	if len(ws.of[id]) == 0 {
		delete(ws.of, id)
	}
}

// Tell wakes the watchers of these partitions.
func (ws *Watchers) Tell(ids ...ID) {
	ws.mu.RLock()
	defer ws.mu.RUnlock()
	for _, id := range ids {
		for w := range ws.of[id] {
			w.tell(id)
		}
	}
}

// TellAll wakes the watchers of every partition that matches.
func (ws *Watchers) TellAll(match func(ID) bool) {
	ws.mu.RLock()
	defer ws.mu.RUnlock()
	for id, watchers := range ws.of {
		if !match(id) {
			continue
		}
		for w := range watchers {
			w.tell(id)
		}
	}
}
