package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newTraceCommand(app *app) *cobra.Command {
	var search traceSearch
	cmd := &cobra.Command{
		Use:   "trace ID",
		Short: "Show where one message is stored, and what each subscription has done with it",
		Long: `Show where one message is stored, and whether it is waiting, delayed, leased,
acknowledged or dead in each subscription and Kafka group. It changes nothing.

ID is TOPIC/PARTITION/OFFSET. With --topic it is PARTITION/OFFSET, or else the
message's id, a W3C trace id or a traceparent, which is searched for from the
newest message back. A queue's name will do for its topic's.`,
		Example: `  millrace trace orders/0/17
  millrace trace order-1042 --topic orders
  millrace trace 4bf92f3577b34da6a3ce929d0e0e4736 --topic jobs -o json`,
		Args: arguments("ID"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			traces, err := app.findTraces(ctx, client, args[0], search)
			if err != nil {
				return err
			}
			return app.printTraces(traces)
		}),
	}
	cmd.Flags().StringVarP(&search.topic, "topic", "t", "", "the `TOPIC` or queue that has the message")
	cmd.Flags().IntVarP(&search.count, "count", "n", 10, "show at most `N` messages that a search finds")
	cmd.Flags().Int64Var(&search.scan, "scan", 1_000_000, "give up a search after about `N` messages")
	completeFlag(cmd, "topic", app.completeNames(topicNames))
	return cmd
}

// traceSearch holds the flags of trace.
type traceSearch struct {
	topic string
	count int
	scan  int64
}

// parsePlace reads PARTITION/OFFSET.
func parsePlace(text string) (partition int32, offset int64, ok bool) {
	first, second, _ := strings.Cut(text, "/")
	p, badPartition := strconv.ParseUint(first, 10, 31)
	o, badOffset := strconv.ParseUint(second, 10, 63)
	return int32(p), int64(o), badPartition == nil && badOffset == nil
}

func (a *app) findTraces(ctx context.Context, client *api.Client, id string, search traceSearch) ([]api.Trace, error) {
	name, place := search.topic, strings.TrimPrefix(id, search.topic+"/")
	if name == "" {
		name, place, _ = strings.Cut(id, "/")
	}
	partition, offset, placed := parsePlace(place)
	switch {
	case search.count < 1 || search.scan < 1:
		return nil, usagef("-n and --scan must be positive")
	case search.topic == "" && (name == "" || !placed):
		return nil, usagef("%q is not TOPIC/PARTITION/OFFSET; to search for a message's id or a trace's, give --topic", id)
	}
	topic, err := findTopic(ctx, client, name)
	if err != nil {
		return nil, err
	}
	if search.topic = topic.Name; !placed {
		return a.searchTraces(ctx, client, id, search)
	}
	trace, err := client.Trace(ctx, topic.Name, partition, offset)
	return []api.Trace{trace}, err
}

func (a *app) searchTraces(ctx context.Context, client *api.Client, id string, search traceSearch) (traces []api.Trace, err error) {
	var page api.TraceMatches
	var scanned int64
	for more := true; more; more = page.Next != "" && scanned < search.scan && len(traces) < search.count {
		if page, err = client.SearchTraces(ctx, search.topic, id, page.Next); err != nil {
			return nil, err
		}
		scanned += page.Scanned
		for _, t := range page.Traces {
			// One that was found by its dead letter is found again in the topic.
			if !slices.ContainsFunc(traces, func(seen api.Trace) bool { return seen.Partition == t.Partition && seen.Offset == t.Offset }) {
				traces = append(traces, t)
			}
		}
	}
	switch {
	case len(traces) == 0 && page.Next == "":
		return nil, fmt.Errorf("no message that %s still holds has the id or the trace id %q", search.topic, id)
	case len(traces) == 0:
		return nil, fmt.Errorf("none of the newest %s of %s has the id or the trace id %q: raise --scan", counted(scanned, "message"), search.topic, id)
	case len(traces) > search.count || len(traces) == search.count && page.Next != "":
		a.notef("There may be more than these %d: raise -n.", search.count)
	case page.Next != "":
		a.notef("Only the newest %s were searched: raise --scan for more.", counted(scanned, "message"))
	}
	return traces[:min(len(traces), search.count)], nil
}

func (a *app) printTraces(traces []api.Trace) error {
	var tables []*table
	for _, t := range traces {
		if t.Incomplete != "" {
			a.notef("%s", t.Incomplete)
		}
		if tables = append(tables, traceFacts(t)); len(t.Subscriptions) > 0 {
			tables = append(tables, fateTable(t.Subscriptions))
		}
	}
	if a.wantsJSON() {
		return printJSONRows(a, traces)
	}
	return a.printTables(tables...)
}

func placeCell(topic string, partition int32, offset int64) string {
	return fmt.Sprintf("%s/%d/%d", topic, partition, offset)
}

func traceFacts(t api.Trace) *table {
	facts := newTable()
	facts.add("Message", placeCell(t.Topic, t.Partition, t.Offset))
	facts.add("State", cmp.Or(map[string]string{
		"uncommitted": "uncommitted: its transaction is open",
		"aborted":     "aborted with its transaction, so only a reader of uncommitted messages sees it",
		"marker":      "no message: this offset marks the end of a transaction",
	}[t.State], t.State))
	facts.add("Owner", fmt.Sprint("node ", t.Node))
	m := t.Message
	if m == nil {
		return facts
	}
	optional := func(name, value string) {
		if value != "" {
			facts.add(name, value)
		}
	}
	if !m.Timestamp.IsZero() {
		facts.add("Timestamp", fmt.Sprintf("%s (%s ago)", timeCell(m.Timestamp), age(m.Timestamp)))
	}
	optional("Deliver at", timeCell(m.DeliverAt))
	optional("Expires at", timeCell(m.ExpiresAt))
	optional("ID", excerpt([]byte(m.ID)))
	optional("Trace ID", t.TraceID)
	optional("Key", excerpt(m.Key))
	facts.add("Value", fmt.Sprintf("%s (%s)", excerpt(m.Value), byteSize(int64(max(len(m.Value), m.ValueBytes)))))
	for _, h := range m.Headers {
		facts.add("Header", excerpt([]byte(h.Name))+"="+excerpt(h.Value))
	}
	return facts
}

func fateTable(fates []api.Fate) *table {
	t := newTable("SUBSCRIPTION", "TYPE", "STATE", "DELIVERIES", "DETAIL")
	for _, f := range fates {
		var details []string
		who := f.Consumer
		if about := strings.TrimSpace(f.Client + " " + f.Host); about != "" {
			who += " (" + about + ")"
		}
		switch {
		case f.State == "leased":
			details = append(details, "to "+cmp.Or(who, "a consumer with no id"))
		case who != "":
			details = append(details, "for "+who)
		}
		if !f.Until.IsZero() {
			details = append(details, fmt.Sprintf("until %s (in %s)", timeCell(f.Until), max(0, time.Until(f.Until)).Round(time.Second)))
		}
		if f.Reason != "" {
			details = append(details, f.Reason)
		}
		if l := f.DeadLetter; l != nil {
			details = append(details, fmt.Sprintf("letter at %s since %s", placeCell(l.Topic, l.Partition, l.Offset), timeCell(l.Died)))
		}
		deliveries := ""
		if f.Deliveries > 0 {
			deliveries = strconv.Itoa(f.Deliveries)
		}
		t.add(f.Name, f.Type, f.State, deliveries, strings.Join(details, "; "))
	}
	return t
}
