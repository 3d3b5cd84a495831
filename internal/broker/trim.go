package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// ErrPartitionUnavailable means that a partition's leader did not answer.
var ErrPartitionUnavailable = errors.New("a partition is unavailable")

// TrimPlace is where a partition is to start: at an offset, at the first record
// stamped at or after a time, or with neither at its end.
type TrimPlace struct {
	Offset *int64
	Time   *time.Time
}

// Trimmed is a partition's start on either side of a trim.
type Trimmed struct {
	Index         int32
	Before, After int64
	// Err says why the trim is not known to have happened.
	Err error
}

// TrimTopic deletes the records before a place in each of some partitions, from
// any node. It deletes nothing unless it has found every place.
func (c *Caller) TrimTopic(ctx context.Context, topic *catalog.Topic, places map[int32]TrimPlace, dryRun bool) ([]Trimmed, error) {
	if err := c.checkTopic(access.Delete, topic.ID); err != nil {
		return nil, err
	}
	if err := checkTrim(topic); err != nil {
		return nil, err
	}
	var ids []partition.ID
	for _, index := range slices.Sorted(maps.Keys(places)) {
		if index < 0 || index >= topic.Partitions {
			return nil, fmt.Errorf("%w: %s has partitions 0 to %d, and no %d", ErrUnknownPartition, ShortName(topic), topic.Partitions-1, index)
		}
		ids = append(ids, topic.Partition(index))
	}
	// The ends are read before a time is looked up, so that a record which
	// arrives between the two is not deleted.
	bounds, errs := c.broker.config.Router.BoundsAnywhere(ctx, ids)
	if err := cmp.Or(errs...); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrPartitionUnavailable, err)
	}
	results := make([]Trimmed, len(ids))
	var calls errgroup.Group
	calls.SetLimit(maxPeerCalls)
	for i, id := range ids {
		calls.Go(func() error {
			offset, err := c.broker.findTrimPlace(ctx, id, places[id.Index], bounds[i])
			results[i] = Trimmed{Index: id.Index, Before: bounds[i].Start, After: max(offset, bounds[i].Start)}
			return err
		})
	}
	if err := calls.Wait(); err != nil || dryRun {
		return results, err
	}
	for i, id := range ids {
		if r := &results[i]; r.After > r.Before {
			calls.Go(func() error {
				trimmed, err := c.TrimAnywhere(ctx, topic, id, r.After)
				r.After, r.Err = trimmed.Start, err
				return nil
			})
		}
	}
	return results, calls.Wait()
}

// checkTrim refuses a topic whose oldest records may not be deleted.
func checkTrim(topic *catalog.Topic) error {
	if err := checkWritable(topic); err != nil || topic.Deletes() {
		return err
	}
	return ErrCompacted
}

func (b *Broker) findTrimPlace(ctx context.Context, id partition.ID, place TrimPlace, bounds partition.Bounds) (int64, error) {
	switch {
	case place.Offset != nil && (*place.Offset < 0 || *place.Offset > bounds.End):
		return 0, fmt.Errorf("%w: partition %d ends at %d, and has no offset %d", partition.ErrOutOfRange, id.Index, bounds.End, *place.Offset)
	case place.Offset != nil:
		return *place.Offset, nil
	case place.Time != nil:
		// Negative times have special meanings.
		at, err := b.config.Router.OffsetAtAnywhere(ctx, id, max(0, place.Time.UnixMilli()))
		if err != nil {
			return 0, fmt.Errorf("%w: %w", ErrPartitionUnavailable, err)
		}
		if at.Offset >= 0 {
			return at.Offset, nil
		}
	}
	return bounds.End, nil
}
