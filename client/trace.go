package client

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
)

// Context returns ctx with the message's W3C trace context, if it has one, so that an
// OpenTelemetry span which is started from it joins the publisher's trace. In the other
// direction, Publish, Request and Reply give a message the span of their ctx, unless it
// has a traceparent header already.
func (m Message) Context(ctx context.Context) context.Context {
	headers := propagation.MapCarrier{}
	for _, h := range m.Headers {
		headers[h.Name] = string(h.Value)
	}
	return propagation.TraceContext{}.Extract(ctx, headers)
}
