package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/login"
)

// loginLimit is how long a client may take over the TLS handshake and the start of
// SASL, and again over each later SASL message.
const loginLimit = 10 * time.Second

// admission is a connection's login. It belongs to the reading goroutine.
type admission struct {
	peer *login.Peer
	// login is nil until SASL ends or, without SASL, until a request needs one.
	login     *login.Login
	stopWatch func()
	// exchange is not nil in the middle of SASL.
	exchange  *login.Exchange
	mechanism string
	// dawdling closes the connection, and runs while the server waits for a login.
	dawdling *time.Timer
}

// greet begins a connection, whose caller is nobody.
func (c *conn) greet() error {
	c.caller, c.stopWatch = c.broker.As(access.Principal{}, ""), func() {}
	c.dawdling = time.AfterFunc(loginLimit, func() { c.sever(fmt.Errorf("%w: no login within %s", errNoLogin, loginLimit)) })
	c.peer = login.NewPeer(c.socket)
	if c.tls != nil {
		if err := c.tls.handshake(); err != nil {
			return err
		}
		c.peer = login.NewPeer(c.tls.conn)
	}
	if !c.logins.Required() || c.peer.Certified() {
		c.dawdling.Stop() // It needs no SASL, and so may be idle.
	}
	return nil
}

func (c *conn) endLogin() {
	c.dawdling.Stop()
	c.stopWatch()
}

// sever ends the connection from another goroutine.
func (c *conn) sever(why error) {
	c.dropped(c.socket, why)
	c.cancel()
	c.socket.Close()
}

// requireLogin comes before the body of a request is read.
func (c *conn) requireLogin(a *api) error {
	switch {
	case a.open:
		return nil
	case c.exchange != nil:
		return fmt.Errorf("%w: %s in the middle of SASL", errNoLogin, a.key.Name())
	case c.login != nil:
		return nil
	}
	implicit, err := c.logins.Implicit(c.ctx, c.peer)
	if err == nil {
		err = c.become(implicit)
	}
	if err != nil {
		return fmt.Errorf("%w: %s: %w", errNoLogin, a.key.Name(), err)
	}
	return nil
}

var errAnotherUser = errors.New("logging in again cannot change the user or the namespace")

// become gives the connection a login, or renews the one that it has.
func (c *conn) become(next *login.Login) error {
	who, was := next.Principal, c.caller.Principal()
	switch {
	case c.login == nil:
		caller := c.broker.As(who, cmp.Or(next.Namespace, c.listeners[c.listener].Namespace))
		if next.Namespace != "" {
			if err := caller.Enter(c.ctx); err != nil {
				return err
			}
		}
		c.caller = caller
	case who.FullName() != was.FullName() || who.External != was.External || next.Namespace != c.login.Namespace:
		return errAnotherUser
	case !slices.Equal(who.Roles, was.Roles):
		c.caller = c.broker.As(who, c.caller.Namespace())
	}
	c.endLogin()
	c.login = next
	c.stopWatch = c.logins.Watch(next, func(why error) { c.sever(fmt.Errorf("%w: %s: %w", errLoginEnded, who.FullName(), why)) })
	return nil
}
