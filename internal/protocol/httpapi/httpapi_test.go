package httpapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/protocol/httpapi"
)

// These tests have no broker, so a request that got past its checks would panic.
// The routes themselves are tested on whole servers, in package cli and test/web.

const topics = "/v1/namespaces/public/default/topics"

func newHandler() http.Handler {
	return httpapi.New(httpapi.Config{
		Gatherer: prometheus.NewRegistry(),
		Ready:    func() error { return errors.New("waiting for a quorum") },
		Hosts:    []string{"Node-1.example"},
	})
}

// newRequest makes a request as it arrives at a listener on the address local.
func newRequest(local, method, target, body string, headers ...string) *http.Request {
	ctx := context.WithValue(context.Background(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(local)})
	r := httptest.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	r.Host = "127.0.0.1:8080"
	r.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
	}
	return r
}

// expect checks the answer's code, which is empty for a success.
func expect(t *testing.T, r *http.Request, code api.Code, mention string) {
	t.Helper()
	w := httptest.NewRecorder()
	newHandler().ServeHTTP(w, r)
	var failure api.Failure
	switch {
	case w.Header().Get("Access-Control-Allow-Origin") != "":
		t.Errorf("%s %s lets another origin read its answer", r.Method, r.URL)
	case code == "" && w.Code == http.StatusOK:
	case json.Unmarshal(w.Body.Bytes(), &failure) != nil || failure.Error == nil,
		failure.Error.Code != code || w.Code != code.Status() || !strings.Contains(failure.Error.Message, mention):
		t.Errorf("%s %s at %s %v: %d %s, want %q mentioning %q", r.Method, r.URL, r.Host, r.Header, w.Code, w.Body, code, mention)
	}
}

func TestHealthNeedsNoQuorumAndReadinessSaysWhyNot(t *testing.T) {
	expect(t, newRequest("127.0.0.1", "GET", "/healthz", "", "Host: any.example"), "", "")
	expect(t, newRequest("127.0.0.1", "GET", "/readyz", ""), api.Unavailable, "waiting for a quorum")
}

func TestRequestIsRefusedUnlessAllOfItIsUnderstood(t *testing.T) {
	const (
		namespace = "/v1/namespaces/public/default"
		seek      = namespace + "/subscriptions/s/seek"
		trim      = topics + "/a/trim"
	)
	for _, c := range []struct {
		method, target, body string
		code                 api.Code
		mention              string
	}{
		{"GET", "/v1/topics", "", api.UnknownRoute, topics},
		{"DELETE", topics + "/../topics/a", "", api.UnknownRoute, ""},
		{"PUT", topics, "", api.MethodNotAllowed, "GET, POST"},
		{"DELETE", topics + "/a?dryrun=true", "", api.InvalidRequest, "dryRun"},
		{"DELETE", topics + "/a?dryRun", "", api.InvalidRequest, "true or false"},
		{"DELETE", topics + "/a?dryRun=false&dryRun=true", "", api.InvalidRequest, "repeated"},
		{"DELETE", topics + "/a?dryRun=true;", "", api.InvalidRequest, "malformed"},
		{"DELETE", topics + "/a", `{"dryRun":true}`, api.InvalidRequest, "no body"},
		{"POST", topics, "", api.InvalidRequest, "JSON object"},
		{"POST", topics, "null", api.InvalidRequest, "JSON object"},
		{"POST", topics, "{\"name\":\"\xff\"}", api.InvalidRequest, "UTF-8"},
		{"POST", topics, `{"name":"a"} {}`, api.InvalidRequest, "not JSON"},
		{"POST", topics, `{"name":` + strings.Repeat("[", 1<<19), api.InvalidRequest, "not JSON"},
		{"POST", topics, `{"name":"a","partition":3}`, api.InvalidRequest, `"partition"`},
		{"POST", topics, `{"name":"a","Name":"b"}`, api.InvalidRequest, "repeated"},
		{"POST", topics, `{"name":"a","settings":{"x":"1","x":"2"}}`, api.InvalidRequest, "repeated"},
		{"POST", topics, `{"name":"a","settings":{"retention.ms":5}}`, api.InvalidRequest, "takes string"},
		{"POST", topics, `{"name":"a","partitions":4294967297}`, api.InvalidRequest, "partitions"},
		{"POST", topics, `{"name":"a","partitions":0}`, api.InvalidRequest, "at least 1"},
		{"POST", topics, strings.Repeat(" ", 1<<20+1), api.BodyTooLarge, "1 MiB"},
		{"PATCH", topics + "/a", `{}`, api.InvalidRequest, "nothing to change"},
		{"PATCH", topics + "/a", `{"set":{"x":"1"},"unset":["x"]}`, api.InvalidRequest, "both"},
		{"POST", seek, `{"to":"offset"}`, api.InvalidRequest, "offset"},
		{"POST", seek, `{"to":"end","time":"2026-01-01T00:00:00Z"}`, api.InvalidRequest, "time"},
		{"POST", trim, `{}`, api.InvalidRequest, "before must be"},
		{"POST", trim, `{"before":"end","offset":5}`, api.InvalidRequest, "exactly when"},
		{"POST", trim, `{"before":"offsets","offsets":{}}`, api.InvalidRequest, "exactly when"},
		{"POST", trim, `{"before":"end","partitions":[]}`, api.InvalidRequest, "cannot be empty"},
		{"GET", namespace + "/transactions?all=yes", "", api.InvalidRequest, "true or false"},
		{"POST", namespace + "/transactions/t/abort", `{"dryRun":true}`, api.InvalidRequest, "no body"},
		{"POST", namespace + "/transactions/t/resolve", `{}`, api.InvalidRequest, "outcome"},
		{"POST", namespace + "/hanging-transactions/abort", `{"topic":"a","producer":1}`, api.InvalidRequest, "partition"},
	} {
		expect(t, newRequest("127.0.0.1", c.method, c.target, c.body), c.code, c.mention)
	}
	expect(t, newRequest("127.0.0.1", "POST", topics, `{"name":"a"}`, "Content-Type: text/plain"), api.UnsupportedMediaType, "application/json")

	chunked := newRequest("127.0.0.1", "POST", topics, "")
	chunked.ContentLength, chunked.Body = -1, io.NopCloser(strings.NewReader(strings.Repeat(" ", 2<<20)))
	expect(t, chunked, api.BodyTooLarge, "1 MiB")
}

func TestPageOfAnotherOriginCannotUseTheAPI(t *testing.T) {
	for _, headers := range [][]string{
		{"Origin: https://other.example"},
		{"Origin: http://127.0.0.1:3000"},
		{"Origin: null"},
		{"Sec-Fetch-Site: cross-site"},
		{"Host: rebound.example:8080", "Origin: http://rebound.example:8080", "Sec-Fetch-Site: same-origin"},
	} {
		for _, local := range []string{"127.0.0.1", "192.0.2.1"} {
			expect(t, newRequest(local, "DELETE", topics+"/a", "", headers...), api.ForbiddenOrigin, "")
		}
	}
	for _, path := range []string{topics, "/metrics"} {
		expect(t, newRequest("127.0.0.1", "GET", path, "", "Host: localhost.rebound.example"), api.ForbiddenOrigin, "--advertise")
		expect(t, newRequest("192.0.2.1", "GET", path, "", "Host: rebound.example", "User-Agent: Mozilla/5.0"), api.ForbiddenOrigin, "--advertise")
	}
}

func TestNodeAnswersToItsOwnNames(t *testing.T) {
	for _, host := range []string{"localhost:8080", "[::1]:8080", "127.0.0.2", "node-1.example.:80"} {
		expect(t, newRequest("127.0.0.1", "GET", "/metrics", "", "Host: "+host, "User-Agent: Mozilla/5.0"), "", "")
	}
	expect(t, newRequest("192.0.2.1", "GET", "/metrics", "", "Host: balancer.example"), "", "")
}
