package group

import (
	"iter"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

const (
	// sweepInterval is shortened, as far as minSweepInterval, for a short retention.
	sweepInterval    = 5 * time.Minute
	minSweepInterval = 100 * time.Millisecond
	// settleTime is how long a tenure waits before it deletes by time, or the
	// retention if that is less. This node's clock may not be its predecessor's.
	settleTime = time.Hour
)

// sweep deletes the offsets that have expired or whose topic is gone, the
// groups that two sweeps in a row find with neither members nor offsets, and
// old producers. Each is a write, so that a later owner need not agree.
func (h *home) sweep() {
	deleted := h.deletedTopics()
	timely := h.clock.Trusted() && time.Since(h.began) >= min(settleTime, h.retention)
	nowMillis := h.clock.NowMillis()

	h.Lock()
	defer h.Unlock()
	incoming := h.incoming()
	for _, e := range h.groups {
		if h.Ended() || h.Admit() != nil {
			return
		}
		var drop []partition.ID
		if timely {
			drop = h.lapsed(e, nowMillis, incoming)
		}
		if len(drop) > 0 {
			h.metrics.lapsed.Add(float64(len(drop)))
			h.logger.Info("group offsets expired", "group", e.key, "partitions", len(drop))
		}
		for id := range e.partitions() {
			if deleted[id.Topic] {
				drop = append(drop, id)
			}
		}
		h.dropOffsets(e, drop)

		// A share group stays, as the handle by which its subscriptions are deleted.
		if idle := e.idle() && !e.isShare(); idle && e.vacant {
			h.deleteMembership(e)
		} else {
			e.vacant = idle
		}
	}
	if timely && !h.Ended() {
		h.forgetProducers(nowMillis)
	}
}

// lapsed returns the offsets that have expired. One that a member may be reading
// from never does. Otherwise its age counts from its commit or, if that is later,
// from when the group's last member left.
func (h *home) lapsed(e *entry, nowMillis int64, incoming map[place]bool) (ids []partition.ID) {
	var emptiedMillis int64
	if e.membership.size() == 0 {
		emptiedMillis = e.savedMillis
	}
	subscribed, known := e.membership.subscribed()
	if !known {
		return nil
	}
	for id, c := range e.offsets {
		retention := h.retention
		if c.Retention > 0 {
			retention = c.Retention
		}
		if nowMillis-max(c.millis, emptiedMillis) < retention.Milliseconds() || len(e.pending[id]) > 0 || incoming[place{e, id}] {
			continue
		}
		if topic := h.catalog.TopicByID(id.Topic); topic != nil && !subscribed(topic.ShortName()) {
			ids = append(ids, id)
		}
	}
	return ids
}

// deletedTopics returns those that offsets refer to. Dropping such offsets only
// reclaims space, since a topic's id is never reused.
func (h *home) deletedTopics() map[partition.TopicID]bool {
	missing := map[partition.TopicID]bool{}
	h.Lock()
	for _, e := range h.groups {
		for id := range e.partitions() {
			if h.catalog.TopicByID(id.Topic) == nil {
				missing[id.Topic] = true
			}
		}
	}
	h.Unlock()
	// A topic may be missing only because this node has not heard of it yet. It
	// was made before its offset was, so Sync would bring it.
	if len(missing) > 0 && h.catalog.Sync(h.Context()) != nil {
		return nil
	}
	for topic := range missing {
		missing[topic] = h.catalog.TopicByID(topic) == nil
	}
	return missing
}

// partitions yields those in which the group has an offset, or one pending.
func (e *entry) partitions() iter.Seq[partition.ID] {
	return func(yield func(partition.ID) bool) {
		for id := range e.offsets {
			if !yield(id) {
				return
			}
		}
		for id := range e.pending {
			if _, both := e.offsets[id]; !both && !yield(id) {
				return
			}
		}
	}
}
