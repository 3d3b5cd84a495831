//go:build long && linux

package differential

import (
	"encoding/binary"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// conn sends requests at exactly the version that they carry, which client
// libraries do not. It connects when first used, and again after a failure.
type conn struct {
	address string
	socket  net.Conn
}

func (c *conn) close() {
	if c.socket != nil {
		c.socket.Close()
		c.socket = nil
	}
}

func (c *conn) exchange(req kmsg.Request) (kmsg.Response, error) {
	if err := c.send(req); err != nil {
		return nil, err
	}
	return c.receive(req)
}

func (c *conn) send(req kmsg.Request) (err error) {
	if c.socket == nil {
		if c.socket, err = net.Dial("tcp", c.address); err != nil {
			return err
		}
	}
	_ = c.socket.SetDeadline(time.Now().Add(proc.Patience)) // if it fails, so does the write
	if _, err = c.socket.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("differential")).AppendRequest(nil, req, 1)); err != nil {
		c.close()
	}
	return err
}

func (c *conn) receive(req kmsg.Request) (_ kmsg.Response, err error) {
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	var head [8]byte // size and correlation id
	if _, err := io.ReadFull(c.socket, head[:]); err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(head[:])-4)
	if _, err := io.ReadFull(c.socket, body); err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:] // no tagged fields
	}
	return resp, resp.ReadFrom(body)
}
