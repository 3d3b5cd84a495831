package deploy_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/config"
	"github.com/millrace-io/millrace/internal/secret"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// machine stands for a container, a pod or a host. It runs the real binary with what a
// deployment gives it, changing only paths, which move under a temporary directory, and
// addresses, which become loopback ones.
type machine struct {
	ip string
	// names are what DNS would resolve to it.
	names      []string
	args       []string
	env, files map[string]string

	cmd *exec.Cmd
	log string
}

func newMachine(names ...string) *machine {
	return &machine{ip: proc.Host(), names: names, env: map[string]string{}, files: map[string]string{}}
}

func (m *machine) at(port int) string { return net.JoinHostPort(m.ip, strconv.Itoa(port)) }

// install writes the machine's files, and returns its arguments and variables.
func (m *machine) install(t *testing.T, replacements []string) (args, env []string, settings config.Config) {
	t.Helper()
	root := t.TempDir()
	for _, dir := range []string{"/etc/millrace", "/var/lib/millrace", "/run/credentials"} {
		replacements = append(replacements, dir, root+dir)
	}
	replace := strings.NewReplacer(replacements...).Replace
	// As on a volume with a file system of its own.
	equal(t, os.MkdirAll(root+"/var/lib/millrace/lost+found", 0o700), nil)
	for path, text := range m.files {
		write(t, root+path, replace(text))
	}
	for _, arg := range m.args {
		args = append(args, replace(arg))
	}
	// An image has no temporary directory.
	env = []string{"TMPDIR=" + filepath.Join(root, "absent")}
	for name, value := range m.env {
		env = append(env, name+"="+replace(value))
	}

	equal(t, args[0], "serve")
	set := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	flags := config.AddFlags(set)
	equal(t, set.Parse(args[1:]), nil)
	return args, env, must(flags.Load(func(name string) string { return replace(m.env[name]) }))(t)
}

type site struct {
	*testing.T
	machines []*machine
	tls      *tls.Config
}

// start returns once every node is up and the cluster is healthy.
func (s site) start() []api.Node {
	t := s.T
	t.Helper()
	ips := map[string]string{}
	for _, m := range s.machines {
		for _, name := range m.names {
			ips[name] = m.ip
		}
	}
	var dns []string
	for _, name := range slices.SortedFunc(maps.Keys(ips), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		dns = append(dns, name, ips[name])
	}
	for i, m := range s.machines {
		// A server is stricter off loopback, so the true addresses are checked too, without listening.
		_, _, given := m.install(t, nil)
		if !given.Auth || given.Insecure {
			t.Fatalf("%v serves without logins", m.args)
		}
		if i < len(given.Cluster) {
			equal(t, given.Cluster[i], given.Advertise+":7390")
		}
		args, env, settings := m.install(t, append([]string{"0.0.0.0", m.ip, "127.0.0.1", m.ip}, dns...))
		for name, l := range settings.Listeners {
			if l.IP.String() != m.ip {
				t.Fatalf("the %s listener would be on %s", name, l.IP)
			}
		}
		for _, peer := range settings.Cluster {
			if !strings.HasPrefix(peer, "127.") {
				t.Fatalf("%s is the name of no machine", peer)
			}
		}
		m.cmd, m.log = background(t, env, append([]string{proc.Binary(t)}, args...)...)
	}
	var status api.Status
	for _, m := range s.machines {
		admin := must(api.NewClientAs(m.at(8080), "public/default", api.Login{User: "admin", Password: secret.New(adminPassword), TLS: s.tls}))(t)
		proc.Eventually(t, func() (err error) {
			if _, err = admin.Ready(t.Context()); err != nil {
				return err
			}
			if status, err = admin.Status(t.Context()); err == nil && (status.State != api.Healthy || len(status.Nodes) != len(s.machines)) {
				err = fmt.Errorf("with %d nodes: %s", len(status.Nodes), status.Summary)
			}
			return err
		})
	}
	return status.Nodes
}

// kafka logs in at the first machine, and checks that it is told each machine's port.
func (s site) kafka(port func(machine int) int, options ...kgo.Opt) *kgo.Client {
	t := s.T
	t.Helper()
	options = append(options, kgo.SeedBrokers(s.machines[0].at(port(0))), kgo.SASL(scram.Auth{User: "admin", Pass: adminPassword}.AsSha256Mechanism()))
	if s.tls != nil {
		options = append(options, kgo.DialTLSConfig(s.tls))
	}
	client := must(kgo.NewClient(options...))(t)
	t.Cleanup(client.Close)
	var got, want []string
	for i, b := range must(kadm.NewClient(client).BrokerMetadata(t.Context()))(t).Brokers {
		got, want = append(got, net.JoinHostPort(b.Host, fmt.Sprint(b.Port))), append(want, s.machines[i].at(port(i)))
	}
	equal(t, len(got), len(s.machines))
	equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	return client
}

func always(port int) func(int) int { return func(int) int { return port } }

// use publishes by the inside listener and consumes by another, then stops a node as a
// supervisor would.
func (s site) use(outside func(machine int) int) {
	t := s.T
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), proc.Patience)
	defer cancel()
	producer := s.kafka(always(9092), kgo.AllowAutoTopicCreation())
	equal(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("first")}).FirstErr(), nil)
	fetched := s.kafka(outside, kgo.ConsumeTopics("orders")).PollRecords(ctx, 1)
	equal(t, fetched.Err(), nil)
	equal(t, string(fetched.Records()[0].Value), "first")

	last := s.machines[len(s.machines)-1]
	equal(t, last.cmd.Process.Signal(syscall.SIGTERM), nil)
	defer context.AfterFunc(ctx, func() { _ = last.cmd.Process.Kill() })()
	equal(t, last.cmd.Wait(), nil)
}

// logEntries fails the test unless every line is a JSON object with a level and a message.
func logEntries(t *testing.T, log string) (entries []map[string]any) {
	t.Helper()
	for line := range strings.Lines(log) {
		var entry map[string]any
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry["level"] == nil || entry["msg"] == nil {
			t.Fatalf("%q is not a log entry: %v", line, err)
		}
		entries = append(entries, entry)
	}
	if len(entries) == 0 {
		t.Fatal("nothing was logged")
	}
	return entries
}
