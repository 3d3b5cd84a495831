package shard

import (
	"maps"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// countPartitions bounds one step of counting, whatever the shard holds.
const countPartitions = 5000

// tally is the bytes that the shard keeps for each metered namespace. It reads
// the heads once in a tenure, a step at a time, and from then on hears only of
// those that are flushed or removed. Nothing of it is saved, so no split or merge
// can leave it wrong. With no tenant metered it is empty and does nothing.
//
// It belongs to upkeep, but for published.
type tally struct {
	metered *catalog.Metered
	// from is the key at which reading goes on, while counting is set.
	from     []byte
	counting bool

	partitions map[partition.ID]tallied
	namespaces map[string]int64
	changed    bool
	published  atomic.Pointer[map[string]int64]
}

// tallied keeps the namespace, which the catalog forgets when a topic is deleted.
type tallied struct {
	namespace string
	bytes     int64
}

// Stored returns the bytes of batches kept for each metered namespace, or false
// if they are not counted yet. The map is shared.
func (s *Shard) Stored() (map[string]int64, bool) {
	if stored := s.upkeep.tally.published.Load(); stored != nil {
		return *stored, true
	}
	return nil, false
}

// noteStored records the size of a partition as the table has it.
func (s *Shard) noteStored(id partition.ID, bytes int64) {
	t := &s.upkeep.tally
	if t.metered == nil {
		return
	}
	was, known := t.partitions[id]
	if was.bytes == bytes {
		return
	}
	if !known {
		topic := s.config.Catalog.TopicByID(id.Topic)
		if topic == nil || topic.Internal() || !s.record.Range.Contains(id.Point()) {
			return
		}
		if tenant, _, _ := strings.Cut(topic.Name, "/"); !t.metered.Has(tenant) {
			return
		}
		was.namespace = topic.Name[:strings.LastIndexByte(topic.Name, '/')]
	}
	if t.namespaces[was.namespace] += bytes - was.bytes; t.namespaces[was.namespace] == 0 {
		delete(t.namespaces, was.namespace)
	}
	if t.partitions[id], t.changed = (tallied{was.namespace, bytes}), true; bytes == 0 {
		delete(t.partitions, id)
	}
}

// tallyStep counts afresh if other tenants are metered now, and publishes the totals.
func (s *Shard) tallyStep() error {
	t := &s.upkeep.tally
	if metered := s.config.Catalog.Metered(); metered != t.metered {
		t.metered, t.from, t.counting, t.changed = metered, nil, metered != nil, metered != nil
		t.partitions, t.namespaces = map[partition.ID]tallied{}, map[string]int64{}
		t.published.Store(nil)
	}
	if t.counting {
		if err := s.countHeads(); err != nil {
			return err
		}
	}
	if t.changed && !t.counting {
		t.changed = false
		t.published.Store(new(maps.Clone(t.namespaces)))
	}
	return nil
}

func (s *Shard) countHeads() error {
	t := &s.upkeep.tally
	rows, err := s.table.NewIter(&pebble.IterOptions{LowerBound: t.from})
	if err != nil {
		return err
	}
	more := rows.First()
	for n := 0; more && n < countPartitions; n++ {
		id := partitionOf(rows.Key())
		if rows.Key()[partitionKeyBytes] == rowHead {
			s.noteStored(id, decodeHead(rows.Value()).bytes)
		}
		t.from = rowKey(id, rowsEnd)
		more = rows.SeekGE(t.from)
	}
	if err := rows.Close(); err != nil {
		return err
	}
	t.counting = more
	return nil
}
