package millrace_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/client"
	"github.com/millrace-io/millrace/millracetest"
)

// directory knows one user, for as long as she is employed.
type directory struct {
	employed context.Context
	asked    atomic.Int64
}

func (d *directory) Authenticate(_ context.Context, c millrace.Credentials) (millrace.Identity, error) {
	d.asked.Add(1)
	switch {
	case c.User == "offline":
		return millrace.Identity{}, millrace.ErrUnavailable
	case c.User != "ann":
		return millrace.Identity{}, millrace.ErrUnrecognized
	case c.Password.Reveal() != "from-the-directory":
		return millrace.Identity{}, errors.New("the directory refused")
	}
	return millrace.Identity{Name: "ann", Roles: []string{"admin"}, Lifetime: d.employed}, nil
}

func TestAProgramAddsItsOwnLogins(t *testing.T) {
	employed, dismiss := context.WithCancel(t.Context())
	defer dismiss()
	d := &directory{employed: employed}
	server := millracetest.StartWith(t, millrace.Config{Auth: true, AdminPassword: "first", Authenticators: []millrace.Authenticator{d}})
	ensure := func(user, password string) (client.Queue, error) {
		c, err := client.New(client.Config{Server: server.HTTPURL(), User: user, Password: password})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		return c.EnsureQueue(t.Context(), "jobs", client.Terms{})
	}
	for _, c := range []struct{ user, password, code string }{
		{"admin", "first", ""}, {"ann", "from-the-directory", ""},
		{"ann", "wrong", "unauthenticated"}, {"bob", "any", "unauthenticated"}, {"offline", "any", "unavailable"},
	} {
		if _, err := ensure(c.user, c.password); client.Code(err) != c.code || (c.code == "" && err != nil) {
			t.Errorf("%s: got %v, want %q", c.user, err, c.code)
		}
	}

	asked := d.asked.Load()
	kafka, err := kgo.NewClient(kgo.SeedBrokers(server.KafkaAddr()), kgo.SASL(plain.Auth{User: "ann", Pass: "from-the-directory"}.AsMechanism()))
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.Close()
	if err := kafka.ProduceSync(t.Context(), &kgo.Record{Topic: "queue.jobs", Value: []byte("x")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	defer browser.CloseIdleConnections()
	status := func(resp *http.Response, err error) int {
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		return resp.StatusCode
	}
	status(browser.Post(server.HTTPURL()+"/v1/session", "application/json", strings.NewReader(`{"user":"ann","password":"from-the-directory"}`))) //nolint:bodyclose // status does.
	topics := func() int { return status(browser.Get(server.HTTPURL() + "/v1/namespaces/public/default/topics")) }                                //nolint:bodyclose // status does.
	if got := topics(); got != http.StatusOK || d.asked.Load() != asked {
		t.Fatalf("got status %d, and the directory was asked %d more times", got, d.asked.Load()-asked)
	}

	dismiss()
	if _, err := ensure("ann", "from-the-directory"); client.Code(err) != "unauthenticated" || topics() != http.StatusUnauthorized {
		t.Fatalf("after revocation, got %v and status %d", err, topics())
	}
}
