//go:build long && linux

package admin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// largest is the longest value that fits: a batch of one record adds 74 bytes.
const largest = maxBatchBytes - 74

func TestLargestMessagesUnderTheDefaultBudget(t *testing.T) {
	c := start(t)
	c.create("large", 1, 3, largeSetting)
	value := noise(largest + 1)
	c.equal("a byte too many", c.connectLarge().ProduceSync(c.patient(), &kgo.Record{Topic: "large", Value: value}).FirstErr().Error()[:17], kerr.MessageTooLarge.Message)
	value = value[:largest]
	c.run("they survive a repack and a crash", func(c cluster) { repacked(c, value) })
	c.run("many at once starve nobody", func(c cluster) { manyAtOnce(c, value) })
	c.run("one that only a minority has is recovered", func(c cluster) { recoveredFromOneCopy(c, value) })
	c.run("compressed", func(c cluster) {
		for i, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
			topic, zeros := fmt.Sprint("zeros", i), make([]byte, largest)
			c.create(topic, 1, 3, largeSetting)
			writer := c.connectLarge(kgo.ProducerBatchCompression(codec))
			c.must(writer.ProduceSync(c.patient(), &kgo.Record{Topic: topic, Value: zeros}).FirstErr())
			writer.Close()
			c.must(c.verify(topic, 0, 0, 1, zeros))
		}
	})
}

// manyAtOnce has four producers and four consumers of the largest messages on one
// node, beside a client of small ones in the same partition's shard.
func manyAtOnce(c cluster, value []byte) {
	const clients = 4
	c.create("small", 8, 3)
	leader, _ := c.leader("large")
	ctx, stop := context.WithCancel(c.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	var rounds atomic.Int64
	var longestWait time.Duration
	var peakBytes, peakBudgetBytes int64
	reader := c.connect(kgo.ConsumeTopics("small"))
	watching.Go(func() {
		for ctx.Err() == nil {
			var records []*kgo.Record
			for p := range int32(8) {
				records = append(records, &kgo.Record{Topic: "small", Partition: p, Value: []byte("x")})
			}
			began := time.Now()
			if err := c.franz.ProduceSync(ctx, records...).FirstErr(); err != nil && ctx.Err() == nil {
				c.Error(err)
			}
			for read := 0; read < len(records) && ctx.Err() == nil; {
				read += reader.PollFetches(ctx).NumRecords()
			}
			if rounds.Add(1) > 1 {
				longestWait = max(longestWait, time.Since(began))
			}
		}
	})
	proc.Eventually(c, func() error { return differs("small messages flow", rounds.Load() > 1, true) })

	var large errgroup.Group
	for range clients {
		large.Go(func() error {
			writer := c.connectLarge()
			defer writer.Close()
			return writer.ProduceSync(c.patient(), &kgo.Record{Topic: "large", Value: value}).FirstErr()
		})
		large.Go(func() error { return c.verify("large", 0, 0, clients, value) })
	}
	before, done := rounds.Load(), make(chan error, 1)
	go func() { done <- large.Wait() }()
	for len(done) == 0 {
		peakBytes = max(peakBytes, c.metric("process_resident_memory_bytes", leader))
		peakBudgetBytes = max(peakBudgetBytes, c.metric("millrace_memory_used_bytes", leader))
		time.Sleep(20 * time.Millisecond)
	}
	c.must(<-done)
	stop()
	watching.Wait()
	c.Logf("the leader's peak: %d MiB resident, %d MiB of the budget; %d rounds of small messages, the slowest in %v",
		peakBytes/mib, peakBudgetBytes/mib, rounds.Load()-before, longestWait.Round(time.Millisecond))
	c.equal("small messages passed between the large ones", rounds.Load()-before > clients, true)
	c.equal("claims stayed within the budget", peakBudgetBytes <= 256*mib, true)
	proc.Eventually(c, func() error {
		return differs("memory was given back", c.metric("process_resident_memory_bytes", leader) < 200*mib, true)
	})
}

// recoveredFromOneCopy leaves one running node with the message, which it must copy
// to the other before they can serve.
func recoveredFromOneCopy(c cluster, value []byte) {
	c.create("lonely", 1, 3, largeSetting)
	c.produce("lonely", 0, "first")
	leader, others := c.leader("lonely")
	writer := c.connectLarge()
	c.must(writer.ProduceSync(c.patient(), &kgo.Record{Topic: "lonely"}).FirstErr())
	c.awaitReplicas("lonely", 3, 3, 0)
	others[0].Signal(syscall.SIGSTOP)
	c.must(writer.ProduceSync(c.patient(), &kgo.Record{Topic: "lonely", Value: value}).FirstErr())
	writer.Close()
	for _, n := range c.nodes {
		n.Kill()
	}
	proc.Start(leader, others[0])
	c.must(c.verify("lonely", 0, 2, 1, value))
	others[1].Start()
}

// repacked puts a message among others that are then deleted. It needs a new
// cluster, where a node has one shard, and so one ledger for both topics.
func repacked(c cluster, value []byte) {
	c.create("kept", 1, 3, largeSetting)
	c.create("waste", 8, 3, largeSetting)
	c.leader("waste")
	_, kept := c.metadata("kept")
	_, waste := c.metadata("waste")
	beside := waste[slices.IndexFunc(waste, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader == kept[0].Leader })].Partition
	writer := c.connectLarge()
	for _, r := range []*kgo.Record{{Topic: "waste", Partition: beside}, {Topic: "kept"}, {Topic: "waste", Partition: beside}} {
		r.Value = value
		c.must(writer.ProduceSync(c.patient(), r).FirstErr())
	}
	writer.Close()
	_, err := c.admin.DeleteTopic(c.patient(), "waste")
	c.must(err)
	proc.Eventually(c, func() error {
		return differs("repacked", c.metric("millrace_repack_copied_bytes_total", c.nodes...) > largest, true)
	})
	// Once the inputs have gone, only the copy can serve it.
	for _, n := range c.nodes {
		proc.Eventually(c, func() error { return differs("the waste is freed", stored(n) < 2*largest, true) })
	}
	for _, n := range c.nodes {
		n.Kill()
	}
	proc.Start(c.nodes...)
	c.must(c.verify("kept", 0, 0, 1, value))
}

// stored returns the size of a node's ledgers.
func stored(n *proc.Node) (bytes int64) {
	files, _ := filepath.Glob(filepath.Join(n.DataDir, "disk", "0*")) // the pattern is valid
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}
