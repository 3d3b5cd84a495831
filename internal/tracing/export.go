package tracing

import (
	"context"
	"log/slog"
	"path"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/millrace-io/millrace/internal/version"
)

const (
	// A request has up to requestSpans, and waits gatherTime for them.
	requestSpans = 512
	gatherTime   = 200 * time.Millisecond
	// exportTime bounds a request with its retries, and closeTime all that are left at the end.
	exportTime, closeTime = 10 * time.Second, 2 * time.Second
)

// exporter belongs to one goroutine. It stands in for the SDK's batch processor, which
// would have publishers build the spans, and does not tell how many it drops.
type exporter struct {
	client sdk.SpanExporter
	tracer trace.Tracer
	// built is the next request.
	built    []sdk.ReadOnlySpan
	logger   *slog.Logger
	warnings rate.Sometimes
}

func newExporter(config Config) (*exporter, error) {
	ctx := context.Background()
	about, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "millrace"), attribute.String("service.version", version.String()), attribute.String("service.instance.id", config.Node),
	), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	client, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(config.URL), otlptracehttp.WithRetry(otlptracehttp.RetryConfig{
		Enabled: true, InitialInterval: exportTime / 20, MaxInterval: exportTime / 4, MaxElapsedTime: exportTime,
	}))
	if err != nil {
		return nil, err
	}
	e := &exporter{client: client, logger: config.Logger, warnings: rate.Sometimes{Interval: time.Minute}}
	// The publisher has done the sampling.
	provider := sdk.NewTracerProvider(sdk.WithResource(about), sdk.WithSampler(sdk.AlwaysSample()), sdk.WithSyncer(e))
	e.tracer = provider.Tracer("millrace")
	return e, nil
}

// ExportSpans is how the SDK hands over each span as it ends.
func (e *exporter) ExportSpans(_ context.Context, spans []sdk.ReadOnlySpan) error {
	e.built = append(e.built, spans...)
	return nil
}

// Shutdown closes the client.
func (e *exporter) Shutdown(ctx context.Context) error { return e.client.Shutdown(ctx) }

// export sends what is queued until running ends, and then for closeTime at most.
func (t *Tracer) export(running context.Context, e *exporter) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(running, func() { time.AfterFunc(closeTime, cancel) })
	for ctx.Err() == nil && (running.Err() == nil || len(t.queue) > 0) {
		select {
		case s := <-t.queue:
			e.build(s)
		case <-running.Done():
			if len(t.queue) == 0 {
				continue
			}
		}
		if len(t.queue) < requestSpans {
			select {
			case <-time.After(gatherTime):
			case <-running.Done():
			}
		}
		for len(e.built) < requestSpans && len(t.queue) > 0 {
			e.build(<-t.queue)
		}
		t.send(ctx, e)
	}
	_ = e.Shutdown(ctx) // it fails only with ctx
}

func (t *Tracer) send(ctx context.Context, e *exporter) {
	ctx, cancel := context.WithTimeout(ctx, exportTime)
	defer cancel()
	outcome := t.exported
	if err := e.client.ExportSpans(ctx, e.built); err != nil {
		outcome = t.failed
		e.warnings.Do(func() { e.logger.Warn("cannot export spans, so they are lost", "spans", len(e.built), "error", err) })
	}
	outcome.Add(float64(len(e.built)))
	clear(e.built)
	e.built = e.built[:0]
}

func (e *exporter) build(s Span) {
	namespace, topic := path.Split(s.Topic)
	attributes := []attribute.KeyValue{attribute.Int64("millrace.offset", s.Offset)}
	if s.Offset < 0 {
		attributes = nil
	}
	if s.Deliveries > 0 {
		attributes = append(attributes, attribute.Int("millrace.deliveries", s.Deliveries))
	}
	for _, text := range [...]struct{ key, value string }{
		{"messaging.system", "millrace"},
		{"messaging.operation.name", string(s.Operation)},
		{"messaging.destination.name", topic},
		{"messaging.destination.partition.id", strconv.Itoa(int(s.Partition))},
		{"messaging.destination.subscription.name", s.Subscription},
		{"messaging.message.id", s.ID},
		{"millrace.namespace", strings.TrimSuffix(namespace, "/")},
		{"millrace.consumer", s.Consumer},
		{"millrace.outcome", s.Outcome},
		{"millrace.reason", s.Reason},
	} {
		if text.value != "" {
			attributes = append(attributes, attribute.String(text.key, unicode(text.value)))
		}
	}
	parent := trace.ContextWithRemoteSpanContext(context.Background(), s.Parent)
	_, span := e.tracer.Start(parent, string(s.Operation)+" "+topic,
		trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(s.Began), trace.WithAttributes(attributes...))
	if s.Failed {
		span.SetStatus(codes.Error, unicode(s.Reason))
	}
	span.End(trace.WithTimestamp(s.ended))
}

// unicode mends a user's text. One that is not UTF-8 would fail its whole request.
func unicode(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
