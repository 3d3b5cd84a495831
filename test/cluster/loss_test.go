package cluster

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestSingleNodeWaitsForAnOperatorToAcceptALoss(t *testing.T) {
	t.Parallel()
	const count, victim = 30, 14
	for name, c := range map[string]struct {
		harm       func(t *testing.T, path string, at int64)
		first, end int // of the letters lost
	}{
		"a flipped byte": {flip, victim, victim + 1},
		"a cut file":     {func(t *testing.T, path string, at int64) { must(t, os.Truncate(path, at)) }, victim, count},
		"a deleted file": {func(t *testing.T, path string, _ int64) { must(t, os.Remove(path)) }, 0, count},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := proc.NewNode(t).Start()
			newTopic(t, n, "mail", -1)
			sent := post(t, n, "mail", "a", count)
			awaitMarks(t, n)
			n.Kill()
			path, at := find(t, n.DataDir, letter("a", victim))
			c.harm(t, path, at)

			n.Launch()
			awaitStatus(t, n, "IMPAIRED", "Shard 1 cannot open", "Next: Put the missing disks or files back", "millrace cluster accept-loss")
			wantFailure(t, "add --yes", "cluster", "accept-loss", "--server", n.HTTP)
			plan := decode[api.Loss](t, operate(t, n, "cluster", "accept-loss", "--dry-run", "-o", "json"))
			if len(plan.Steps) != 1 || plan.Topics != 1 || n.Ready() {
				t.Fatalf("the plan is %+v, and the node is ready: %t", plan, n.Ready())
			}
			client, err := api.NewClient(n.HTTP, "public/default")
			must(t, err)
			if _, err := client.AcceptLoss(patient(t), "stale"); !api.HasCode(err, api.Unsafe) {
				t.Fatalf("another plan's token got %v", err)
			}
			operate(t, n, "cluster", "accept-loss", "--yes")
			n.AwaitReady()
			for i := c.first; i < c.end; i++ {
				delete(sent, letter("a", i))
			}
			sent.postAbove(t, n, "mail")
			wantLetters(t, n, "mail", sent)
			awaitStatus(t, n, "HEALTHY")
			n.Stop()
			wantLetters(t, n.Start(), "mail", sent)
		})
	}
}

func TestConsumersPassADamagedBatchOnlyOnceItIsGivenUp(t *testing.T) {
	t.Parallel()
	n := proc.NewNode(t).Start()
	newTopic(t, n, "mail", -1)
	sent := post(t, n, "mail", "a", 60)
	n.Stop() // Its checkpoint indexes every batch, so nothing is replayed.
	path, at := find(t, n.DataDir, letter("a", 30))
	flip(t, path, at)
	n.Start()

	lost := sent[letter("a", 30)]
	reader := connect(t, proc.Seeds(n), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"mail": {lost.partition: kgo.NewOffset().At(lost.offset)}}))
	awaitStatus(t, n, "IMPAIRED: Some data is unavailable", "No whole copy is left of ledger 1")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if records := reader.PollFetches(ctx).Records(); len(records) > 0 {
		t.Fatalf("it served %s without leave", records[0].Key)
	}
	reader.Close()
	operate(t, n, "cluster", "accept-loss", "--yes")
	delete(sent, letter("a", 30))
	wantLetters(t, n, "mail", sent)
	awaitStatus(t, n, "HEALTHY", "Acknowledged messages may be missing from ledger 1: an operator accepted the loss")
}

func TestNodeWithTheOnlyCopyIsRemovedOnlyByAcceptingTheLoss(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	awaitHealth(t, nodes[0]) // Each node then gets a shard, and keeps its one replica itself.
	newTopic(t, nodes[0], "cheap", 1)
	newTopic(t, nodes[0], "dear", 3)
	cheap, dear := post(t, nodes[0], "cheap", "c", 30), post(t, nodes[0], "dear", "d", 30)
	nodes[2].Stop() // This gives its shards checkpoints, which only it has.
	id, from := idOf(t, nodes[2].Start()), nodes[0]
	nodes[2].Kill()
	var kept string
	for _, n := range nodes[:2] {
		for text := range maps.Values(contents(t, n.DataDir)) {
			kept += text
		}
	}
	maps.DeleteFunc(cheap, func(text string, _ place) bool { return !strings.Contains(kept, text) })

	awaitStatus(t, from, "IMPAIRED: Some data is unavailable", "every whole copy is on unreachable node "+id)
	if plan := decode[api.Loss](t, operate(t, from, "cluster", "accept-loss", "--yes", "-o", "json")); len(plan.Steps) > 0 {
		t.Fatalf("it gave up data on a node that may come back: %v", plan.Steps)
	}
	wantFailure(t, "--accept-loss", "node", "remove", id, "--yes", "--server", from.HTTP)
	operate(t, from, "node", "remove", id, "--yes", "--accept-loss")
	proc.Eventually(t, func() error {
		_, _ = proc.Run(t, "", "cluster", "accept-loss", "--yes", "--server", from.HTTP) // The plan changes as owners find out.
		return lacks(operate(t, from, "status"), "DEGRADED")
	})
	for text, at := range post(t, from, "cheap", "later", partitions) {
		if cheap[text] = at; at.offset < 30/partitions {
			t.Fatalf("%s got offset %d, which was used before", text, at.offset)
		}
	}
	wantLetters(t, from, "cheap", cheap)
	wantLetters(t, from, "dear", dear)
}

func TestShardWhoseIndexIsLostCanStartAfresh(t *testing.T) {
	t.Parallel()
	n := proc.NewNode(t).Start()
	newTopic(t, n, "mail", -1)
	newTopic(t, n, "old", -1)
	post(t, n, "old", "a", 30)
	n.Stop()
	sent := post(t, n.Start(), "mail", "b", 30)
	n.Kill()
	for path, text := range contents(t, filepath.Join(n.DataDir, "disk")) {
		if at := strings.Index(text, checkpointMark); at >= 0 {
			flip(t, path, int64(at))
		}
	}

	n.Launch()
	awaitStatus(t, n, "No whole copy is left of ledger")
	operate(t, n, "cluster", "accept-loss", "--yes")
	awaitStatus(t, n, "Some data is unavailable", "the data was given up as lost", "millrace cluster accept-loss")
	wantText(t, operate(t, n, "cluster", "accept-loss", "--yes", "-o", "json"), "Restart shard 1 without its index", "`millrace cluster recover` saves more")
	n.AwaitReady()
	sent.postAbove(t, n, "mail")
	wantLetters(t, n, "mail", sent)
}
