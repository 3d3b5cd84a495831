package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/input"
	stored "github.com/millrace-io/millrace/internal/message"
)

// traits are the flags of produce that become reserved headers.
type traits struct {
	delay, ttl  time.Duration
	at          position
	id, idField string
	// These are -1 unless given.
	priority     int
	expectOffset int64
}

func (t *traits) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.DurationVar(&t.delay, "delay", 0, "keep each message from subscriptions for this long")
	flags.Var(&t.at, "deliver-at", "keep each message from subscriptions until this time")
	flags.DurationVar(&t.ttl, "ttl", 0, "drop each message that is not delivered within this long of being due")
	flags.IntVar(&t.priority, "priority", stored.DefaultPriority, "from 0 to 9; subscriptions get the highest first")
	flags.StringVar(&t.id, "id", "", "the `ID` of a single message; a repeat within the topic's dedup.window.ms is dropped")
	flags.StringVar(&t.idField, "id-field", "", "the JSON `FIELD` or CSV column that holds each message's id")
	flags.Int64Var(&t.expectOffset, "expect-offset", 0, "publish only if the first message gets offset `N`, and the others follow it")
	cmd.MarkFlagsMutuallyExclusive("delay", "deliver-at")
	cmd.MarkFlagsMutuallyExclusive("id", "id-field")
}

func (t *traits) check(given func(string) bool, format input.Format) error {
	switch {
	case t.delay < 0, given("ttl") && t.ttl < time.Millisecond, t.expectOffset < 0:
		return usagef("--delay, --ttl and --expect-offset must be positive")
	case given("deliver-at") && t.at.time.IsZero():
		return usagef("--deliver-at takes a time, such as 2026-01-31T09:00:00Z")
	case t.priority < 0 || t.priority > stored.MaxPriority:
		return usagef("--priority is from 0 to %d", stored.MaxPriority)
	case given("id") && t.id == "":
		return usagef("--id cannot be empty")
	case t.idField != "" && format == input.Lines:
		return usagef("--id-field needs --format jsonl or csv")
	}
	if !given("priority") {
		t.priority = -1
	}
	if !given("expect-offset") {
		t.expectOffset = -1
	}
	return nil
}

// headers adds the traits of the input's nth message, counted from 0, to common.
func (t *traits) headers(common []kgo.RecordHeader, m input.Message, n int64) ([]kgo.RecordHeader, error) {
	headers := slices.Clip(common)
	number := func(name string, value int64) {
		headers = append(headers, kgo.RecordHeader{Key: name, Value: strconv.AppendInt(nil, value, 10)})
	}
	if t.delay > 0 || t.ttl > 0 || !t.at.time.IsZero() {
		due := time.Now().Add(t.delay)
		if t.at.time.After(due) {
			due = t.at.time
		}
		if t.delay > 0 || !t.at.time.IsZero() {
			number(stored.DeliverAtHeader, due.UnixMilli())
		}
		if t.ttl > 0 {
			number(stored.ExpiresAtHeader, due.Add(t.ttl).UnixMilli())
		}
	}
	if t.priority >= 0 {
		number(stored.PriorityHeader, int64(t.priority))
	}
	if t.expectOffset >= 0 {
		number(stored.ExpectOffsetHeader, t.expectOffset+n)
	}
	id, err := t.idOf(m, n)
	if len(id) > 0 {
		headers = append(headers, kgo.RecordHeader{Key: stored.IDHeader, Value: id})
	}
	return headers, err
}

func (t *traits) idOf(m input.Message, n int64) ([]byte, error) {
	switch {
	case t.idField != "":
		return m.Field(t.idField, "--id-field")
	case t.id != "" && n > 0:
		return nil, fmt.Errorf("line %d: %w", m.Line, errSecondWithID)
	}
	return []byte(t.id), nil
}

var errSecondWithID = errors.New("a second message with the same --id would be dropped: use --id-field")

// byIDPartitioner sends each record that has no key where its id would go as one,
// as the server does, since only a repeat in the same partition is dropped.
func byIDPartitioner() kgo.Partitioner {
	hasher := kgo.StickyKeyPartitioner(nil).ForTopic("")
	return kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
		return func(r *kgo.Record, partitions int) int {
			key := r.Key
			for _, header := range r.Headers {
				if r.Key == nil && header.Key == stored.IDHeader {
					key = header.Value
				}
			}
			return hasher.Partition(&kgo.Record{Key: key}, partitions)
		}
	})
}
