// Package logins_test uses logins and TLS from outside, against the real binary.
package logins_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/certs/certstest"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

// server is one node with every way of logging in, and the tenant acme.
type server struct {
	*proc.Node
	host string
	// plain is a Kafka listener without TLS, in the namespace acme/prod.
	plain     string
	authority *certstest.Authority
	files     certs.Files
	provider  *mockoidc.MockOIDC
	admin     string // the password

	mu      sync.Mutex
	secrets []string
}

func startServer(t *testing.T) *server {
	s := &server{Node: proc.NewNode(t), authority: certstest.New(t)}
	s.host, _, _ = net.SplitHostPort(s.HTTP)
	s.plain = net.JoinHostPort(s.host, strconv.Itoa(proc.FreePorts(t, s.host, 1)))
	s.files, s.provider, s.admin = s.authority.Issue(t, "first", s.host), startProvider(t, s.authority), s.secret(rand.Text())
	s.Args = []string{
		"--auth", "--admin-password-file", write(t, s.admin+"\r\n"), "--log-level", "debug",
		"--tls-cert", s.files.Cert, "--tls-key", s.files.Key, "--tls-client-ca", s.authority.File,
		"--listen", "kafka-plain=" + s.plain, "--plaintext", "kafka-plain", "--listen-namespace", "kafka-plain=acme/prod",
		"--oidc-issuer", s.provider.Issuer(), "--oidc-audience", s.provider.ClientID, "--oidc-ca", s.authority.File,
		"--oidc-tenant-claim", "org", "--oidc-roles-claim", "realm.groups", "--oidc-role-map", "eng=writer,eng=reader",
	}
	s.Start()
	r := s.rig(t)
	r.cli("tenant", "create", "acme")
	r.cli("namespace", "create", "acme/prod")
	return s
}

// secret notes something that must not leak.
func (s *server) secret(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets = append(s.secrets, text)
	return text
}

// rig is one test's use of the server, from an address of its own.
type rig struct {
	*server
	t      *testing.T
	dialer *net.Dialer
	tls    *tls.Config
}

func (s *server) rig(t *testing.T) rig {
	r := rig{server: s, t: t, dialer: &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(proc.Host())}}}
	return r.with(certs.Files{})
}

// with has the rig show a certificate.
func (r rig) with(files certs.Files) rig {
	files.CA = r.authority.File
	r.tls = must(certs.Open(files, nil)).Client()
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// tryCLI runs a command with no login but what args give.
func (r rig) tryCLI(stdin string, args ...string) (string, error) {
	return proc.Run(r.t, stdin, append(args, "--server", r.HTTP, "--ca-file", r.authority.File)...)
}

// cli runs a command as admin.
func (r rig) cli(args ...string) string {
	r.t.Helper()
	out, err := r.tryCLI("", append(args, "--user", "admin", "--password-file", write(r.t, r.admin))...)
	if err != nil {
		r.t.Fatal(err)
	}
	return out
}

func (r rig) httpClient() *http.Client {
	transport := &http.Transport{DialContext: r.dialer.DialContext, TLSClientConfig: r.tls}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: proc.Patience}
}

func basic(user, password string) http.Header {
	request := http.Request{Header: http.Header{}}
	request.SetBasicAuth(user, password)
	return request.Header
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

type answer struct {
	status int
	header http.Header
	body   string
}

func (r rig) open(client *http.Client, header http.Header, method, path string, body any) *http.Response {
	r.t.Helper()
	var text []byte
	if body != nil {
		text = must(json.Marshal(body))
	}
	request := must(http.NewRequestWithContext(r.t.Context(), method, "https://"+r.HTTP+path, bytes.NewReader(text)))
	request.Header.Set("Content-Type", "application/json")
	for name, values := range header {
		request.Header[name] = values
	}
	resp, err := client.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	return resp
}

// want makes a request on a new connection, and checks its status.
func (r rig) want(status int, header http.Header, method, path string, body any) answer {
	r.t.Helper()
	resp := r.open(r.httpClient(), header, method, path, body)
	defer resp.Body.Close()
	got := answer{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
	if got.status != status {
		r.t.Fatalf("%s %s: got %d %s, want %d", method, path, got.status, got.body, status)
	}
	return got
}

func (r rig) asAdmin(status int, method, path string, body any) answer {
	r.t.Helper()
	return r.want(status, basic("admin", r.admin), method, path, body)
}

func parse[T any](a answer) (value T) {
	if err := json.Unmarshal([]byte(a.body), &value); err != nil {
		panic(err)
	}
	return value
}

func userPath(name string) string { return "/v1/users/" + strings.ReplaceAll(name, "/", "%2F") }

// newUser returns the password, which has all that SASL and HTTP treat specially.
func (r rig) newUser(name string, roles ...string) string {
	r.t.Helper()
	password := r.secret(rand.Text()) + " é:,=@/"
	r.asAdmin(201, "POST", "/v1/users", api.NewUser{Name: name, Roles: roles, Password: &password})
	return password
}

func (r rig) newToken(user string, ttl time.Duration) api.Token {
	r.t.Helper()
	token := parse[api.Token](r.asAdmin(201, "POST", userPath(user)+"/tokens", api.NewToken{TTL: api.Duration(ttl)}))
	r.secret(token.Token[strings.LastIndex(token.Token, "_")+1:])
	return token
}

func (r rig) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if address == r.plain {
		return r.dialer.DialContext(ctx, network, address)
	}
	return (&tls.Dialer{NetDialer: r.dialer, Config: r.tls}).DialContext(ctx, network, address)
}

func (r rig) kafka(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(r.Kafka), kgo.Dialer(r.dial), kgo.AllowAutoTopicCreation()}, options...)...))
	r.t.Cleanup(client.Close)
	return client
}

// produce publishes to a new topic, and checks which namespace it is in.
func (r rig) produce(namespace string, options ...kgo.Opt) {
	r.t.Helper()
	topic := rand.Text()
	r.asAdmin(201, "POST", "/v1/namespaces/"+namespace+"/topics", api.NewTopic{Name: topic})
	ctx, cancel := context.WithTimeout(r.t.Context(), proc.Patience)
	defer cancel()
	if err := r.kafka(options...).ProduceSync(ctx, &kgo.Record{Topic: topic, Value: []byte("x")}).FirstErr(); err != nil {
		r.t.Fatal(err)
	}
	if got := parse[api.PartitionList](r.asAdmin(200, "GET", "/v1/namespaces/"+namespace+"/topics/"+topic+"/partitions", nil)); got.Partitions[0].End != 1 {
		r.t.Fatalf("the record is not in %s: %+v", namespace, got)
	}
}

// wire is a Kafka connection that does only what it is told.
type wire struct {
	net.Conn
	t *testing.T
}

func (r rig) wire() wire {
	conn := must(r.dial(r.t.Context(), "tcp", r.Kafka))
	r.t.Cleanup(func() { conn.Close() })
	return wire{conn, r.t}
}

func (w wire) renewDeadline() { _ = w.SetReadDeadline(time.Now().Add(proc.Patience)) }

func (w wire) send(req kmsg.Request) {
	_, _ = w.Write(new(kmsg.RequestFormatter).AppendRequest(nil, req, 1))
}

func (w wire) sendBare(message []byte) {
	_, _ = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
}

func (w wire) frame() []byte {
	w.t.Helper()
	w.renewDeadline()
	size := make([]byte, 4)
	if _, err := io.ReadFull(w, size); err != nil {
		w.t.Fatal(err)
	}
	frame := make([]byte, binary.BigEndian.Uint32(size))
	if _, err := io.ReadFull(w, frame); err != nil {
		w.t.Fatal(err)
	}
	return frame
}

// ask takes a version with no tagged fields.
func (w wire) ask(req kmsg.Request) kmsg.Response {
	w.t.Helper()
	w.send(req)
	resp := req.ResponseKind()
	if err := resp.ReadFrom(w.frame()[4:]); err != nil {
		w.t.Fatal(err)
	}
	return resp
}

func (w wire) handshake(version int16, mechanism string) *kmsg.SASLHandshakeResponse {
	w.t.Helper()
	return w.ask(&kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism}).(*kmsg.SASLHandshakeResponse)
}

func (w wire) authenticate(message string) *kmsg.SASLAuthenticateResponse {
	w.t.Helper()
	return w.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte(message)}).(*kmsg.SASLAuthenticateResponse)
}

func (w wire) plain(user, password string) *kmsg.SASLAuthenticateResponse {
	w.t.Helper()
	w.handshake(1, "PLAIN")
	return w.authenticate("\x00" + user + "\x00" + password)
}

func (w wire) isServed() wire {
	w.t.Helper()
	if resp := w.ask(&kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{}}).(*kmsg.MetadataResponse); len(resp.Brokers) != 1 {
		w.t.Fatalf("got %+v", resp)
	}
	return w
}

// isClosed waits for the server to hang up, with nothing more said.
func (w wire) isClosed() {
	w.t.Helper()
	w.renewDeadline()
	if n, err := w.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("the connection is open: read %d bytes, %v", n, err)
	}
}

const (
	topicsPath = "/v1/namespaces/public/default/topics"
	// shortLife is that of a credential that must last through a few requests, and then expire.
	shortLife = 8 * time.Second
)

func TestOneNode(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	dawdler := s.rig(t).wire()
	dawdler.handshake(1, "PLAIN")
	// These mostly wait for an expiry, so they take none of the places for parallel tests.
	var waiting sync.WaitGroup
	for name, test := range map[string]func(*testing.T, rig){
		"logging in again outlives a token":               testReauthentication,
		"expiry and revocation reach open connections":    testRevocation,
		"a certificate logs in until its user is deleted": testCertificates,
		"OIDC claims give a tenant and roles":             testOIDCClaims,
	} {
		waiting.Go(func() { t.Run(name, func(t *testing.T) { test(t, s.rig(t)) }) })
	}
	t.Run("group", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, rig){
			"every mechanism logs in":                          testMechanisms,
			"a login or a listener selects the namespace":      testNamespaces,
			"handshake v0 is followed by bare messages":        testBareMessages,
			"a stranger gets few and small frames":             testStrangers,
			"an unknown user looks like a wrong password":      testUnknownUsers,
			"a guesser is slowed, and locks nobody out":        testGuessing,
			"Kafka's tools set and describe passwords":         testSCRAMCredentials,
			"a trace shows only what its caller may see":       testTraceRights,
			"certificates are reloaded":                        testReload,
			"a slow reader is waited for over TLS":             testSlowReader,
			"bad OIDC tokens are refused":                      testOIDCRefusals,
			"a cookie is for its own pages until it logs out":  testCookies,
			"users manage only themselves or their own tenant": testUserRights,
			"the command line logs in in every way":            testCommands,
			"a context keeps its secrets for its own server":   testContexts,
			"the doctor tells each what they may see":          testDoctor,
			"another tenant's listener spends one's own quota": testForeignListener,
			"a tenant cannot shut the administrators out":      testTenantDenials,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, s.rig(t))
			})
		}
	})
	waiting.Wait()
	dawdler.isClosed()

	r := s.rig(t)
	audit := r.cli("consume", "events", "-N", "system/audit", "--from", "start", "--until", "end")
	leaks := map[string]string{
		"the audit topic": audit, "the list of users": r.cli("user", "list", "-o", "json"), "the metrics": r.asAdmin(200, "GET", "/metrics", nil).body,
	}
	s.Stop()
	leaks["the log"] = s.Log()
	_ = filepath.WalkDir(s.DataDir, func(path string, _ os.DirEntry, _ error) error {
		text, _ := os.ReadFile(path) // A directory has none.
		leaks[path] = string(bytes.TrimRight(text, "\x00"))
		return nil
	})
	for place, text := range leaks {
		for _, secret := range s.secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds the secret %s", place, secret)
			}
		}
	}
}
