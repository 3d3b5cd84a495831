package httpapi

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

// identify says who is asking, which may be nobody.
func (s *server) identify(r *http.Request) (access.Principal, error) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // a client without one matches no ACL's host
	return access.Anonymous(from.Addr()), nil
}

// admit returns a request's caller, in the namespace that its path names. It comes
// before the request is given a place, or its body is read.
func (s *server) admit(ctx context.Context, e endpoint, r *http.Request) (*broker.Caller, error) {
	principal, err := s.identify(r)
	switch {
	case err != nil:
		return nil, err
	case principal.Nobody() && !e.open:
		return nil, refuse(api.Unauthenticated, "this route needs a login")
	case s.Broker == nil && !principal.Unrestricted():
		return nil, refuse(api.Unavailable, "the node is starting, and cannot check rights yet")
	}
	if r.PathValue("namespace") == "" {
		return s.Broker.As(principal, ""), nil
	}
	caller := s.Broker.As(principal, r.PathValue("tenant")+"/"+r.PathValue("namespace"))
	return caller, caller.Enter(ctx)
}

// Route is an operation that is served.
type Route struct {
	Method, Path string
	NeedsLogin   bool
}

// Routes returns every one.
func Routes() []Route {
	return translate(new(server).routes(), func(r route) Route { return Route{r.method, r.path, !r.open && r.plain == nil} })
}
