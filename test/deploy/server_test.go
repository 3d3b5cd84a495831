package deploy_test

import (
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/secret"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// server is a node with logins, and a token for its administrator.
type server struct {
	*proc.Node
	token string
}

func startServer(t *testing.T, args ...string) server {
	password := write(t, filepath.Join(t.TempDir(), "password"), adminPassword)
	n := proc.NewNode(t, append(args, "--auth", "--admin-password-file", password)...).Start()
	admin := must(api.NewClientAs(n.HTTP, "public/default", api.Login{User: "admin", Password: secret.New(adminPassword)}))(t)
	return server{n, must(admin.CreateToken(t.Context(), "admin", api.NewToken{}))(t).Token}
}

func (s server) admin(t *testing.T, namespace string) *api.Client {
	return must(api.NewClientAs(s.HTTP, namespace, api.Login{User: "admin", Password: secret.New(adminPassword)}))(t)
}

func (s server) cli(t *testing.T, args ...string) string {
	t.Helper()
	return tool(t, []string{"MILLRACE_SERVER=" + s.HTTP, "MILLRACE_TOKEN=" + s.token}, append([]string{proc.Binary(t)}, args...)...)
}

// tokenOf makes a user of the cluster with one role.
func (s server) tokenOf(t *testing.T, role string) string {
	s.cli(t, "user", "create", "a-"+role, "--role", role, "--no-password")
	return strings.TrimSpace(s.cli(t, "user", "token", "create", "a-"+role))
}

func get(t *testing.T, url, token string) (status int, body string) {
	t.Helper()
	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp := must(http.DefaultClient.Do(req))(t) //nolint:bodyclose // The next line does.
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body))(t))
}

// scrape returns each series' value, by its name and labels as they are written.
func scrape(t *testing.T, n *proc.Node, token string) map[string]float64 {
	t.Helper()
	status, body := get(t, "http://"+n.HTTP+"/metrics", token)
	if status != http.StatusOK {
		t.Fatalf("/metrics answered %d: %s", status, body)
	}
	series := map[string]float64{}
	for line := range strings.Lines(body) {
		if i := strings.LastIndexByte(line, ' '); line[0] != '#' {
			series[line[:i]] = must(strconv.ParseFloat(strings.TrimSpace(line[i:]), 64))(t)
		}
	}
	return series
}

func publish(t *testing.T, client *api.Client, to api.Source, count int) {
	t.Helper()
	batch := api.Batch{Messages: make([]api.NewMessage, count)}
	for i := range batch.Messages {
		batch.Messages[i].Value = api.Bytes("x")
	}
	equal(t, must(client.Publish(t.Context(), to, batch))(t).Failed, 0)
}

// fallBehind makes a topic of some messages, and a Kafka group that has read none.
func fallBehind(t *testing.T, client *api.Client, topic, group string, count int) {
	t.Helper()
	must(client.CreateTopic(t.Context(), api.NewTopic{Name: topic}))(t)
	publish(t, client, api.Source{Topic: topic}, count)
	must(client.Seek(t.Context(), group, api.Seek{To: api.ToStart, Topics: []string{topic}}, false))(t)
}

// fillQueue makes a queue of some messages, and then a dead letter of the first.
func fillQueue(t *testing.T, client *api.Client, name string, terms api.Terms, count int) {
	t.Helper()
	must(client.CreateQueue(t.Context(), api.NewQueue{NewTopic: api.NewTopic{Name: name}, Terms: terms}))(t)
	publish(t, client, api.Source{Queue: name}, count)
	first := must(client.Receive(t.Context(), api.Source{Queue: name}, api.Receive{Wait: api.Duration(api.MaxWait)}))(t)[0]
	must(client.Settle(t.Context(), api.Verdict{Receipt: first.Receipt, Outcome: api.Reject}))(t)
}
