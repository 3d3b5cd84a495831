package cluster

import (
	"fmt"
	"testing"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestNodeIsDrainedAndRemovedUnderLoad(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	numbers := startCounter(t, nodes...)
	leaving, from := nodes[0], nodes[1]
	id := idOf(t, leaving)

	wantFailure(t, "run `millrace node drain "+id+"` first", "node", "remove", id, "--yes", "--server", from.HTTP)
	wantFailure(t, "node 9: no such node", "node", "drain", "9", "--server", from.HTTP)
	wantFailure(t, "node 9: no such node", "node", "remove", "9", "--yes", "--server", from.HTTP)
	wantFailure(t, "cannot finish draining: its ledgers need 3 replicas", "node", "drain", id, "--server", from.HTTP)
	awaitStatus(t, from, "DEGRADED: No data is at risk", "Node "+id+" cannot finish draining", "--undo")
	if node := decode[api.Node](t, operate(t, from, "node", "drain", id, "--undo", "-o", "json")); node.Draining {
		t.Fatalf("after --undo it is %+v", node)
	}

	fourth := proc.NewNode(t, "--join", from.Peer).Start()
	wantText(t, operate(t, from, "node", "drain", id), "up,drained")
	numbers.progress()
	proc.Eventually(t, func() error {
		if ledgers, err := inspect(t, leaving.DataDir); err != nil || len(ledgers) > 0 {
			return fmt.Errorf("the drained node still has %+v: %w", ledgers, err)
		}
		return nil
	})
	operate(t, from, "node", "remove", id, "--dry-run")
	describe(t, from, leaving)
	operate(t, from, "node", "remove", id, "--yes")
	leaving.AwaitExit()
	wantText(t, leaving.Log(), "was removed from its cluster")
	awaitStatus(t, fourth, "HEALTHY", "3 of 3 voters up")
	from.Kill()
	numbers.progress()
	numbers.verify(nodes[2], fourth)
}

func TestDeadNodeIsReplacedAtOnceByRemovingIt(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	from, id := nodes[0], idOf(t, nodes[2])
	newTopic(t, from, "mail", -1)
	sent := post(t, from, "mail", "a", 30)
	nodes[2].Kill()
	fourth := proc.NewNode(t, "--join", from.Peer).Start()
	awaitStatus(t, from, "DEGRADED", "more for a node to come back", "To repair at once, remove the node")
	operate(t, from, "node", "remove", id, "--yes")
	awaitStatus(t, from, "HEALTHY", "3 of 3 voters up")
	for text := range sent {
		find(t, fourth.DataDir, text)
	}
}

func TestNodeThatTheWriteQuorumNeedsIsNotRemoved(t *testing.T) {
	t.Parallel()
	first := proc.NewNode(t).Start()
	wantFailure(t, "node 1 is the only one", "node", "remove", "1", "--yes", "--server", first.HTTP)
	proc.NewNode(t, "--join", first.Peer).Start()
	newTopic(t, first, "mail", -1)
	operate(t, first, "node", "drain", "2", "--no-wait")
	wantFailure(t, "must reach 2 storage nodes", "node", "remove", "2", "--yes", "--accept-loss", "--server", first.HTTP)
	post(t, first, "mail", "a", partitions)
}
