package httpapi

import (
	"context"
	"net/http"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/login"
)

// admit returns a request's caller, in the namespace that its path names. It comes
// before the request is given a place, or its body is read.
func (s *server) admit(ctx context.Context, who *login.Login, r *http.Request) (*broker.Caller, error) {
	var principal access.Principal // On an open route it may be nobody.
	if who != nil {
		principal = who.Principal
	}
	if r.PathValue("namespace") == "" {
		return s.Broker.As(principal, ""), nil
	}
	caller := s.Broker.As(principal, r.PathValue("tenant")+"/"+r.PathValue("namespace"))
	if s.Broker != nil {
		caller.Introduce("http", product(r))
	}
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
