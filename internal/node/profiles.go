package node

import (
	"fmt"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"

	"github.com/millrace-io/millrace/internal/protocol/httpapi"
)

// guardedProfiles asks for a login if the API does, since loopback is shared with the
// machine's other users, and in Kubernetes with whoever may forward a port.
func (n *Node) guardedProfiles() http.Handler {
	open := profiles()
	if !n.config.Auth {
		return open
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.api.Load() == nil {
			http.Error(w, "the node is starting, and cannot check logins yet", http.StatusServiceUnavailable)
			return
		}
		httpapi.ForOperators(httpapi.Config{Broker: n.broker, Auth: true, Logins: n.logins, Logger: n.logger}, open).ServeHTTP(w, r)
	})
}

// profiles serves what `go tool pprof` and `go tool trace` ask for. Importing
// net/http/pprof would also publish them on the default mux of any program that
// embeds the server.
func profiles() http.Handler {
	mux := http.NewServeMux()
	record := func(start func(http.ResponseWriter) error, stop func()) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			seconds, err := strconv.Atoi(r.FormValue("seconds"))
			if err != nil || seconds < 1 {
				seconds = 30
			}
			if err := start(w); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
				return
			}
			defer stop()
			select {
			case <-time.After(time.Duration(min(seconds, 600)) * time.Second):
			case <-r.Context().Done():
			}
		}
	}
	mux.Handle("GET /debug/pprof/profile", record(func(w http.ResponseWriter) error { return pprof.StartCPUProfile(w) }, pprof.StopCPUProfile))
	mux.Handle("GET /debug/pprof/trace", record(func(w http.ResponseWriter) error { return trace.Start(w) }, trace.Stop))
	mux.HandleFunc("GET /debug/pprof/{name...}", func(w http.ResponseWriter, r *http.Request) {
		profile := pprof.Lookup(r.PathValue("name"))
		if profile == nil {
			http.Error(w, "try profile, trace, heap, allocs or goroutine under /debug/pprof/", http.StatusNotFound)
			return
		}
		detail, _ := strconv.Atoi(r.FormValue("debug"))
		if err := profile.WriteTo(w, detail); err != nil {
			fmt.Fprintln(w, err)
		}
	})
	return mux
}
