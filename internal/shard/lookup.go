package shard

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/partition"
)

var nowhere = partition.Position{Offset: -1, Timestamp: -1, Epoch: -1}

// OffsetAt is partition.Service's.
func (s *Shard) OffsetAt(ctx context.Context, id partition.ID, timestamp int64) (partition.Position, error) {
	if err := s.Confirm(ctx); err != nil {
		return nowhere, err
	}
	for {
		sp, found, err := s.spanAt(id, timestamp)
		if err != nil || !found {
			return nowhere, err
		}
		target := timestamp
		if timestamp == partition.MaxTimestamp {
			target = sp.timestamp
		}
		position, err := s.search(ctx, id, sp.offset, target)
		if !errors.Is(err, partition.ErrOutOfRange) { // else retention took it meanwhile
			return position, err
		}
	}
}

// spanAt finds the first kept batch that reaches timestamp.
func (s *Shard) spanAt(id partition.ID, timestamp int64) (best span, found bool, err error) {
	v, err := s.look(id)
	if err != nil {
		return best, false, err
	}
	defer s.tableUsers.Done()
	wantMax := timestamp == partition.MaxTimestamp
	if wantMax {
		timestamp = v.peakTimestamp
	}
	from, err := s.firstAtPeak(v, timestamp)
	if err != nil {
		return best, false, err
	}
	// If the peak itself has expired, from is the start, and this reads it all.
	best.timestamp = math.MinInt64
	err = s.each(v, from, func(sp span) bool {
		if sp.timestamp >= timestamp || (wantMax && sp.timestamp > best.timestamp) {
			best, found = sp, true
		}
		return sp.timestamp < timestamp
	})
	return best, found, err
}

func (s *Shard) search(ctx context.Context, id partition.ID, offset, timestamp int64) (partition.Position, error) {
	var batches partition.Batches
	defer batches.Release()
	bounds, err := s.Read(ctx, id, offset, 0, &batches)
	if err != nil || len(batches.List) == 0 {
		return nowhere, err
	}
	batch := batches.List[0]
	offset, timestamp, found, err := batch.Search(timestamp, bounds.Start)
	if err != nil || !found {
		return nowhere, err
	}
	return partition.Position{Offset: offset, Timestamp: timestamp, Epoch: batch.LeaderEpoch()}, nil
}

// EpochEnd is partition.Service's.
func (s *Shard) EpochEnd(ctx context.Context, id partition.ID, epoch int32) (partition.Position, error) {
	if err := s.Confirm(ctx); err != nil || epoch < 0 || epoch > s.record.Epoch {
		return nowhere, err
	}
	h, err := s.headOf(id)
	if err != nil {
		return nowhere, err
	}
	if epoch == s.record.Epoch {
		return partition.Position{Epoch: epoch, Offset: h.end}, nil
	}
	return h.epochEnd(epoch), nil
}

// ScanState is partition.State's.
func (s *Shard) ScanState(id partition.ID, prefix []byte, visit func(key, value []byte) error) error {
	s.mu.Lock()
	p, _, err := s.load(id, noProducer)
	if err == nil {
		err = s.useTable()
	}
	if err != nil {
		s.mu.Unlock()
		return err
	}
	defer s.tableUsers.Done()
	// Taken together, these two are the state at one moment.
	stored := s.table.NewSnapshot()
	newer := map[string][]byte{}
	maps.Copy(newer, p.flushing)
	maps.Copy(newer, p.rows)
	s.mu.Unlock()
	defer stored.Close()

	maps.DeleteFunc(newer, func(key string, _ []byte) bool { return !strings.HasPrefix(key, string(prefix)) })
	keys := slices.Sorted(maps.Keys(newer))
	// visitNewer passes on the newer rows before limit, or all that are left.
	visitNewer := func(limit []byte, all bool) {
		for ; err == nil && len(keys) > 0 && (all || keys[0] < string(limit)); keys = keys[1:] {
			if value := newer[keys[0]]; value != nil {
				err = visit([]byte(keys[0]), value)
			}
		}
	}
	lower := append(rowKey(id, rowState), prefix...)
	scanErr := scan(stored, lower, rowKey(id, rowState+1), func(key, value []byte) bool {
		if !bytes.HasPrefix(key, lower) {
			return false
		}
		key = key[partitionKeyBytes+1:]
		visitNewer(key, false)
		if _, replaced := newer[string(key)]; !replaced && err == nil {
			err = visit(key, value)
		}
		return err == nil
	})
	if scanErr != nil {
		return s.unreadable(scanErr)
	}
	visitNewer(nil, true)
	return err
}
