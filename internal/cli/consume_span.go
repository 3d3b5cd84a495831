package cli

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
)

// span is the offsets of one partition that are still to be printed.
type span struct {
	next, stop int64
	// end is where the partition ended when the span was planned.
	end int64
}

func (s *span) done() bool { return s.next >= s.stop }

// take reports whether offset is in the span, and moves past it. Offsets may have
// holes, so one beyond the stop also ends the span.
func (s *span) take(offset int64) bool {
	within := s.next <= offset && offset < s.stop
	s.next = max(s.next, offset+1)
	return within
}

// span returns a partition's span. One added since the plan is read from its
// start, unless the stops are already set.
func (c *consumer) span(partition int32) *span {
	if c.spans[partition] == nil {
		c.spans[partition] = &span{stop: math.MaxInt64}
		if c.bounded {
			c.spans[partition].stop = 0
		}
	}
	return c.spans[partition]
}

func (c *consumer) finished() bool {
	for _, span := range c.spans {
		if !span.done() && c.limit > 0 {
			return false
		}
	}
	return true
}

// plan turns --from, --until and the subscription's place into spans.
func (c *consumer) plan(ctx context.Context, fromGiven bool) error {
	c.spans, c.bounded = map[int32]*span{}, false
	starts, err := c.locate(ctx, position{target: api.ToStart})
	if err != nil {
		return err
	}
	froms, err := c.locate(ctx, c.from)
	if err != nil {
		return err
	}
	ends, err := c.locateEnds(ctx, true)
	if err != nil {
		return err
	}
	for partition, start := range starts {
		c.spans[partition] = &span{next: max(start, froms[partition]), stop: math.MaxInt64, end: ends[partition]}
	}
	if c.sub != "" {
		if err := c.resume(ctx, starts, fromGiven); err != nil {
			return err
		}
	}
	if c.untilHasCome() {
		return c.bound(ctx)
	}
	return nil
}

// resume begins each span at the subscription's place. Where it has none, the
// span's beginning is committed, so that a run that prints nothing still leaves a
// place for the next to go on from.
func (c *consumer) resume(ctx context.Context, starts map[int32]int64, fromGiven bool) error {
	committed, err := c.committed(ctx)
	if err != nil {
		return err
	}
	var first kadm.Offsets
	for partition, span := range c.spans {
		if offset, ok := committed[partition]; !ok {
			first.AddOffset(c.topic, partition, min(span.next, span.end), -1)
		} else if span.next = max(offset, starts[partition]); offset > span.end {
			span.next = starts[partition] // as the client resets it
		}
	}
	if len(first) > 0 {
		// Only a group without members takes this; with any, they will commit.
		if err := c.admin.CommitAllOffsets(ctx, c.sub, first); err != nil && !isLostMembership(err) {
			return err
		}
	}
	if fromGiven && len(committed) > 0 {
		c.app.notef("Subscription %s goes on from its place, not from --from; 'millrace sub seek' moves it.", c.sub)
	}
	return nil
}

func isLostMembership(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress)
}

// untilHasCome reports whether --until is yet to be turned into offsets, and can
// be: a time in the future has none.
func (c *consumer) untilHasCome() bool {
	return !c.bounded && c.until.target != "" && !time.Now().Before(c.until.time)
}

func (c *consumer) bound(ctx context.Context) error {
	stops, err := c.locate(ctx, c.until)
	if err != nil {
		return err
	}
	for partition, span := range c.spans {
		span.stop = stops[partition]
	}
	c.bounded = true
	if c.until.target == api.ToEnd {
		c.noteHeldBack()
	}
	return nil
}

// noteHeldBack says why --until end stops short of the last messages published.
func (c *consumer) noteHeldBack() {
	held := 0
	for _, span := range c.spans {
		if span.stop < span.end {
			held++
		}
	}
	if held > 0 {
		c.app.notef("An open transaction holds back the latest messages in %s; 'millrace topic describe %s' shows it.", counted(held, "partition"), c.topic)
	}
}

// survey takes in new partitions, and moves spans past what retention has dropped
// and what the subscription's other members have acknowledged. It returns the
// offsets below which those two leave nothing to fetch.
func (c *consumer) survey(ctx context.Context) (passed map[int32]int64, err error) {
	if passed, err = c.locate(ctx, position{target: api.ToStart}); err != nil {
		return nil, err
	}
	var committed map[int32]int64
	if c.sub != "" {
		if committed, err = c.committed(ctx); err != nil {
			return nil, err
		}
	}
	for partition, start := range passed {
		if c.spans[partition] == nil && c.sub == "" && !c.bounded {
			c.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{c.topic: {partition: kgo.NewOffset().AtStart()}})
		} else if c.spans[partition] == nil {
			c.client.ForceMetadataRefresh()
		}
		span := c.span(partition)
		// Messages below start may be on their way here, so only an end is taken.
		if passed[partition] = max(start, committed[partition]); passed[partition] >= span.stop {
			span.next = span.stop
		}
	}
	return passed, nil
}

// locate returns the offset of a place in each chosen partition.
func (c *consumer) locate(ctx context.Context, place position) (map[int32]int64, error) {
	switch place.target {
	case api.ToEnd:
		return c.locateEnds(ctx, c.uncommitted)
	case api.ToTime:
		return c.chosen(c.admin.ListOffsetsAfterMilli(ctx, place.time.UnixMilli(), c.topic))
	}
	offsets, err := c.chosen(c.admin.ListStartOffsets(ctx, c.topic))
	if place.target == api.ToOffset {
		for partition := range offsets {
			offsets[partition] = place.offset
		}
	}
	return offsets, err
}

// locateEnds stops at the first open transaction, unless told to count those.
func (c *consumer) locateEnds(ctx context.Context, uncommitted bool) (map[int32]int64, error) {
	if uncommitted {
		return c.chosen(c.admin.ListEndOffsets(ctx, c.topic))
	}
	return c.chosen(c.admin.ListCommittedOffsets(ctx, c.topic))
}

// chosen picks the chosen partitions out of a listing.
func (c *consumer) chosen(listed kadm.ListedOffsets, err error) (map[int32]int64, error) {
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for partition, found := range listed[c.topic] {
		// An error about the whole topic is listed under partition -1.
		if partition >= 0 && len(c.partitions) > 0 && !slices.Contains(c.partitions, partition) {
			continue
		}
		if found.Err != nil {
			return nil, found.Err
		}
		offsets[partition] = found.Offset
	}
	if len(offsets) == 0 {
		return nil, kerr.UnknownTopicOrPartition
	}
	return offsets, nil
}

// committed returns the subscription's place in the partitions where it has one.
func (c *consumer) committed(ctx context.Context) (map[int32]int64, error) {
	fetched, err := c.admin.FetchOffsets(ctx, c.sub)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for partition, found := range fetched[c.topic] {
		if found.Err != nil {
			return nil, found.Err
		}
		if found.At >= 0 {
			offsets[partition] = found.At
		}
	}
	return offsets, nil
}
