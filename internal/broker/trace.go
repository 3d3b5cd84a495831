package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/tenure"
	"github.com/millrace-io/millrace/internal/tracing"
)

// traceCutBytes is the most of a message that a Trace has.
const traceCutBytes = 16 << 10

// Presence is what an offset holds.
type Presence string

// A message is Uncommitted or Aborted with its transaction. A Marker ends one, and is no message.
const (
	Stored      Presence = "stored"
	Uncommitted Presence = "uncommitted"
	Aborted     Presence = "aborted"
	Deleted     Presence = "deleted"
	Marker      Presence = "marker"
)

// Trace is one message's life, as it stands now. No history is kept for it.
type Trace struct {
	Topic     string
	Partition int32
	Offset    int64
	// Node owns the partition.
	Node catalog.NodeID
	traced
	// Fates has the subscriptions and Kafka groups that the caller may describe, by name.
	Fates []Fate
	// Incomplete says why Kafka groups are missing.
	Incomplete string
}

// traced is what a partition's owner knows.
type traced struct {
	Presence Presence `json:"presence"`
	// Message is nil if it is Deleted, or a Marker.
	Message *Peeked `json:"message,omitempty"`
	// TraceID is that of its traceparent.
	TraceID string           `json:"traceId,omitempty"`
	Bounds  partition.Bounds `json:"bounds"`
}

var traceCall = ownerCall[place, traced]{"broker.trace", (*Broker).traceHere}

// Trace follows one message, from any node, and changes nothing. It fails with
// ErrNotFound if the partition has yet to reach the offset.
func (c *Caller) Trace(ctx context.Context, name string, index int32, offset int64) (Trace, error) {
	topic, err := c.traceable(ctx, name)
	if err != nil {
		return Trace{}, err
	}
	if index < 0 || index >= topic.Partitions {
		return Trace{}, fmt.Errorf("%w: %s has partitions 0 to %d, and no %d", ErrUnknownPartition, name, topic.Partitions-1, index)
	}
	groups, missing := atEveryHome(ctx, c.broker, c.namespace, listGroupsCall)
	return c.trace(ctx, topic, place{topic.Partition(index), offset}, groups, missing)
}

func (c *Caller) traceable(ctx context.Context, name string) (*catalog.Topic, error) {
	if err := c.check(access.Read, access.Topic, name); err != nil {
		return nil, err
	}
	_ = c.broker.sync(ctx) // what this node last heard is the next best thing
	topic, err := c.Topic(ctx, name)
	if err == nil && topic.Internal() {
		return nil, fmt.Errorf("%w: %s holds no messages", ErrInvalidName, name)
	}
	return topic, err
}

// trace is given the namespace's groups, or else why they are missing.
func (c *Caller) trace(ctx context.Context, topic *catalog.Topic, at place, groups []group.Description, missing error) (Trace, error) {
	found, err := traceCall.at(ctx, c.broker, at.Partition, at)
	switch {
	case err != nil:
		return Trace{}, fmt.Errorf("%w: partition %d: %w", ErrPartitionUnavailable, at.Partition.Index, err)
	case at.Offset < 0 || at.Offset >= found.Bounds.End:
		return Trace{}, fmt.Errorf("%w offset %d in partition %d of %s: the next message will get %d",
			ErrNotFound, at.Offset, at.Partition.Index, topic.ShortName(), found.Bounds.End)
	}
	leader, _ := c.broker.Leader(at.Partition)
	t := Trace{Topic: topic.ShortName(), Partition: at.Partition.Index, Offset: at.Offset, Node: leader.Node, traced: found}
	if t.Presence == Marker || t.Presence == Aborted {
		return t, nil
	}
	if t.Fates = slices.Concat(c.subscriptionFates(ctx, topic, t), c.groupFates(groups, t)); missing != nil {
		t.Incomplete = "Kafka groups are left out: " + missing.Error()
	}
	slices.SortStableFunc(t.Fates, func(a, b Fate) int { return cmp.Compare(a.Name, b.Name) })
	return t, nil
}

func (b *Broker) traceHere(ctx context.Context, at place) (traced, error) {
	batches := partition.Batches{Outcomes: true}
	defer batches.Release()
	bounds, err := b.config.Router.Read(ctx, at.Partition, at.Offset, 1, &batches)
	t := traced{Presence: Deleted, Bounds: bounds}
	switch {
	case errors.Is(err, partition.ErrOutOfRange):
		return t, nil
	case errors.Is(err, partition.ErrNotOwner):
		return t, errors.Join(err, tenure.ErrNotCoordinator) // which is followed
	case err != nil || len(batches.List) == 0 || batches.List[0].BaseOffset() > at.Offset:
		return t, err
	}
	batch, presence := batches.List[0], Stored
	switch {
	case batch.Control():
		t.Presence = Marker
		return t, nil
	case hidden(batch, batches.Aborted):
		presence = Aborted
	case batch.Transactional() && slices.ContainsFunc(batches.Open, func(open partition.Pending) bool {
		return open.Producer == batch.ProducerID() && open.First <= at.Offset
	}):
		presence = Uncommitted
	}
	cutter := scanner{scanRequest: scanRequest{ID: at.Partition, CutBytes: traceCutBytes}}
	err = batch.EachFrom(at.Offset, func(r record.Record) bool {
		if r.Offset == at.Offset {
			t.Presence, t.Message = presence, new(cutter.peeked(r))
			traits := message.TraitsOf(r) // which one that is cut would lack
			t.Message.DeliverAt, t.Message.ExpiresAt = traits.DeliverAt, traits.ExpiresAt
			if parent := tracing.ParentOf(r); parent.IsValid() {
				t.TraceID = parent.TraceID().String()
			}
		}
		return false
	})
	return t, err
}
