package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// A stream's credit is how many unsettled messages it may hold.
const DefaultCredit, MaxCredit = 100, 1000

// Frame is what a server sends on a WebSocket. It has one field, or none as a heartbeat.
type Frame struct {
	Messages []Delivery `json:"messages,omitempty"`
	Settled  *Settled   `json:"settled,omitempty"`
	// Halted follows the last messages that a halted stream is sent.
	Halted bool `json:"halted,omitempty"`
	// Detached and Error end the stream, whose messages are by then free for others.
	Detached bool   `json:"detached,omitempty"`
	Error    *Error `json:"error,omitempty"`
}

// Command is what a client sends on a WebSocket: a settlement, or else Halt or Detach.
type Command struct {
	Settlement
	// Halt stops the deliveries, and leaves the stream open for settling.
	Halt   bool `json:"halt,omitempty"`
	Detach bool `json:"detach,omitempty"`
}

// detachTimeout bounds Close, and is longer than the server's own.
const detachTimeout = 5 * time.Second

// StreamOptions is as Receive, with Credit in place of Max.
type StreamOptions struct {
	Credit          int
	Lease           Duration
	Where, Consumer string
}

// Stream is a consumer on a WebSocket. It is safe for concurrent use.
type Stream struct {
	conn       *websocket.Conn
	deliveries chan Delivery
	halted     chan struct{}
	// life ends with the reason that the stream did.
	life    context.Context
	end     context.CancelCauseFunc
	reading sync.WaitGroup

	mu      sync.Mutex
	lastID  int64
	waiting map[int64]chan Settled
}

// ErrStreamClosed is the error of a stream that its user has closed.
var ErrStreamClosed = errors.New("the stream is closed")

// Stream attaches a consumer, which the caller must Close. ctx bounds only the attaching.
func (c *Client) Stream(ctx context.Context, from Source, o StreamOptions) (*Stream, error) {
	parameters := query(map[string]any{"credit": o.Credit, "lease": o.Lease, "where": o.Where, "consumer": o.Consumer})
	//nolint:bodyclose // Dial closes it.
	conn, resp, err := websocket.Dial(ctx, c.base+c.sourcePath(from)+"/socket"+parameters, &websocket.DialOptions{HTTPClient: c.http})
	switch {
	case err == nil:
	case resp != nil && resp.StatusCode != http.StatusSwitchingProtocols:
		return nil, c.refusal(resp)
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		return nil, c.unreached(err)
	}
	conn.SetReadLimit(maxResponseBytes)
	s := &Stream{conn: conn, halted: make(chan struct{}), deliveries: make(chan Delivery, cmp.Or(o.Credit, DefaultCredit)), waiting: map[int64]chan Settled{}}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.reading.Go(func() {
		s.end(s.read())
		_ = conn.CloseNow()
	})
	return s, nil
}

func (s *Stream) read() error {
	noteHalted := sync.OnceFunc(func() { close(s.halted) })
	for {
		var frame Frame
		if err := wsjson.Read(s.life, s.conn, &frame); err != nil {
			return fmt.Errorf("%w any more: %w", ErrUnreachable, err)
		}
		if frame.Error != nil {
			return frame.Error
		}
		if frame.Detached {
			return ErrStreamClosed
		}
		if frame.Halted {
			noteHalted()
		}
		if frame.Settled != nil {
			s.mu.Lock()
			if answer, ok := s.waiting[frame.Settled.ID]; ok {
				delete(s.waiting, frame.Settled.ID)
				answer <- *frame.Settled
			}
			s.mu.Unlock()
		}
		for _, d := range frame.Messages {
			s.keep(d)
		}
	}
}

// keep never waits with a leased message, since answers to Settle come behind it. The
// server exceeds the credit only as leases end, so what it displaces is no longer ours.
func (s *Stream) keep(d Delivery) {
	if d.Receipt != "" && len(s.deliveries) == cap(s.deliveries) {
		select {
		case <-s.deliveries:
		default:
		}
	}
	select {
	case s.deliveries <- d:
	case <-s.life.Done():
	}
}

// Next waits for a message.
func (s *Stream) Next(ctx context.Context) (Delivery, error) {
	for {
		var d Delivery
		select {
		case d = <-s.deliveries:
		case <-ctx.Done():
			return d, context.Cause(ctx)
		case <-s.life.Done():
			select {
			case d = <-s.deliveries:
			default:
				return d, context.Cause(s.life)
			}
		}
		// Leases end with the stream, but a message that has none will not come again.
		if d.Receipt == "" || s.life.Err() == nil {
			return d, nil
		}
	}
}

// Halt stops the deliveries for good, and returns those that Next has not. A consumer
// can then Return them, where closing would count each as delivered.
func (s *Stream) Halt(ctx context.Context) (unread []Delivery, _ error) {
	if err := s.conn.Write(ctx, websocket.MessageText, []byte(`{"halt":true}`)); err != nil {
		return nil, fmt.Errorf("%w any more: %w", ErrUnreachable, err)
	}
	for halted := s.halted; halted != nil || len(s.deliveries) > 0; {
		select {
		case d := <-s.deliveries:
			unread = append(unread, d)
		case <-halted:
			halted = nil
		case <-s.life.Done():
			return unread, context.Cause(s.life)
		case <-ctx.Done():
			return unread, context.Cause(ctx)
		}
	}
	return unread, nil
}

// Buffered returns how many messages have arrived that Next has not returned.
func (s *Stream) Buffered() int { return len(s.deliveries) }

// Settle is Client.Settle, and gives the stream its credit back. It takes up to MaxCredit verdicts.
func (s *Stream) Settle(ctx context.Context, verdicts ...Verdict) (Settled, error) {
	answer := make(chan Settled, 1)
	s.mu.Lock()
	s.lastID++
	id := s.lastID
	s.waiting[id] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, id)
	}()
	frame, err := json.Marshal(Settlement{ID: id, Verdicts: verdicts})
	if err != nil {
		return Settled{}, err
	}
	// A write that is cancelled closes the connection, so it is not under ctx.
	writing, cancel := context.WithTimeout(s.life, callTimeout)
	defer cancel()
	if err := s.conn.Write(writing, websocket.MessageText, frame); err != nil {
		s.end(fmt.Errorf("%w any more: %w", ErrUnreachable, err))
	}
	select {
	case settled := <-answer:
		return settled, nil
	case <-ctx.Done():
		return Settled{}, context.Cause(ctx)
	case <-s.life.Done():
		return Settled{}, context.Cause(s.life)
	}
}

// Close detaches the consumer, and waits a few seconds at most to hear that what it has
// not settled is free for others.
func (s *Stream) Close() {
	ctx, cancel := context.WithTimeout(s.life, detachTimeout)
	defer cancel()
	// The answer comes behind any messages.
	for err := s.conn.Write(ctx, websocket.MessageText, []byte(`{"detach":true}`)); err == nil; {
		_, err = s.Next(ctx)
	}
	s.end(ErrStreamClosed)
	s.reading.Wait()
}
