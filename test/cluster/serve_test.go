package cluster

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// command starts millrace with its own temporary directory, waits for a line
// that contains ready, and returns the way to stop it.
func command(t *testing.T, ready string, args ...string) (stop func()) {
	t.Helper()
	temp := t.TempDir()
	cmd := exec.CommandContext(patient(t), proc.Binary(t), args...)
	cmd.Env = []string{"TMPDIR=" + temp, "TMP=" + temp}
	output, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	said := ""
	for lines := bufio.NewScanner(output); !strings.Contains(said, ready); said += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("%v: %s", cmd.Wait(), said)
		}
	}
	return func() {
		t.Helper()
		if err := cmd.Process.Signal(os.Interrupt); err != nil {
			t.Skip("cannot interrupt a process here:", err)
		}
		if err := cmd.Wait(); err != nil {
			t.Fatalf("after an interrupt: %v", err)
		}
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Fatalf("it left %v behind", left)
		}
	}
}

func TestTwoSingleNodesShareAnAddressWithoutAPeerFlag(t *testing.T) {
	t.Parallel()
	args := []string{"serve", "--ephemeral", "--bind", proc.Host(), "--listen", "kafka=:0", "--listen", "http=:0"}
	defer command(t, "millrace produce", args...)()
	defer command(t, "millrace produce", args...)()
}

func TestDemoRunsThreeBrokers(t *testing.T) {
	t.Parallel()
	port := proc.FreePorts(t, "127.0.0.1", 9)
	defer command(t, "is ready", "demo", fmt.Sprint("--kafka-port=", port), fmt.Sprint("--http-port=", port+3), fmt.Sprint("--peer-port=", port+6))()
	at := func(i int) string { return fmt.Sprint("127.0.0.1:", port+i) }
	first := &proc.Node{Kafka: at(0)}
	awaitBrokers(t, first, at(0), at(1), at(2))
	startCounter(t, first).verify(first)
}

func TestServeSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	running := proc.NewNode(t).Start()

	n := proc.NewNode(t)
	n.Kafka = running.Kafka
	wantRefusal(t, n, 1, "--listen kafka=")

	n = proc.NewNode(t)
	n.DataDir = running.DataDir
	wantRefusal(t, n, 1, "in use by another server")
	wantRefusal(t, proc.NewNode(t, "--disk", filepath.Join(running.DataDir, "disk")), 1, "its own --disk")
	wantRefusal(t, proc.NewNode(t, "--listen", "http=0.0.0.0:0"), 2, "--insecure")

	n = proc.NewNode(t).Start()
	n.Stop()
	n.Args = []string{"--join", running.Peer}
	wantRefusal(t, n, 1, "is in another cluster")
}

func TestConfigFileOpensListenersAndDisks(t *testing.T) {
	t.Parallel()
	dir, host := t.TempDir(), proc.Host()
	port := proc.FreePorts(t, host, 2)
	outside, pprof := net.JoinHostPort(host, fmt.Sprint(port)), net.JoinHostPort(host, fmt.Sprint(port+1))
	file := filepath.Join(dir, "millrace.yaml")
	text := fmt.Sprintf("memory: 64MiB\ndisk: [%q, %q]\nlisten:\n  pprof: %s\n  kafka-outside: {address: %q, advertise: %s}\n",
		filepath.Join(dir, "a"), filepath.Join(dir, "b"), pprof, outside, host)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	n := proc.NewNode(t, "--config", file).Start()
	awaitBrokers(t, n, n.Kafka)
	awaitBrokers(t, &proc.Node{Kafka: outside}, outside)
	startCounter(t, n).verify(&proc.Node{Kafka: outside})
	if disks, _ := filepath.Glob(filepath.Join(dir, "*", "disk.json")); len(disks) != 2 {
		t.Errorf("the disks in use are %v", disks)
	}

	_, metrics, err := n.Get("/metrics")
	for _, want := range []string{`millrace_memory_budget_bytes{pool="requests"} 2.5165824e+07`, "go_goroutines", "millrace_build_info"} {
		if !strings.Contains(metrics, want) {
			t.Errorf("/metrics lacks %s: %v", want, err)
		}
	}
	if _, stacks, err := (&proc.Node{HTTP: pprof}).Get("/debug/pprof/goroutine?debug=1"); !strings.Contains(stacks, "goroutine profile") {
		t.Errorf("the pprof listener answered %.100q, %v", stacks, err)
	}
	if status, _, _ := n.Get("/debug/pprof/goroutine"); status != http.StatusNotFound {
		t.Errorf("the http listener answered a profile with status %d", status)
	}
}
