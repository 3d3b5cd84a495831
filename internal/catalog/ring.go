package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/partition"
)

// ShardSequence names the sequence that shard ids come from.
const ShardSequence = "shard"

// Ring returns the class's shards in ring order. The slice is shared.
func (c *Catalog) Ring(class Class) []Shard {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.rings[class]
}

// Locate returns the shard that holds a partition, or false if its topic does
// not exist.
func (c *Catalog) Locate(id partition.ID) (Shard, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	topic := c.topicByID(id.Topic)
	if topic == nil {
		return Shard{}, false
	}
	return locate(c.rings[topic.Class], id.Point())
}

// LocateIn is Locate for a topic in hand, even one that has since been deleted.
func (c *Catalog) LocateIn(topic *Topic, index int32) (Shard, bool) {
	return locate(c.Ring(topic.Class), topic.Partition(index).Point())
}

func locate(ring []Shard, point uint32) (Shard, bool) {
	i := sort.Search(len(ring), func(i int) bool { return ring[i].Range.Last >= point })
	if i == len(ring) {
		return Shard{}, false
	}
	return ring[i], true
}

// EnsureRing divides the class's ring evenly among owners, unless it has shards
// already.
func (c *Catalog) EnsureRing(ctx context.Context, class Class, owners []NodeID) error {
	if c.classes.Get(class.String()).Exists() {
		return nil
	}
	if len(owners) == 0 {
		return errors.New("no node with the broker role is running")
	}
	// Balancing reaches the brokers that one transaction cannot.
	owners = owners[:min(len(owners), meta.MaxOps/2-1)]
	n := uint64(len(owners))
	first, err := c.Reserve(ctx, ShardSequence, n)
	if err != nil {
		return err
	}
	ops := []meta.Op{c.classes.Put(class)}
	for i := range n {
		id := ShardID(first + i)
		part := Range{First: uint32(i << 32 / n), Last: uint32((i+1)<<32/n - 1)}
		ops = append(ops, c.Shards.Put(Shard{ID: id, Class: class, Range: part, Owner: owners[i]}), c.Logs.Put(Log{Shard: id}))
	}
	_, err = c.Commit(ctx, []meta.Condition{c.classes.Is(class.String(), 0)}, ops...)
	if err != nil && !errors.Is(err, meta.ErrConflict) {
		return fmt.Errorf("create the shards of class %s: %w", class, err)
	}
	return nil
}

// indexShard replaces the ring instead of changing it, since Ring shares it.
func (c *Catalog) indexShard(before, after Versioned[Shard]) {
	class := after.Value.Class
	if !after.Exists() {
		class = before.Value.Class
	}
	ring := slices.DeleteFunc(slices.Clone(c.rings[class]), func(s Shard) bool { return s.ID == before.Value.ID })
	if after.Exists() {
		ring = append(ring, after.Value)
	}
	slices.SortFunc(ring, func(a, b Shard) int { return cmp.Compare(a.Range.First, b.Range.First) })
	c.rings[class] = ring
}
