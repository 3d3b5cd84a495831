package httpapi

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/api"
)

// guard keeps web pages from using a node through their visitor's browser.
//
// A page of another origin can read no answer, since none carries a CORS header,
// and its requests are refused by their origin. A page whose own name is made to
// resolve to the node (DNS rebinding) passes for the same origin, and is refused
// by that name.
type guard struct {
	crossOrigin http.CrossOriginProtection
	hosts       []string
}

func newGuard(hosts []string) *guard {
	g := &guard{hosts: []string{"localhost"}}
	if machine, err := os.Hostname(); err == nil {
		g.hosts = append(g.hosts, hostName(machine))
	}
	for _, host := range hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	return g
}

func (s *server) guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.guard.check(r); err != nil {
			s.fail(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g *guard) check(r *http.Request) error {
	// The check passes every GET, but one that opens a stream leases messages.
	asChange := *r
	asChange.Method = http.MethodPost
	if g.crossOrigin.Check(&asChange) != nil {
		return refuse(api.ForbiddenOrigin, "a web page of another origin may not use this API")
	}
	// Off loopback, programs reach a node by names that it cannot know.
	if host := hostName(r.Host); !g.knows(host) && (overLoopback(r) || fromBrowser(r)) {
		return refuse(api.ForbiddenOrigin, "this node is not known as %.200q: use its IP address, or start it with --advertise and that name", host)
	}
	return nil
}

func (g *guard) knows(host string) bool {
	_, notAddress := netip.ParseAddr(host)
	return notAddress == nil || host == "" || slices.Contains(g.hosts, host)
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

func overLoopback(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return !ok || local.IP.IsLoopback()
}

// fromBrowser covers a container's published port, where a local browser's
// connection is not a loopback one. No page can make a change without an Origin.
func fromBrowser(r *http.Request) bool {
	return r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" || strings.HasPrefix(r.UserAgent(), "Mozilla/")
}

// provesOrigin is false of a GET that check cannot judge: over plain HTTP to another
// machine, a browser fetches any page's image without saying whose it is.
func provesOrigin(r *http.Request) bool {
	return !fromBrowser(r) || r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != ""
}
