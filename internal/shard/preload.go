package shard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/partition"
)

// preloadParts is how many partitions must have been in use for preload to pay.
const preloadParts = 4096

// A use is a partition and a producer that the log's tail names.
type use struct {
	point    uint32
	id       partition.ID
	producer int64
}

// compare is the order of their rows in the table.
func (a use) compare(b use) int {
	if a.point != b.point {
		return cmp.Compare(a.point, b.point)
	}
	return cmp.Or(cmp.Compare(a.id.Topic, b.id.Topic), cmp.Compare(a.id.Index, b.id.Index), cmp.Compare(a.producer, b.producer))
}

// preload loads all that replay will need, in one pass over the table. Replay
// would look each up by itself, which for many costs more than reading the tail
// twice. It runs before replay, while nothing else uses the shard.
func (s *Shard) preload(ctx context.Context) (err error) {
	wanted := map[use]bool{}
	_, err = s.log.Replay(ctx, func(raw frame.Entry, _ frame.Address) error {
		// Replay reports an entry that cannot be read.
		if e, err := decodeEntry(raw); err == nil && e.kind == kindBatch && s.record.Range.Contains(e.id.Point()) {
			wanted[use{e.id.Point(), e.id, e.producerID()}] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	rows, err := s.table.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	get := func(key []byte, found func([]byte)) error {
		if rows.SeekGE(key) && bytes.Equal(rows.Key(), key) {
			found(rows.Value())
		}
		if err := rows.Error(); err != nil {
			return s.unreadable(err)
		}
		return nil
	}
	for _, u := range slices.SortedFunc(maps.Keys(wanted), use.compare) {
		stored, producer, err := s.readPart(get, u.id, s.parts[u.id] == nil, u.producer)
		if errors.Is(err, partition.ErrDeleted) {
			continue
		} else if err != nil {
			return err
		}
		if stored != nil {
			s.parts[u.id] = stored
		}
		if u.producer >= 0 {
			s.parts[u.id].remember(u.producer, producer)
		}
	}
	return nil
}
