package httpapi

import (
	"net/http"

	"github.com/millrace-io/millrace/internal/access"
)

// ForOperators puts next behind the API's logins, and admits only those who may alter
// the cluster. Of config it uses Broker, Auth, Logins, Hosts and Logger.
func ForOperators(config Config, next http.Handler) http.Handler {
	s := &server{Config: config, guard: newGuard(config.Hosts)}
	s.measures = newRequestMetrics(s)
	return s.guarded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := s.identify(r.Context(), r, false)
		if err == nil {
			err = s.Broker.As(who.Principal, "").Check(access.Alter, access.OnCluster())
		}
		if err != nil {
			s.fail(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	}))
}
