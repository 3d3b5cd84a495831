package group

import (
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

const sweepInterval = 5 * time.Minute

// sweep deletes the offsets of deleted topics, and the groups that two sweeps
// in a row find with neither members nor offsets. It only reclaims space: a
// topic's id is never reused, so an offset that waits here harms nobody.
func (c *Coordinator) sweep() {
	c.every(sweepInterval, func(index int32) {
		t := c.slots[index].latest.Load()
		if t == nil {
			return
		}
		missing := t.missingTopics()
		// A topic may be missing only because this node has not heard of it
		// yet. It was made before its offset was, so Sync would bring it.
		if len(missing) > 0 && c.catalog.Sync(c.ctx) != nil {
			return
		}
		for topic := range missing {
			missing[topic] = c.catalog.TopicByID(topic) == nil
		}
		t.sweep(missing)
	})
}

func (t *tenure) missingTopics() map[partition.TopicID]bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	missing := map[partition.TopicID]bool{}
	for _, e := range t.groups {
		for id := range e.offsets {
			if t.catalog.TopicByID(id.Topic) == nil {
				missing[id.Topic] = true
			}
		}
	}
	return missing
}

func (t *tenure) sweep(deleted map[partition.TopicID]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.groups {
		if t.ended() || t.admitWrite() != nil {
			return
		}
		var drop []partition.ID
		for id := range e.offsets {
			if deleted[id.Topic] {
				drop = append(drop, id)
			}
		}
		t.changeOffsets(e, nil, drop)

		vacant := e.membership.state == Empty && e.writes+len(e.offsets)+len(e.membership.pending) == 0
		if vacant && e.vacant {
			t.delete(e)
			continue
		}
		e.vacant = vacant
	}
}
