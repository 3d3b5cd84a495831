package logins_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/certs/certstest"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// watchEnd opens a stream of each kind, and returns a check that both end for a reason.
func (r rig) watchEnd(header http.Header, topic string) (ended func(reason string)) {
	t, watch := r.t, "/v1/namespaces/public/default/%s?topic="+topic
	events := r.open(r.httpClient(), header, "GET", fmt.Sprintf(watch, "events"), nil) //nolint:bodyclose // ended does.
	//nolint:bodyclose // Dial closes it.
	socket, _, err := websocket.Dial(t.Context(), "wss://"+r.HTTP+fmt.Sprintf(watch, "socket"), &websocket.DialOptions{HTTPClient: r.httpClient(), HTTPHeader: header})
	if err != nil || events.StatusCode != http.StatusOK {
		t.Fatalf("got %v and status %d", err, events.StatusCode)
	}
	return func(reason string) {
		t.Helper()
		defer events.Body.Close()
		defer socket.CloseNow() //nolint:errcheck // It is already closed.
		want := `{"code":"unauthenticated","message":"the login ` + reason
		if text, err := io.ReadAll(events.Body); err != nil || !strings.Contains(string(text), want) {
			t.Errorf("the events ended with %q, %v", text, err)
		}
		if _, frame, err := socket.Read(t.Context()); err != nil || !strings.Contains(string(frame), want) {
			t.Errorf("the socket got %q, %v", frame, err)
		}
		if _, _, err := socket.Read(t.Context()); err == nil {
			t.Error("the socket is still open")
		}
	}
}

func testRevocation(t *testing.T, r rig) {
	const user = "revoked"
	r.asAdmin(201, "POST", topicsPath, api.NewTopic{Name: user})
	r.asAdmin(201, "POST", "/v1/namespaces/public/default/queues", api.NewQueue{NewTopic: api.NewTopic{Name: user}})
	password := r.newUser(user, "reader")
	deleted, kept := r.newToken(user, 0), r.newToken(user, 0)
	bystander := r.wire()
	bystander.plain("token", kept.Token)

	ends := func(name, secret, reason string, cause func()) {
		t.Helper()
		w := r.wire()
		w.plain(name, secret)
		w.isServed()
		ended := r.watchEnd(basic(name, secret), user)
		cause()
		// This outlasts the cause, unless that has already taken effect.
		r.want(401, basic(name, secret), "POST", "/v1/namespaces/public/default/queues/"+user+"/receive?wait=30s", nil)
		w.isClosed()
		ended(reason)
	}
	ends("token", r.newToken(user, shortLife).Token, "has expired", func() {})
	ends("token", deleted.Token, "was revoked", func() { r.asAdmin(200, "DELETE", userPath(user)+"/tokens/"+deleted.ID, nil) })
	ends(user, password, "was revoked", func() { r.asAdmin(200, "PATCH", userPath(user), api.UserChange{Password: new("another")}) })
	bystander.isServed()
	ends("token", kept.Token, "was revoked", func() { r.asAdmin(200, "DELETE", userPath(user), nil) })
	bystander.isClosed()
}

func testCertificates(t *testing.T, r rig) {
	const user = "acme/certified"
	r.asAdmin(201, "POST", "/v1/users", api.NewUser{Name: user, Roles: []string{"writer"}})
	holder := r.with(r.authority.Issue(t, user))
	if got := parse[api.Session](holder.want(200, nil, "GET", "/v1/session", nil)).User; got == nil || got.Name != user || got.Method != "certificate" {
		t.Fatalf("got %+v", got)
	}
	w := holder.wire().isServed()

	// One that names no user is only TLS, and leaves the login to SASL.
	nameless := r.with(r.authority.Issue(t, "nobody"))
	nameless.want(401, nil, "GET", "/v1/server", nil)
	refused, viaSASL := nameless.wire(), nameless.wire()
	refused.send(&kmsg.MetadataRequest{Version: 1})
	refused.isClosed()
	viaSASL.plain("admin", r.admin)
	viaSASL.isServed()

	for what, forged := range map[string]rig{
		"another authority's": r.with(certstest.New(t).Issue(t, user)),
		"an expired":          r.with(r.authority.IssueUntil(t, user, time.Now().Add(-time.Minute))),
	} {
		if resp, err := forged.httpClient().Get("https://" + r.HTTP + "/v1/server"); err == nil {
			resp.Body.Close()
			t.Errorf("%s certificate got status %d", what, resp.StatusCode)
		}
	}
	r.with(r.authority.IssueUntil(t, user, time.Now().Add(shortLife))).wire().isServed().isClosed()
	w.isServed()
	r.asAdmin(200, "DELETE", userPath(user), nil)
	w.isClosed()
	holder.want(401, nil, "GET", "/v1/server", nil)
}

func testReload(t *testing.T, r rig) {
	open := r.wire()
	open.plain("admin", r.admin)
	next := r.authority.Issue(t, "second", r.host)
	for from, to := range map[string]string{next.Cert: r.files.Cert, next.Key: r.files.Key} {
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
	}
	for _, address := range []string{r.Kafka, r.HTTP} {
		proc.Eventually(t, func() error {
			conn := must(r.dial(t.Context(), "tcp", address))
			defer conn.Close()
			if name := conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName; name != "second" {
				return fmt.Errorf("%s still shows the %s certificate", address, name)
			}
			return nil
		})
	}
	open.isServed()
}
