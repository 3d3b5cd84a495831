package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/memory"
)

const (
	readAheadBytes = 4 * kib
	// freeFrameBytes is the largest frame, other than a Produce, that does not
	// wait for the budget, so that heartbeats pass publishers who are held back.
	freeFrameBytes = 16 * kib
	// A frame starts with its size, key, version and correlation id.
	sizeBytes, fixedHeaderBytes = 4, 8

	idleLimit = 10 * time.Minute

	// A client in the middle of a frame holds memory. It may pause for
	// stallLimit and take transferLimit in all, and much less when others are
	// waiting for that memory.
	stallLimit, contendedStallLimit       = 30 * time.Second, time.Second
	transferLimit, contendedTransferLimit = 5 * time.Minute, 10 * time.Second
	transferCheck                         = 500 * time.Millisecond
)

// receive reads the next request. Its size is checked, and the start of it has
// arrived, before any memory is set aside for it.
func (c *conn) receive() (*request, error) {
	head, err := c.peek(sizeBytes)
	if err != nil {
		return nil, err
	}
	size := int(int32(binary.BigEndian.Uint32(head)))
	if size < fixedHeaderBytes {
		return nil, fmt.Errorf("%w: a frame of %d bytes", errMalformed, size)
	}
	if head, err = c.peek(sizeBytes + fixedHeaderBytes); err != nil {
		return nil, err
	}
	header := kbin.Reader{Src: head[sizeBytes:]}
	key := kmsg.Key(header.Int16())
	r := &request{conn: c, api: c.apis[key], version: header.Int16(), correlationID: header.Int32(), began: time.Now()}
	switch {
	case r.api == nil:
		return nil, fmt.Errorf("%w: key %d (%s); is the client using TLS, SASL or another protocol?", errUnserved, key, key.Name())
	case size > r.api.maxFrameBytes:
		return nil, fmt.Errorf("%w: %s has %d bytes, and the limit is %d", errOversized, key.Name(), size, r.api.maxFrameBytes)
	case r.version < r.api.minVersion, r.version > r.api.maxVersion && key != kmsg.ApiVersions:
		return nil, fmt.Errorf("%w: %s v%d", errUnserved, key.Name(), r.version)
	}
	if err := c.requireLogin(r.api); err != nil {
		return nil, err
	}
	if err := r.awaitTurn(); err != nil {
		return nil, err
	}
	if _, err := c.peek(min(sizeBytes+size, readAheadBytes)); err != nil {
		return nil, err
	}
	_, _ = c.in.Discard(sizeBytes + fixedHeaderBytes) // they were peeked
	if err = r.readBody(size - fixedHeaderBytes); err == nil {
		err = r.readHeader()
	}
	if err != nil {
		r.unclaim()
		return nil, err
	}
	return r, nil
}

// peek waits for n bytes, for as long as a connection may be idle.
func (c *conn) peek(n int) ([]byte, error) {
	for {
		if c.in.Buffered() < n {
			_ = c.socket.SetReadDeadline(time.Now().Add(idleLimit)) // if it fails, so does the read
		}
		b, err := c.in.Peek(n)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return b, err
		}
		if last := c.lastAnswered.Load(); last != busy && time.Since(time.Unix(last, 0)) >= idleLimit {
			return nil, err
		}
	}
}

func (r *request) readBody(size int) error {
	pool := r.broker.Budget().Requests
	if r.api.key == kmsg.Produce || size > freeFrameBytes {
		claim := memory.Footprint(size)
		// Large frames arrive one at a time, so that those that never arrive
		// cannot keep the pool from everyone else.
		if claim > pool.Size()/8 {
			if err := r.largeFrame.Acquire(r.ctx, 1); err != nil {
				return err
			}
			defer r.largeFrame.Release(1)
		}
		if err := pool.Acquire(r.ctx, claim); err != nil {
			return err
		}
		r.claimed = claim
	}
	if r.api.key == kmsg.Produce {
		r.buffer = memory.Get(size)
		r.body = r.buffer.Bytes
	} else {
		r.body = make([]byte, size)
	}
	rest := r.body
	if r.in.Buffered() >= size {
		_, err := r.in.Read(rest)
		return err
	}
	contended := func() bool { return r.claimed > 0 && pool.Waiting()+r.largeFrame.Waiting() > 0 }
	return transfer("sending a request", r.socket.SetReadDeadline, contended, func() (moved bool, err error) {
		for len(rest) > 0 && err == nil {
			var n int
			n, err = r.in.Read(rest)
			rest, moved = rest[n:], moved || n > 0
		}
		return moved, err
	})
}

// readHeader takes the client id and tagged fields off the front of the body.
func (r *request) readHeader() error {
	if r.version > r.api.maxVersion { // an ApiVersions whose layout is unknown
		return nil
	}
	header := kbin.Reader{Src: r.body}
	if id := header.Span(max(0, int(header.Int16()))); string(id) != r.lastClientID {
		r.lastClientID = string(id)
	}
	if r.flexible() {
		skipTags(&header)
	}
	if !header.Ok() {
		return r.malformed()
	}
	r.clientID, r.body = r.lastClientID, header.Src
	r.caller.Introduce("kafka", r.clientID)
	return nil
}

// unclaim gives up the request's body and its share of the budget. Only the
// reading goroutine may call it.
func (r *request) unclaim() {
	if r.buffer != nil {
		r.buffer.Release()
	}
	if r.claimed > 0 {
		r.broker.Budget().Requests.Release(r.claimed)
	}
	r.body, r.buffer, r.claimed = nil, nil, 0
}

// send writes buffers with as few system calls as it can. contended reports
// whether others are waiting for the memory that they lie in.
func (c *conn) send(buffers net.Buffers, contended func() bool) error {
	if c.tls != nil {
		return c.tls.send(buffers, contended)
	}
	return transfer("reading a response", c.socket.SetWriteDeadline, contended, func() (bool, error) {
		n, err := buffers.WriteTo(c.socket)
		return n > 0, err
	})
}

// transfer calls move, which goes on until it is done or meets the deadline,
// for as long as the client keeps up.
func transfer(what string, setDeadline func(time.Time) error, contended func() bool, move func() (moved bool, err error)) error {
	began := time.Now()
	for now, lastMoved := began, began; ; {
		_ = setDeadline(now.Add(transferCheck)) // if it fails, so does move
		moved, err := move()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if now = time.Now(); moved {
			lastMoved = now
		}
		stall, whole := stallLimit, transferLimit
		if contended() {
			stall, whole = contendedStallLimit, contendedTransferLimit
		}
		if now.Sub(lastMoved) >= stall || now.Sub(began) >= whole {
			return fmt.Errorf("%w: the client spent %s %s", errStalled, now.Sub(began).Round(time.Second), what)
		}
	}
}
