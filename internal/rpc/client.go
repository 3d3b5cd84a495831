package rpc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	dialTimeout       = 3 * time.Second
	clientIdleTimeout = time.Minute
	maxIdlePerNode    = 32
)

var errClientClosed = errors.New("this node is stopping")

// Client calls other nodes, and keeps connections to them for reuse.
type Client struct {
	cluster   string
	dial      func(ctx context.Context, addr string) (net.Conn, error)
	transport *http.Transport
	ctx       context.Context
	cancel    context.CancelFunc
}

// NewClient returns a client for the given cluster. A nil dial means plain TCP.
func NewClient(clusterID uint64, dial func(ctx context.Context, addr string) (net.Conn, error)) *Client {
	if dial == nil {
		dial = (*Trust)(nil).Dial
	}
	c := &Client{cluster: formatCluster(clusterID), dial: dial}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.transport = &http.Transport{
		DialContext:         func(ctx context.Context, _, addr string) (net.Conn, error) { return c.connect(ctx, addr) },
		MaxIdleConnsPerHost: maxIdlePerNode,
		IdleConnTimeout:     clientIdleTimeout,
		DisableCompression:  true,
	}
	return c
}

// Close fails the calls in progress and all later ones. Streams belong to
// those who opened them, and stay open.
func (c *Client) Close() {
	c.cancel()
	c.transport.CloseIdleConnections()
}

// bind returns a context that also ends when the client is closed.
func (c *Client) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if c.ctx.Err() != nil {
		cancel(errClientClosed)
	}
	stop := context.AfterFunc(c.ctx, func() { cancel(errClientClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (c *Client) connect(ctx context.Context, addr string) (net.Conn, error) {
	ctx, release := c.bind(ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return c.dial(ctx, addr)
}

func (c *Client) newRequest(ctx context.Context, addr, name string, req any) (*http.Request, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return nil, fmt.Errorf("encode the request of %s: %w", name, err)
	}
	return c.post(ctx, addr, name, bytes.NewReader(body))
}

func (c *Client) post(ctx context.Context, addr, name string, body io.Reader) (*http.Request, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+addr+"/"+name, body)
	if err != nil {
		return nil, unreachable(addr, name, err)
	}
	r.Header.Set(versionHeader, version)
	r.Header.Set(clusterHeader, c.cluster)
	return r, nil
}

// exchange makes a call, and reads its reply into the slice that space returns.
func (c *Client) exchange(ctx context.Context, addr, name string, req any, space func(n int64) []byte) ([]byte, error) {
	ctx, release := c.bind(ctx)
	defer release()
	r, err := c.newRequest(ctx, addr, name, req)
	if err != nil {
		return nil, err
	}
	return c.roundTrip(r, addr, name, space)
}

func (c *Client) roundTrip(r *http.Request, addr, name string, space func(n int64) []byte) ([]byte, error) {
	resp, err := c.transport.RoundTrip(r)
	if err != nil {
		return nil, unreachable(addr, name, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || resp.ContentLength < 0 {
		return nil, readFailure(resp, addr, name)
	}
	body := space(resp.ContentLength)
	if int64(len(body)) < resp.ContentLength {
		return nil, fmt.Errorf("call %s at %s: a reply of %d bytes is too long", name, addr, resp.ContentLength)
	}
	body = body[:resp.ContentLength]
	if _, err := io.ReadFull(resp.Body, body); err != nil {
		return nil, unreachable(addr, name, err)
	}
	return body, nil
}

// Call calls a handler added by Handle or HandleOpen.
func Call[Resp any](ctx context.Context, c *Client, addr, name string, req any) (Resp, error) {
	var resp Resp
	body, err := c.exchange(ctx, addr, name, req, func(n int64) []byte {
		if n > MaxJSONBytes {
			return nil
		}
		return make([]byte, n)
	})
	if err != nil {
		return resp, err
	}
	if err := json.Unmarshal(body, &resp); err != nil {
		return resp, unreachable(addr, name, fmt.Errorf("decode the reply: %w", err))
	}
	return resp, nil
}

// CallBytes calls a handler added by HandleBytes, and returns how much of into
// the reply filled. A reply longer than into is an error.
func CallBytes(ctx context.Context, c *Client, addr, name string, req any, into []byte) (int, error) {
	body, err := c.exchange(ctx, addr, name, req, func(int64) []byte { return into })
	return len(body), err
}

// Stream calls a handler added by HandleStream, and returns the dialled
// connection itself, which the caller must close. The context bounds only the
// opening.
func Stream(ctx context.Context, c *Client, addr, name string, req any) (net.Conn, error) {
	ctx, release := c.bind(ctx)
	defer release()
	r, err := c.newRequest(ctx, addr, name, req)
	if err != nil {
		return nil, err
	}
	conn, err := c.connect(ctx, addr)
	if err != nil {
		return nil, unreachable(addr, name, err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = handshake(conn, r, addr, name)
	if !stop() {
		err = unreachable(addr, name, context.Cause(ctx))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func handshake(conn net.Conn, r *http.Request, addr, name string) error {
	if err := r.Write(conn); err != nil {
		return unreachable(addr, name, err)
	}
	resp, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxFailureBytes)}), r)
	if err != nil {
		return unreachable(addr, name, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSwitchingProtocols {
		return readFailure(resp, addr, name)
	}
	return nil
}

// byteReader reads a byte at a time, so that a buffer above it takes nothing
// that belongs to the stream.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }
