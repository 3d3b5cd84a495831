package broker

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/queue"
	"github.com/millrace-io/millrace/internal/tracing"
)

const (
	// A search gives up to maxTraces messages that it finds in the topic, and as many from dead letters.
	maxTraces        = 20
	maxSoughtIDBytes = 1024
)

// TraceMatches is a page of a search.
type TraceMatches struct {
	Traces []Trace
	// Next goes on from here, and is empty once the topic's start is reached.
	Next    string
	Scanned int64
}

// SearchTraces is Trace for the messages with an id, or with a traceparent in the trace
// of that id, newest first. There is no index, so one call reads as much as one Peek.
func (c *Caller) SearchTraces(ctx context.Context, name, id, after string) (TraceMatches, error) {
	topic, err := c.traceable(ctx, name)
	if err != nil {
		return TraceMatches{}, err
	}
	if id == "" || len(id) > maxSoughtIDBytes {
		return TraceMatches{}, fmt.Errorf("%w: an id to search for has 1 to %d bytes", ErrInvalidPeek, maxSoughtIDBytes)
	}
	page, err := c.Peek(ctx, name, Peek{
		Partition: AnyPartition, After: after, Offset: math.MaxInt64, Backward: true, Selector: selectID(id), Limit: maxTraces, CutBytes: 1,
	})
	if err != nil {
		return TraceMatches{}, err
	}
	matches := TraceMatches{Scanned: page.Scanned}
	if page.More {
		matches.Next = page.Next
	}
	var places []place
	for _, m := range page.Messages {
		places = append(places, place{topic.Partition(m.Partition), m.Offset})
	}
	if after == "" {
		if places, err = c.addBuried(ctx, topic, selectID(id), places); err != nil {
			return TraceMatches{}, err
		}
	}
	if len(places) == 0 {
		return matches, nil
	}
	groups, missing := atEveryHome(ctx, c.broker, c.namespace, listGroupsCall)
	for _, at := range places {
		t, err := c.trace(ctx, topic, at, groups, missing)
		if err != nil {
			return TraceMatches{}, err
		}
		matches.Traces = append(matches.Traces, t)
	}
	return matches, nil
}

// addBuried adds the messages whose dead letters match, since a queue deletes a dead message.
func (c *Caller) addBuried(ctx context.Context, topic *catalog.Topic, matching string, places []place) ([]place, error) {
	for _, s := range c.describable(topic) {
		if !c.mayOnSub(access.Read, s) || len(places) >= 2*maxTraces {
			continue
		}
		_, page, err := c.searchLetters(ctx, s, matching, min(maxTraces, 2*maxTraces-len(places)))
		if err != nil {
			return nil, err
		}
		for _, m := range page.Messages {
			letter := letterOf(m)
			at := place{topic.Partition(letter.Partition), letter.Offset}
			if letter.Topic == topic.ID && letter.Partition >= 0 && letter.Partition < topic.Partitions && !slices.Contains(places, at) {
				places = append(places, at)
			}
		}
	}
	return places, nil
}

// selectID returns a selector for a message's id, a trace's id, or a whole traceparent.
func selectID(id string) string {
	quoted := "'" + strings.ReplaceAll(id, "'", "''") + "'"
	selector := fmt.Sprintf(`message.id = %s OR "%s" = %s`, quoted, queue.IDHeader, quoted)
	for _, text := range []string{id, "00-" + strings.ToLower(id) + "-0000000000000001-00"} {
		if parent := tracing.Parse([]byte(text)); parent.IsValid() {
			return fmt.Sprintf("%s OR %s LIKE '__-%s-%%'", selector, tracing.ParentHeader, parent.TraceID())
		}
	}
	return selector
}
