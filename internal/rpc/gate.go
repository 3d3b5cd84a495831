package rpc

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// tlsHandshake is the first byte of every TLS connection, and of no HTTP request.
const tlsHandshake = 0x16

// gate is the peer port's listener. It decides on a connection beneath HTTP, so a
// stranger reaches neither a call nor etcd.
type gate struct {
	net.Listener
	trust *Trust
}

func (g gate) Accept() (net.Conn, error) {
	conn, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &gatedConn{Conn: conn, trust: g.trust}, nil
}

// gatedConn learns at its first Read whether it carries TLS, so that a slow caller
// holds up no other.
type gatedConn struct {
	net.Conn
	trust *Trust
	// stream is nil until the caller has been let in.
	stream  atomic.Pointer[net.Conn]
	refusal error
}

func (c *gatedConn) Read(p []byte) (int, error) {
	if c.stream.Load() == nil && c.refusal == nil {
		c.refusal = c.admit()
	}
	if c.refusal != nil {
		return 0, io.EOF // net/http would answer any other error, in the clear
	}
	return (*c.stream.Load()).Read(p)
}

func (c *gatedConn) Write(p []byte) (int, error) {
	if stream := c.stream.Load(); stream != nil {
		return (*stream).Write(p)
	}
	return 0, net.ErrClosed
}

func (c *gatedConn) admit() error {
	if c.trust != nil {
		defer time.AfterFunc(headerTimeout, func() { c.Conn.Close() }).Stop()
	}
	first := make([]byte, 1)
	if _, err := io.ReadFull(c.Conn, first); err != nil {
		return err
	}
	var stream net.Conn = rereadConn{c.Conn, io.MultiReader(bytes.NewReader(first), c.Conn)}
	if first[0] == tlsHandshake {
		secure := tls.Server(stream, c.trust.serverConfig())
		if err := secure.Handshake(); err != nil {
			c.linger()
			return err
		}
		stream = secure
	} else if c.trust != nil {
		const body = `{"message":"it admits only nodes that have its cluster secret or a peer certificate, and this one has neither","codes":["rpc.untrusted"]}`
		fmt.Fprintf(c.Conn, "HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		c.linger()
		return ErrUntrusted
	}
	c.stream.Store(&stream)
	return nil
}

// linger lets a refusal arrive. Closing with input unread would reset the connection.
func (c *gatedConn) linger() {
	_ = c.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.CopyN(io.Discard, c.Conn, maxFailureBytes)
}

type rereadConn struct {
	net.Conn
	reader io.Reader
}

func (c rereadConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
