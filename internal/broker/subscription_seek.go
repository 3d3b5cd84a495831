package broker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
)

// SeekTarget is the kind of place that a seek moves to.
type SeekTarget string

const (
	// SeekStart is the first record kept.
	SeekStart SeekTarget = "start"
	// SeekEnd is past the last record.
	SeekEnd SeekTarget = "end"
	// SeekOffset is Seek.Offset, or the nearer end of a partition that lacks it.
	SeekOffset SeekTarget = "offset"
	// SeekTime is the first record at or after Seek.Time, or else the end.
	SeekTime SeekTarget = "time"
)

// Seek says where to move a subscription.
type Seek struct {
	// Topics is empty for every partition in which the subscription has an offset.
	Topics []string `json:"topics,omitempty"`
	// Partitions is empty for all of them.
	Partitions []int32    `json:"partitions,omitempty"`
	To         SeekTarget `json:"to"`
	Offset     int64      `json:"offset,omitempty"`
	Time       time.Time  `json:"time,omitzero"`
	DryRun     bool       `json:"dryRun,omitempty"`
}

// SeekResult is one partition's move. Before is -1 if it had no offset.
type SeekResult struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Before    int64  `json:"before"`
	After     int64  `json:"after"`
}

func (s *Seek) check() error {
	switch {
	case !slices.Contains([]SeekTarget{SeekStart, SeekEnd, SeekOffset, SeekTime}, s.To):
		return fmt.Errorf("%w: seek to start, end, offset or time, not %.40q", ErrInvalidSubscription, s.To)
	case s.To == SeekOffset && s.Offset < 0:
		return fmt.Errorf("%w: offset %d is negative", ErrInvalidSubscription, s.Offset)
	case s.To == SeekTime && s.Time.IsZero():
		return fmt.Errorf("%w: a seek to a time needs the time", ErrInvalidSubscription)
	}
	return nil
}

// SeekSubscription moves a subscription that has no members, and returns the
// moves by topic and partition. Given topics, it makes the subscription if there
// is none. It moves nothing unless it has found every partition's new offset.
func (c *Caller) SeekSubscription(ctx context.Context, name string, seek Seek) ([]SeekResult, error) {
	if err := seek.check(); err != nil {
		return nil, err
	}
	key, err := c.subscriptionKey(ctx, access.Read, name)
	if err != nil {
		return nil, err
	}
	var topics map[partition.ID]string
	if len(seek.Topics) > 0 {
		topics, err = c.namedPartitions(ctx, seek)
	} else {
		topics, err = c.committedPartitions(ctx, key, seek)
	}
	if err != nil {
		return nil, err
	}
	ids := slices.SortedFunc(maps.Keys(topics), func(a, b partition.ID) int {
		return cmp.Or(cmp.Compare(topics[a], topics[b]), cmp.Compare(a.Index, b.Index))
	})
	if err := c.checkPartitions(access.Read, ids); err != nil {
		return nil, err
	}
	after, err := c.broker.seekTargets(ctx, ids, seek)
	if err != nil {
		return nil, subscriptionError(err, name)
	}
	before, err := seekGroupCall.at(ctx, c.broker, key.Partition(), seekGroupRequest{key, after, seek.DryRun})
	if err != nil {
		return nil, subscriptionError(err, name)
	}
	if !seek.DryRun {
		c.auditChange("seek group", access.Group, name, "to=%s partitions=%d", seek.To, len(ids))
	}
	results := make([]SeekResult, len(ids))
	for i, id := range ids {
		results[i] = SeekResult{Topic: topics[id], Partition: id.Index, Before: before[i].Offset, After: after[i].Offset}
	}
	return results, nil
}

// namedPartitions returns the partitions that seek names, with their topics' names.
func (c *Caller) namedPartitions(ctx context.Context, seek Seek) (map[partition.ID]string, error) {
	lookup, chosen := c.Lookup(access.Read), map[partition.ID]string{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(seek.Topics))) {
		topic, err := lookup.Topic(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, index := range seek.indexes(topic) {
			if index < 0 || index >= topic.Partitions {
				return nil, fmt.Errorf("%w: %s has partitions 0 to %d, and no %d", ErrInvalidSubscription, name, topic.Partitions-1, index)
			}
			chosen[topic.Partition(index)] = name
		}
	}
	return chosen, nil
}

func (s *Seek) indexes(topic *catalog.Topic) []int32 {
	if len(s.Partitions) > 0 {
		return s.Partitions
	}
	all := make([]int32, topic.Partitions)
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

// committedPartitions is namedPartitions for a seek that names no topic.
func (c *Caller) committedPartitions(ctx context.Context, key group.Key, seek Seek) (map[partition.ID]string, error) {
	d, err := describeGroupCall.at(ctx, c.broker, key.Partition(), key)
	if err == nil && d.State != group.Empty {
		err = group.ErrNotEmpty
	}
	if err != nil {
		return nil, subscriptionError(err, key.Name)
	}
	wanted := slices.Sorted(slices.Values(seek.Partitions))
	chosen, found := map[partition.ID]string{}, map[int32]bool{}
	for _, t := range c.byTopic(d.Offsets) {
		for _, o := range t.Offsets {
			if _, named := slices.BinarySearch(wanted, o.Partition.Index); named || len(wanted) == 0 {
				chosen[o.Partition], found[o.Partition.Index] = ShortName(t.Topic), true
			}
		}
	}
	for _, index := range wanted {
		if !found[index] {
			return nil, fmt.Errorf("%w: %s has no offset in a partition %d, so name the topic", ErrInvalidSubscription, key.Name, index)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%w: %s has no offsets yet, so name the topics", ErrInvalidSubscription, key.Name)
	}
	return chosen, nil
}

func (b *Broker) seekTargets(ctx context.Context, ids []partition.ID, seek Seek) ([]group.Offset, error) {
	// The end is read before a time is looked up, so that a record which
	// arrives between the two is not skipped.
	bounds, errs := b.config.Router.BoundsAnywhere(ctx, ids)
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	targets := make([]group.Offset, len(ids))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxPeerCalls)
	for i, id := range ids {
		targets[i] = group.Offset{Partition: id, Offset: bounds[i].End, LeaderEpoch: group.NoOffset}
		switch seek.To {
		case SeekEnd:
		case SeekStart:
			targets[i].Offset = bounds[i].Start
		case SeekOffset:
			targets[i].Offset = min(max(seek.Offset, bounds[i].Start), bounds[i].End)
		case SeekTime:
			calls.Go(func() error {
				// Negative times have special meanings.
				at, err := b.config.Router.OffsetAtAnywhere(ctx, id, max(0, seek.Time.UnixMilli()))
				if err == nil && at.Offset >= 0 {
					targets[i].Offset = at.Offset
				}
				return err
			})
		}
	}
	return targets, calls.Wait()
}
