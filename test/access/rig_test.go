// Package access_test uses tenants, rights and the audit topic from outside, against the real binary.
package access_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/cli"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

// password is every user's.
const password = "correct horse battery"

func TestOneNode(t *testing.T) {
	t.Parallel()
	node := proc.NewNode(t)
	host, _, _ := net.SplitHostPort(node.HTTP)
	door := net.JoinHostPort(host, strconv.Itoa(proc.FreePorts(t, host, 1)))
	file := passwordFile(t)
	node.Args = []string{"--auth", "--admin-password-file", file, "--listen", "kafka-acme=" + door, "--listen-namespace", "kafka-acme=" + guarded}
	node.Start()
	for name, test := range map[string]func(*testing.T, rig){
		"every request is refused as it should be":     func(t *testing.T, r rig) { testWalk(t, r, door) },
		"topics follow their policy":                   testPolicies,
		"a tenant has administrators of its own":       testTenantAdministrators,
		"ACLs match by name and prefix, and deny wins": testKafkaACLs,
		"roles reach open connections":                 testRoles,
		"explain agrees with the checks":               testExplain,
		"nobody can lock themselves out with a rule":   testLockOut,
		"bad input is refused with its cause":          testBadInput,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, node, file))
		})
	}
}

func passwordFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(path, []byte(password), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// rig is one user's way to one node.
type rig struct {
	*proc.Node
	t            *testing.T
	ctx          context.Context
	passwordFile string
	// user is empty for nobody.
	user string
	http *http.Client
}

func newRig(t *testing.T, node *proc.Node, passwordFile string) rig {
	ctx, cancel := context.WithTimeout(t.Context(), 3*proc.Patience)
	client := &http.Client{Transport: &http.Transport{}, Timeout: proc.Patience}
	t.Cleanup(cancel)
	t.Cleanup(client.CloseIdleConnections)
	return rig{node, t, ctx, passwordFile, "admin", client}
}

func (r rig) as(user string) rig { r.user = user; return r }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// try runs a command line, in which _ stands for a space within an argument.
func (r rig) try(stdin, line string) (string, error) {
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "_", " ")
	}
	var out bytes.Buffer
	err := cli.Run(r.ctx, append(args, "--server", r.HTTP, "--user", r.user, "--password-file", r.passwordFile), strings.NewReader(stdin), &out, io.Discard)
	return out.String(), err
}

// run runs command lines, and returns what the last printed.
func (r rig) run(lines ...string) (out string) {
	r.t.Helper()
	for _, line := range lines {
		var err error
		if out, err = r.try("", line); err != nil {
			r.t.Fatalf("%s: %v", line, err)
		}
	}
	return out
}

// shows checks that a command prints each of some texts, however its columns are padded.
func (r rig) shows(line string, texts ...string) {
	r.t.Helper()
	out := r.run(line)
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), text) {
			r.t.Fatalf("%s: no %q in\n%s", line, text, out)
		}
	}
}

func (r rig) hides(line, text string) {
	r.t.Helper()
	if out := r.run(line); strings.Contains(out, text) {
		r.t.Fatalf("%s: %q is in\n%s", line, text, out)
	}
}

func (r rig) refuses(line, cause string) {
	r.t.Helper()
	if out, err := r.try("", line); err == nil || !strings.Contains(err.Error(), cause) {
		r.t.Fatalf("%s: got %q and %v, want a refusal with %q", line, out, err, cause)
	}
}

// newUser returns the rig of a user that it has created.
func (r rig) newUser(name, home string, roles ...string) rig {
	r.t.Helper()
	r.want(http.StatusCreated, "POST /v1/users", api.NewUser{Name: name, Namespace: home, Roles: roles, Password: new(password)})
	return r.as(name)
}

// call makes a request, given as "METHOD PATH". It does not read a stream.
func (r rig) call(request string, body any) (status int, answer string) {
	r.t.Helper()
	var text []byte
	if body != nil {
		text = must(json.Marshal(body))
	}
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequestWithContext(r.ctx, method, "http://"+r.HTTP+path, bytes.NewReader(text)))
	req.Header.Set("Content-Type", "application/json")
	if strings.Contains(path, "/socket") {
		for name, value := range map[string]string{
			"Connection": "Upgrade", "Upgrade": "websocket", "Sec-Websocket-Version": "13", "Sec-Websocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
		} {
			req.Header.Set(name, value)
		}
	}
	if r.user != "" {
		req.SetBasicAuth(r.user, password)
	}
	resp, err := r.http.Do(req)
	r.check(err)
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusSwitchingProtocols || resp.Header.Get("Content-Type") == "text/event-stream" {
		return resp.StatusCode, ""
	}
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func (r rig) want(status int, request string, body any) string {
	r.t.Helper()
	got, answer := r.call(request, body)
	if got != status {
		r.t.Fatalf("%s as %s: got %d %s, want %d", request, r.user, got, answer, status)
	}
	return answer
}

func parse[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Sprintf("%v in %s", err, text))
	}
	return value
}

func (r rig) kafka(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(r.Kafka), kgo.SASL(plain.Auth{User: r.user, Pass: password}.AsMechanism()))...))
	r.t.Cleanup(client.Close)
	return client
}

func (r rig) produce(client *kgo.Client, topic, value string) error {
	return client.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr()
}

// commit gives a group an offset in a topic.
func (r rig) commit(group, topic string) {
	r.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 1, -1)
	r.check(kadm.NewClient(r.kafka()).CommitAllOffsets(r.ctx, group, offsets))
}

// begin leaves a transaction open.
func (r rig) begin(id, topic string) {
	r.t.Helper()
	client := r.kafka(kgo.TransactionalID(id), kgo.TransactionTimeout(10*proc.Patience))
	r.check(client.BeginTransaction())
	r.check(r.produce(client, topic, "pending"))
}
