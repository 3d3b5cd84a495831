package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/millrace-io/millrace/internal/memory"
)

// requestHeader carries the JSON of a call whose body is raw bytes.
const requestHeader = "Millrace-Request"

// Send calls a handler added by HandleSent. req must be small. payload is only
// borrowed.
func Send(ctx context.Context, c *Client, addr, name string, req any, payload []byte) error {
	text, err := json.Marshal(req)
	if err != nil {
		return fmt.Errorf("encode the request of %s: %w", name, err)
	}
	ctx, release := c.bind(ctx)
	defer release()
	body := new(loan)
	body.b.Reset(payload)
	defer body.recall()
	r, err := c.post(ctx, addr, name, body)
	if err != nil {
		return err
	}
	r.ContentLength = int64(len(payload))
	r.Header.Set(requestHeader, string(text))
	_, err = c.roundTrip(r, addr, name, func(int64) []byte { return nil })
	return err
}

// A loan lets net/http read borrowed bytes, which it may go on trying to do
// after the call has returned.
type loan struct {
	mu sync.Mutex
	b  bytes.Reader
}

func (l *loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Read(p)
}

func (l *loan) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.b.Reset(nil)
}

// HandleSent answers Send, and lends fn a payload of up to maxBytes.
func HandleSent[Req any](s *Server, name string, maxBytes int64, fn func(context.Context, Req, []byte) error) {
	s.add(name, route{serve: func(w http.ResponseWriter, r *http.Request) error {
		var req Req
		if err := json.Unmarshal([]byte(r.Header.Get(requestHeader)), &req); err != nil {
			return fmt.Errorf("read the request of %s: %w", name, err)
		}
		if r.ContentLength <= 0 || r.ContentLength > maxBytes {
			return fmt.Errorf("%s takes 1 to %d bytes, not %d", name, maxBytes, r.ContentLength)
		}
		payload := memory.Get(int(r.ContentLength))
		defer payload.Release()
		if _, err := io.ReadFull(r.Body, payload.Bytes); err != nil {
			return fmt.Errorf("read the payload of %s: %w", name, err)
		}
		err := fn(r.Context(), req, payload.Bytes)
		if err == nil {
			reply(r.Context(), w, nil)
		}
		return err
	}})
}
