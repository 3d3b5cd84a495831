package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/api"
)

// A socket reads no more while it has maxSettlements under way.
const maxFrameBytes, maxSettlements = 1 << 20, 16

// socket sends an api.Frame in each text message, and takes an api.Command in each.
func (s *server) socket(parameters []string) endpoint {
	serve := func(ctx context.Context, w http.ResponseWriter, r *request) error {
		if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			return refuse(api.InvalidRequest, "this route is a WebSocket: for plain HTTP, use events or receive")
		}
		stream, err := s.openStream(ctx, r)
		if err != nil {
			return err
		}
		defer stream.close()
		// Accept answers a bad handshake itself.
		if conn, err := websocket.Accept(w, r.Request, nil); err == nil {
			socketSink{conn}.serve(ctx, stream)
		}
		return nil
	}
	return endpoint{serve: serve, lane: s.consumers, parameters: parameters, answer: api.Frame{}, status: http.StatusSwitchingProtocols}
}

var errHalted = errors.New("the client wants no more messages")

type socketSink struct{ conn *websocket.Conn }

func (s socketSink) serve(ctx context.Context, stream *stream) {
	s.conn.SetReadLimit(-1) // read has its own, with a reason
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var reading sync.WaitGroup
	sending, halt := context.WithCancelCause(running)
	defer halt(nil)
	reading.Go(func() { stop(s.takeSettlements(ctx, stream, func() { halt(errHalted) })) })
	err := stream.run(sending, s)
	if errors.Is(context.Cause(sending), errHalted) {
		for err = s.write(ctx, api.Frame{Halted: true}); err == nil && running.Err() == nil; {
			select {
			case <-time.After(heartbeat):
				err = s.beat(ctx)
			case <-running.Done():
			}
		}
	}
	stream.link.Detach()
	last := api.Frame{Detached: true}
	if err = cmp.Or(context.Cause(running), err); !errors.Is(err, api.ErrStreamClosed) {
		last = api.Frame{Error: explain(err)}
	}
	if s.write(ctx, last) == nil {
		s.conn.Close(websocket.StatusNormalClosure, "")
	}
	_ = s.conn.CloseNow()
	reading.Wait()
}

// takeSettlements returns once all that it has read is settled, so that a client may
// settle and then close without its messages being freed first.
func (s socketSink) takeSettlements(ctx context.Context, stream *stream, halt func()) error {
	var settling errgroup.Group
	settling.SetLimit(maxSettlements)
	defer func() { _ = settling.Wait() }()
	for {
		settlement, err := s.read(ctx)
		if errors.Is(err, errHalted) {
			halt()
			continue
		}
		if err != nil {
			return err
		}
		settling.Go(func() error {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			// A write that fails closes the connection, which ends this loop.
			return s.write(ctx, api.Frame{Settled: new(stream.server.settle(call, stream.queues, settlement))})
		})
	}
}

// read outlives ctx, as write does. Closing the connection ends it.
func (s socketSink) read(ctx context.Context) (settlement api.Settlement, err error) {
	_, reader, err := s.conn.Reader(context.WithoutCancel(ctx))
	if err != nil {
		return settlement, err
	}
	frame, err := io.ReadAll(io.LimitReader(reader, maxFrameBytes+1))
	switch {
	case err != nil:
		return settlement, err
	case len(frame) > maxFrameBytes:
		return settlement, refuse(api.BodyTooLarge, "the frame is larger than the limit of %d MiB", maxFrameBytes>>20)
	}
	command, err := decodeJSON[api.Command](frame)
	switch settlement = command.Settlement; {
	case err != nil:
	case (command.Detach || command.Halt) && len(settlement.Verdicts) > 0:
		err = refuse(api.InvalidRequest, "detach or halt goes in a frame of its own")
	case command.Detach:
		err = api.ErrStreamClosed
	case command.Halt:
		err = errHalted
	case len(settlement.Verdicts) > api.MaxCredit:
		err = refuse(api.InvalidRequest, "a frame has at most %d verdicts", api.MaxCredit)
	}
	return settlement, cmp.Or(err, checkSettlement(settlement))
}

func (s socketSink) deliver(ctx context.Context, deliveries []api.Delivery) error {
	return s.write(ctx, api.Frame{Messages: deliveries})
}

func (s socketSink) beat(ctx context.Context) error { return s.write(ctx, api.Frame{}) }

// write outlives ctx, since cancelling it would close the connection before the reason is sent.
func (s socketSink) write(ctx context.Context, frame api.Frame) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transferTimeout)
	defer cancel()
	var text bytes.Buffer
	encode(&text, frame)
	return s.conn.Write(ctx, websocket.MessageText, text.Bytes())
}
