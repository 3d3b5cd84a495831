package httpapi

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/millrace-io/millrace/internal/api"
)

const eventMedia = "text/event-stream"

// events streams a server-sent event for each message. Errors are "failure" events,
// since a browser has its own "error".
func (s *server) events(parameters []string) endpoint {
	serve := func(ctx context.Context, w http.ResponseWriter, r *request) error {
		stream, err := s.openStream(ctx, r)
		if err != nil {
			return err
		}
		defer stream.close()
		setHeaders(w, eventMedia)
		w.Header().Set("X-Accel-Buffering", "no")
		to := eventSink{w}
		if err = to.beat(ctx); err == nil {
			err = stream.run(ctx, to)
		}
		// This fails at once if a write has.
		_ = to.write(appendEvent(new(bytes.Buffer), "event: failure\n", api.Failure{Error: explain(orLoginEnded(ctx, err))}))
		return nil
	}
	return endpoint{serve: serve, lane: s.consumers, parameters: parameters, answer: api.Delivery{}, media: eventMedia}
}

type eventSink struct{ w http.ResponseWriter }

func (e eventSink) deliver(_ context.Context, deliveries []api.Delivery) error {
	var events bytes.Buffer
	for _, d := range deliveries {
		appendEvent(&events, "", d)
	}
	return e.write(&events)
}

func (e eventSink) beat(context.Context) error { return e.write(bytes.NewBufferString(":\n\n")) }

func appendEvent(events *bytes.Buffer, fields string, data any) *bytes.Buffer {
	events.WriteString(fields + "data: ")
	encode(events, data)
	events.WriteByte('\n')
	return events
}

func (e eventSink) write(events *bytes.Buffer) error {
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(transferTimeout)) // if it fails, so does the write
	if _, err := events.WriteTo(e.w); err != nil {
		return err
	}
	return control.Flush()
}
