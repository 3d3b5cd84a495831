package sim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// windowBytes is how much a connection holds before writes wait.
const windowBytes = 256 << 10

var (
	errRefused = errors.New("connection refused")
	errReset   = errors.New("connection reset by peer")
)

// network behaves as TCP does: bytes arrive late but in order, and those that
// meet a cut link wait for it to mend.
type network struct {
	dice    *dice
	latency time.Duration

	mu    sync.Mutex
	hosts map[string]*host
	cuts  map[cut]int
	conns map[*conn]bool
}

// cut stops the packets from one address to another or, like a firewall, only
// the connections that the first makes to the second.
type cut struct {
	from, to string
	firewall bool
}

// host is one process's place on the network, and its listener.
type host struct {
	network *network
	address string
	backlog chan net.Conn
	closed  chan struct{}
	dead    bool
	// silent is a machine without power, which does not even refuse.
	silent bool
}

func newNetwork(d *dice, latency time.Duration) *network {
	return &network{dice: d, latency: latency, hosts: map[string]*host{}, cuts: map[cut]int{}, conns: map[*conn]bool{}}
}

// update makes a change that any connection may be waiting for.
func (n *network) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	for c := range n.conns {
		c.changed.Broadcast()
	}
}

func (n *network) sever(cuts ...cut) (mend func()) {
	add := func(delta int) {
		n.update(func() {
			for _, c := range cuts {
				n.cuts[c] += delta
			}
		})
	}
	add(1)
	return func() { add(-1) }
}

func (n *network) passes(from, to string, fromDialled bool) bool {
	firewall := cut{from, to, true}
	if !fromDialled {
		firewall = cut{to, from, true}
	}
	return n.cuts[cut{from, to, false}] == 0 && n.cuts[firewall] == 0
}

func (n *network) attach(address string) *host {
	h := &host{network: n, address: address, backlog: make(chan net.Conn, 1024), closed: make(chan struct{})}
	n.update(func() {
		if before := n.hosts[address]; before != nil {
			before.silent = false
		}
		n.hosts[address] = h
	})
	return h
}

func (h *host) die(silently bool) { h.network.update(func() { h.dead, h.silent = true, silently }) }

func (h *host) Addr() net.Addr { return &net.UnixAddr{Name: h.address} }

func (h *host) Accept() (net.Conn, error) {
	select {
	case c := <-h.backlog:
		return c, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *host) Close() error {
	close(h.closed)
	return nil
}

func (h *host) dial(ctx context.Context, address string) (net.Conn, error) {
	const resend = 200 * time.Millisecond
	for wait := h.network.dice.upTo(2 * h.network.latency); ; wait = resend {
		if !sleep(ctx, wait) {
			return nil, ctx.Err()
		}
		if c, err := h.connect(address); c != nil || err != nil {
			return c, err
		}
	}
}

// connect returns nothing if no answer comes.
func (h *host) connect(address string) (net.Conn, error) {
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	to := n.hosts[address]
	switch {
	case h.dead:
		return nil, errReset
	case !n.passes(h.address, address, true) || !n.passes(address, h.address, false) || (to != nil && to.silent):
		return nil, nil
	case to == nil || to.dead || len(to.backlog) == cap(to.backlog):
		return nil, errRefused
	}
	near, far := &conn{host: h, dialled: true}, &conn{host: to}
	near.peer, far.peer = far, near
	near.changed.L, far.changed.L = &n.mu, &n.mu
	n.conns[near], n.conns[far] = true, true
	to.backlog <- far
	return near, nil
}

// conn is one end of a connection. The network's mutex guards it.
type conn struct {
	host    *host
	peer    *conn
	dialled bool

	changed         sync.Cond
	inbox           []packet
	inboxBytes      int
	closed          bool
	readBy, writeBy time.Time
}

type packet struct {
	due   time.Time
	bytes []byte
}

// wait returns after a change, or at the earliest of the times that are to come.
func (c *conn) wait(times ...time.Time) {
	for _, t := range times {
		if d := time.Until(t); d > 0 {
			defer time.AfterFunc(d, func() {
				c.changed.L.Lock()
				defer c.changed.L.Unlock()
				c.changed.Broadcast()
			}).Stop()
		}
	}
	c.changed.Wait()
}

func (c *conn) usable(deadline time.Time) error {
	switch {
	case c.closed:
		return net.ErrClosed
	case c.host.dead:
		return errReset
	case !deadline.IsZero() && !time.Now().Before(deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *conn) hears() bool {
	return c.host.network.passes(c.peer.host.address, c.host.address, !c.dialled)
}

func (c *conn) knowsPeerGone() bool {
	return c.hears() && !c.peer.host.silent && (c.peer.closed || c.peer.host.dead)
}

func (c *conn) Read(into []byte) (int, error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for {
		if err := c.usable(c.readBy); err != nil {
			return 0, err
		}
		switch {
		case len(c.inbox) == 0 && c.knowsPeerGone():
			return 0, io.EOF
		case len(c.inbox) == 0 || !c.hears():
			c.wait(c.readBy)
		case time.Now().Before(c.inbox[0].due):
			c.wait(c.readBy, c.inbox[0].due)
		default:
			n := copy(into, c.inbox[0].bytes)
			if c.inbox[0].bytes = c.inbox[0].bytes[n:]; len(c.inbox[0].bytes) == 0 {
				c.inbox = c.inbox[1:]
			}
			if c.inboxBytes >= windowBytes {
				c.peer.changed.Broadcast()
			}
			c.inboxBytes -= n
			return n, nil
		}
	}
}

func (c *conn) Write(b []byte) (int, error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for n, to := c.host.network, c.peer; ; c.wait(c.writeBy) {
		if err := c.usable(c.writeBy); err != nil {
			return 0, err
		}
		if c.knowsPeerGone() {
			return 0, errReset
		}
		if to.inboxBytes < windowBytes {
			to.inbox = append(to.inbox, packet{time.Now().Add(n.dice.upTo(n.latency)), bytes.Clone(b)})
			to.inboxBytes += len(b)
			to.changed.Broadcast()
			return len(b), nil
		}
	}
}

func (c *conn) set(change func()) error {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	change()
	c.changed.Broadcast()
	return nil
}

func (c *conn) Close() error {
	return c.set(func() {
		c.closed = true
		delete(c.host.network.conns, c)
		c.peer.changed.Broadcast()
	})
}

func (c *conn) SetDeadline(t time.Time) error      { return c.set(func() { c.readBy, c.writeBy = t, t }) }
func (c *conn) SetReadDeadline(t time.Time) error  { return c.set(func() { c.readBy = t }) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.set(func() { c.writeBy = t }) }
func (c *conn) LocalAddr() net.Addr                { return c.host.Addr() }
func (c *conn) RemoteAddr() net.Addr               { return c.peer.host.Addr() }
