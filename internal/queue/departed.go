package queue

import "sync"

// departedKept is the least number of links that departed remembers.
const departedKept = 4096

// departed is the links that have lately detached. A poll that one gave up on may
// still be on its way, and must not attach its consumer again.
type departed struct {
	mu            sync.Mutex
	recent, older map[uint64]bool
}

// add ignores 0, which is no link.
func (d *departed) add(link uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.recent == nil || len(d.recent) == departedKept {
		d.recent, d.older = map[uint64]bool{}, d.recent
	}
	d.recent[link] = link != 0
}

func (d *departed) has(link uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.recent[link] || d.older[link]
}
