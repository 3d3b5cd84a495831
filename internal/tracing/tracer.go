// Package tracing reads the W3C trace context that a message carries in its headers, and
// reports what happens to sampled messages as OpenTelemetry spans, over OTLP/HTTP.
//
// A message is never changed: each span is a child of its traceparent. Recording a span
// only puts it in a bounded queue, and never waits. What does not fit, or what the
// collector does not take, is counted and lost. A Tracer is safe for concurrent use.
package tracing

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/record"
)

const (
	// MaxQueued is how many spans may wait for the collector.
	MaxQueued = 8192
	// decodeBytesPerSecond bounds the records that are decoded only to look for trace headers.
	decodeBytesPerSecond = 64 << 20
	// maxTextBytes is where a text in a span is cut off.
	maxTextBytes = 256
)

// Config describes a Tracer. Logger and Metrics may be nil.
type Config struct {
	// URL is where spans are posted, with its path.
	URL string
	// Node tells this node's spans from the others'.
	Node    string
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Tracer sends one node's spans. Whoever may have none checks for nil.
type Tracer struct {
	queue    chan Span
	decoding *rate.Limiter
	leases   leases

	exported, dropped, failed, unexamined prometheus.Counter

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start returns a tracer, which must be closed. It does not wait for the collector.
func Start(config Config) (*Tracer, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	out, err := newExporter(config)
	if err != nil {
		return nil, fmt.Errorf("set up the export of spans: %w", err)
	}
	factory := promauto.With(config.Metrics)
	spans := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "millrace_trace_spans_total", Help: "Spans that the collector took, that were dropped for want of room, and whose export failed.",
	}, []string{"outcome"}).WithLabelValues
	t := &Tracer{
		queue: make(chan Span, MaxQueued), decoding: rate.NewLimiter(decodeBytesPerSecond, decodeBytesPerSecond),
		exported: spans("exported"), dropped: spans("dropped"), failed: spans("failed"),
		unexamined: factory.NewCounter(prometheus.CounterOpts{
			Name: "millrace_trace_unexamined_batches_total", Help: "Batches that were not searched for trace headers, to bound the work.",
		}),
	}
	ctx, stop := context.WithCancel(context.Background())
	t.stop = stop
	t.running.Go(func() { t.export(ctx, out) })
	return t, nil
}

// Close gives the spans that are queued a moment to leave.
func (t *Tracer) Close() {
	t.stop()
	t.running.Wait()
}

// Subject is a sampled message.
type Subject struct {
	Parent trace.SpanContext
	ID     string
	Offset int64
}

// SubjectOf reports whether a record is sampled. It allocates nothing unless it is.
func SubjectOf(r record.Record) (Subject, bool) {
	var c carried
	r.EachHeader(c.note)
	return c.subject(r.Offset)
}

// SubjectOfMessage is SubjectOf for a message at an offset.
func SubjectOfMessage(m message.Message, offset int64) (Subject, bool) {
	return carriedBy(m).subject(offset)
}

func (c carried) subject(offset int64) (Subject, bool) {
	parent := Parse(c.parent)
	if !parent.IsSampled() {
		return Subject{}, false
	}
	if len(c.state) > 0 && len(c.state) <= maxStateBytes {
		parent = parent.WithTraceState(parseState(string(c.state)))
	}
	return Subject{parent, string(c.id[:min(len(c.id), maxTextBytes)]), offset}, true
}

// Sampled adds to subjects a batch's sampled messages from an offset on, and drops those
// that would make more than MaxQueued.
func (t *Tracer) Sampled(subjects []Subject, b record.Batch, from int64) []Subject {
	if b.Control() || !b.Compressed() && !bytes.Contains(b, []byte(ParentHeader)) {
		return subjects
	}
	if t.decoding.Tokens() <= 0 {
		t.unexamined.Inc()
		return subjects
	}
	const overhead = 8
	decodedBytes := 0
	err := b.Each(func(r record.Record) bool {
		var c carried
		decodedBytes += overhead + len(r.Key) + len(r.Value)
		r.EachHeader(func(name, value []byte) {
			decodedBytes += overhead + len(name) + len(value)
			c.note(name, value)
		})
		switch {
		case r.Offset < from || !Parse(c.parent).IsSampled():
		case len(subjects) >= MaxQueued:
			t.dropped.Inc()
		default:
			s, _ := c.subject(r.Offset)
			subjects = append(subjects, s)
		}
		return true
	})
	// It is charged afterwards, since a batch does not say how large it expands.
	t.decoding.ReserveN(time.Now(), min(decodedBytes, decodeBytesPerSecond))
	if err != nil {
		t.unexamined.Inc()
	}
	return subjects
}

// Operation is what a span is of.
type Operation string

// The operations.
const (
	Store      Operation = "store"
	Deliver    Operation = "deliver"
	Settle     Operation = "settle"
	DeadLetter Operation = "dead-letter"
)

// Span is something that happened to a message. Zero values are left out.
type Span struct {
	Subject
	Operation Operation
	Began     time.Time
	// Topic is the full name.
	Topic                  string
	Partition              int32
	Subscription, Consumer string
	Deliveries             int
	Outcome, Reason        string
	// Failed makes it an error, which Reason describes.
	Failed bool

	ended time.Time
}

// Record ends a span now.
func (t *Tracer) Record(s Span) {
	s.ended, s.Reason, s.Consumer = time.Now(), clip(s.Reason), clip(s.Consumer)
	select {
	case t.queue <- s:
	default:
		t.dropped.Inc()
	}
}

// clip copies what it keeps of a long text, so that a queued span holds no more.
func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.Clone(text[:maxTextBytes])
}
