package cluster

import (
	"errors"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestATopicStaysOnItsPool(t *testing.T) {
	t.Parallel()
	nodes := proc.NewCluster(t, 3)
	fast := nodes[2]
	fast.Args = append(fast.Args, "--pool", "fast")
	proc.Start(nodes...)
	awaitBrokers(t, nodes[0], proc.Seeds(nodes...)...)
	client := connect(t, proc.Seeds(nodes...))
	admin, settings := kadm.NewClient(client), map[string]*string{"pool": new("fast")}

	if _, err := admin.CreateTopic(patient(t), partitions, 3, settings, topic); !errors.Is(err, kerr.InvalidConfig) {
		t.Fatalf("three replicas in a pool of one node got %v", err)
	}
	if _, err := admin.CreateTopic(patient(t), partitions, 1, settings, topic); err != nil {
		t.Fatal(err)
	}
	for i := range 5 * partitions {
		if err := client.ProduceSync(patient(t), &kgo.Record{Topic: topic, Key: []byte(strconv.Itoa(i))}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	for _, n := range nodes {
		if files, _ := filepath.Glob(filepath.Join(n.DataDir, "disk", "0*")); (len(files) > 0) != (n == fast) {
			t.Errorf("the node at %s has the ledgers %v", n.Kafka, files)
		}
	}
}
