package cluster

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/meta/etcd/etcdtest"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestFounderIsHealthyButNotReadyWhileItWaits(t *testing.T) {
	t.Parallel()
	nodes := proc.NewCluster(t, 3)
	n := nodes[0]
	n.Launch()
	proc.Eventually(t, func() error {
		if status, body, err := n.Get("/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, nodes[2].Peer) {
			return fmt.Errorf("/readyz answers %d %s: %w", status, body, err)
		}
		return nil
	})
	if status, _, err := n.Get("/healthz"); status != http.StatusOK {
		t.Fatalf("/healthz answers %d, %v", status, err)
	}
	if _, err := proc.Run(t, "", "topic", "list", "--server", n.HTTP); err == nil || !strings.Contains(err.Error(), "no answer yet from") {
		t.Fatalf("a command got %v", err)
	}
	n.Stop()
}

func TestClusterServesThroughRestartsAndKills(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	if ids := awaitBrokers(t, nodes[0], proc.Seeds(nodes...)...); !slices.Equal(ids, []int32{1, 2, 3}) {
		t.Fatalf("the founders are nodes %v", ids)
	}
	numbers := startCounter(t, nodes...)
	for _, n := range nodes {
		numbers.progress()
		n.Stop()
		t.Log("longest wait across SIGTERM:", numbers.progress())
		n.Start()
	}
	for _, n := range nodes[:2] {
		n.Kill()
		t.Log("longest wait across kill -9:", numbers.progress())
		n.Start()
	}
	for _, n := range nodes {
		n.Kill()
	}
	proc.Start(nodes[:2]...)
	numbers.progress()
	numbers.verify(nodes[:2]...)
}

func TestWipedOrDamagedNodeRejoins(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	numbers := startCounter(t, nodes...)

	nodes[0].Kill()
	if err := os.RemoveAll(filepath.Join(nodes[0].DataDir, "etcd")); err != nil {
		t.Fatal(err)
	}
	if log := nodes[0].Start().Log(); !strings.Contains(log, "will be replaced from the other nodes") {
		t.Fatalf("with its metadata gone, it said %q", log)
	}
	numbers.progress()

	nodes[0].Kill()
	numbers.progress()
	nodes[0].Wipe()
	nodes[0].Start()
	if ids := awaitBrokers(t, nodes[0], proc.Seeds(nodes...)...); ids[2] != 4 {
		t.Fatalf("after a wipe the nodes are %v, and none is new", ids)
	}
	awaitCopies(t, nodes[1], nodes[0])
	nodes[1].Kill()
	numbers.progress()
	numbers.verify(nodes[0], nodes[2])
}

func TestSingleNodeGrowsAndCanThenBeLost(t *testing.T) {
	t.Parallel()
	first := proc.NewNode(t).Start()
	numbers := startCounter(t, first)
	later := proc.Start(proc.NewNode(t, "--join", first.Peer), proc.NewNode(t, "--join", first.Peer))
	awaitBrokers(t, first, first.Kafka, later[0].Kafka, later[1].Kafka)
	numbers.progress()
	awaitCopies(t, first, later...)
	// The client may have had no reason to ask who else there is.
	if err := numbers.client.UpdateSeedBrokers(proc.Seeds(later...)...); err != nil {
		t.Fatal(err)
	}
	first.Kill()
	numbers.progress()
	numbers.verify(later...)

	first.Wipe()
	wantRefusal(t, first, 1, "add --join")
}

func TestBrokersAndStorageCanBeDifferentNodes(t *testing.T) {
	t.Parallel()
	storage := proc.NewCluster(t, 3, "--roles", "storage")
	for i, n := range storage {
		n.Args = append(n.Args, fmt.Sprint("--zone=zone", i))
	}
	proc.Start(storage...)
	broker := proc.NewNode(t, "--roles", "broker", "--join", storage[0].Peer).Start()
	awaitBrokers(t, broker, broker.Kafka)
	numbers := startCounter(t, broker)
	storage[0].Kill()
	broker.Kill()
	broker.Start()
	numbers.progress()
	numbers.verify(broker)
	for _, name := range []string{"disk", "etcd"} {
		if _, err := os.Stat(filepath.Join(broker.DataDir, name)); err == nil {
			t.Errorf("a fourth node without the storage role has %s/", name)
		}
	}
}

func TestClusterRunsOnAnOutsideEtcd(t *testing.T) {
	t.Parallel()
	url := "http://" + etcdtest.Start(t)
	nodes := proc.Start(proc.NewCluster(t, 3, "--etcd", url)...)
	neighbour := proc.NewNode(t, "--etcd", url, "--etcd-prefix", "/neighbour").Start()
	awaitBrokers(t, nodes[0], proc.Seeds(nodes...)...)
	numbers := startCounter(t, nodes...)
	// The neighbour's writes move etcd's revision, but are not ours to see.
	startCounter(t, neighbour).verify(neighbour)
	nodes[0].Kill()
	numbers.progress()
	numbers.verify(nodes[1:]...)

	for want, args := range map[string][]string{
		"holds another cluster":       {"--etcd", url, "--etcd-prefix", "/neighbour"},
		"the metadata store is empty": {"--etcd", url, "--etcd-prefix", "/mistyped"},
		"start the node with --etcd":  nil,
	} {
		nodes[0].Args = args
		wantRefusal(t, nodes[0], 1, want)
	}
}
