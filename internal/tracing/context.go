package tracing

import (
	"bytes"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/record"
)

// The headers of W3C Trace Context, which have these names in a message too.
const ParentHeader, StateHeader = "traceparent", "tracestate"

// maxStateBytes is the longest tracestate that the standard asks to have passed on.
const maxStateBytes = 512

// Parse reads a traceparent, and allocates nothing. The result is invalid if the text is.
func Parse(parent []byte) trace.SpanContext {
	const size = len("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	var version, flags [1]byte
	var c trace.SpanContextConfig
	field := func(into []byte, at int) bool {
		end := at + 2*len(into)
		_, err := hex.Decode(into, parent[at:end])
		return err == nil && !bytes.ContainsAny(parent[at:end], "ABCDEF") && (end == len(parent) || parent[end] == '-')
	}
	if len(parent) < size || !field(version[:], 0) || !field(c.TraceID[:], 3) || !field(c.SpanID[:], 36) || !field(flags[:], 53) {
		return trace.SpanContext{}
	}
	// Only a later version may have more fields.
	if version[0] == 0xff || version[0] == 0 && len(parent) > size || !c.TraceID.IsValid() || !c.SpanID.IsValid() {
		return trace.SpanContext{}
	}
	c.TraceFlags, c.Remote = trace.TraceFlags(flags[0]), true
	return trace.NewSpanContext(c)
}

// carried is the trace headers of a message, and its id. Of several, the last counts,
// as it does for Kafka's clients.
type carried struct{ parent, state, id []byte }

func (c *carried) note(name, value []byte) {
	switch string(name) {
	case ParentHeader:
		c.parent = value
	case StateHeader:
		c.state = value
	case message.IDHeader:
		c.id = value
	}
}

func carriedBy(m message.Message) carried {
	c := carried{id: []byte(m.ID)}
	for _, h := range m.Headers {
		c.note([]byte(h.Name), h.Value)
	}
	return c
}

// ParentOf returns a record's traceparent, which is invalid if it has none.
func ParentOf(r record.Record) trace.SpanContext {
	var c carried
	r.EachHeader(c.note)
	return Parse(c.parent)
}

// parseState returns an empty state for one that is malformed or too long.
func parseState(text string) (state trace.TraceState) {
	if len(text) <= maxStateBytes {
		state, _ = trace.ParseTraceState(text)
	}
	return state
}

// Context is a trace context, as the headers of a message.
type Context []message.Header

// FromHTTP returns that of a request, which is empty unless it is valid.
func FromHTTP(request http.Header) Context {
	parents := request.Values(ParentHeader)
	if len(parents) != 1 || len(parents[0]) > maxStateBytes || !Parse([]byte(parents[0])).IsValid() {
		return nil
	}
	c := Context{{Name: ParentHeader, Value: []byte(parents[0])}}
	if state := parseState(strings.Join(request.Values(StateHeader), ",")); state.Len() > 0 {
		c = append(c, message.Header{Name: StateHeader, Value: []byte(state.String())})
	}
	return c
}

// Give adds the context to a message, unless that has one of its own.
func (c Context) Give(m *message.Message) {
	if !slices.ContainsFunc(m.Headers, func(h message.Header) bool { return h.Name == ParentHeader || h.Name == StateHeader }) {
		m.Headers = append(m.Headers, c...)
	}
}

// ToHTTP gives a request the trace context of the message that it delivers, if that
// is valid. It writes it afresh, so a publisher's bytes cannot shape the request.
func ToHTTP(m message.Message, request http.Header) {
	c := carriedBy(m)
	parent := Parse(c.parent)
	if !parent.IsValid() {
		return
	}
	request.Set(ParentHeader, "00-"+parent.TraceID().String()+"-"+parent.SpanID().String()+"-"+parent.TraceFlags().String())
	if state := parseState(string(c.state)); state.Len() > 0 {
		request.Set(StateHeader, state.String())
	}
}
