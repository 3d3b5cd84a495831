package cluster

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func wantMetrics(t *testing.T, n *proc.Node, lines ...string) {
	t.Helper()
	_, metrics, err := n.Get("/metrics")
	must(t, err)
	for _, line := range lines {
		wantText(t, metrics, "\nmillrace_"+line+"\n")
	}
}

func TestStatusFollowsAClusterDownToAMinorityThatAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	from, second := nodes[0], idOf(t, nodes[1])
	newTopic(t, from, "mail", -1)
	sent := post(t, from, "mail", "a", 12)
	awaitStatus(t, from, "HEALTHY: No data is at risk", "3 of 3 voters up")
	wantMetrics(t, from, "cluster_healthy 1", "ledgers_underreplicated 0", "nodes 3", "metadata_quorum 1")

	nodes[1].Kill()
	awaitStatus(t, from, "DEGRADED: Some data is short of replicas", "Node "+second+" ("+nodes[1].Peer+") has been unreachable",
		"`millrace node remove "+second+"`", "waits for somewhere to put a replica")
	wantFailure(t, "did not become healthy", "status", "--wait", "1ms", "--server", from.HTTP)

	// The producer learns its id and the leaders while there is a majority.
	producer := connect(t, proc.Seeds(from), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	newTopic(t, from, "probe", -1)
	probes := func() (records []*kgo.Record) {
		for p := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: "probe", Partition: p})
		}
		return records
	}
	must(t, producer.ProduceSync(patient(t), probes()...).FirstErr())
	nodes[2].Kill()
	answers := make(chan error, partitions)
	for _, r := range probes() {
		producer.Produce(context.Background(), r, func(_ *kgo.Record, err error) { answers <- err })
	}
	awaitStatus(t, from, "IMPAIRED", "Data is at risk", "has no quorum: this node reaches 1 of its 3 voters", "millrace cluster recover",
		"are not acknowledged: each must reach 2 storage nodes, and 1 can take it")
	wantMetrics(t, from, "cluster_healthy 0", "nodes_down 2", "metadata_quorum 0")
	from.Kill()
	from.Launch()
	awaitStatus(t, from, "IMPAIRED: This node is not serving", "metadata store", "millrace cluster recover")
	select {
	case err := <-answers:
		t.Fatalf("a minority answered a publish with %v", err)
	case <-time.After(200 * time.Millisecond):
	}

	proc.Start(nodes[1:]...)
	for range partitions {
		select {
		case err := <-answers:
			must(t, err)
		case <-patient(t).Done():
			t.Fatal("the publishes are never answered")
		}
	}
	awaitHealth(t, from)
	wantLetters(t, from, "mail", sent)
}

func TestClusterServesWhenANodeDiesAsAnotherComesBack(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	numbers := startCounter(t, nodes...)
	nodes[0].Kill()
	numbers.progress()
	nodes[0].Start()
	nodes[1].Kill()
	numbers.progress()
	numbers.verify(nodes[0], nodes[2])
}
