//go:build unix

package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func newMemoryTopic(t *testing.T, n *proc.Node, name string) {
	t.Helper()
	operate(t, n, "topic", "create", name, "-p", fmt.Sprint(partitions), "-c", "durability=memory")
}

func TestMemoryTopicTouchesNoDiskRefusesWhenFullAndStartsAfresh(t *testing.T) {
	t.Parallel()
	const sizeBytes, valueBytes, secret = 16 << 20, 256 << 10, "never on a disk "
	n := proc.NewNode(t, "--memory", "16MiB", "--memory-topics", fmt.Sprint(sizeBytes)).Start()
	wantFailure(t, "keeps one copy", "topic", "create", "ticks", "-r", "3", "-c", "durability=memory", "--server", n.HTTP)
	newMemoryTopic(t, n, "ticks")
	newMemoryTopic(t, n, "bulk")
	newTopic(t, n, "mail", -1)
	ticks := post(t, n, "ticks", secret, 12)
	queues, jobs := apiClient(t, n), api.Source{Queue: "jobs"}
	_, err := queues.CreateQueue(patient(t), api.NewQueue{NewTopic: api.NewTopic{Name: jobs.Queue, Settings: map[string]string{"durability": "memory"}}})
	must(t, err)
	work := func() {
		t.Helper()
		wantText(t, postRaw(n, "/queues/jobs/messages?key=other", secret), "201 ")
		wantText(t, postRaw(n, "/queues/jobs/messages?key=mine", secret), "201 ")
		got, err := queues.Receive(patient(t), jobs, api.Receive{Max: 9, Where: "key = 'mine'", Wait: api.Duration(api.MaxWait)})
		if must(t, err); len(got) != 1 {
			t.Fatalf("received %+v", got)
		}
		settled, err := queues.Settle(patient(t), api.Verdict{Receipt: got[0].Receipt})
		must(t, errors.Join(err, settled.Err()))
		if queue, err := queues.Queue(patient(t), jobs); err != nil || queue.Backlog != 1 {
			t.Fatalf("the queue is %+v: %v", queue, err)
		}
	}
	work()

	client := connect(t, proc.Seeds(n), kgo.DefaultProduceTopic("bulk"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0), kgo.RecordRetries(1), kgo.DisableIdempotentWrite())
	sent := 0
	fillUpTo := func(totalBytes int) error {
		for ; sent*valueBytes < totalBytes; sent++ {
			if err := client.ProduceSync(patient(t), kgo.SliceRecord(bytes.Repeat([]byte(secret), valueBytes/len(secret)))).FirstErr(); err != nil {
				return err
			}
		}
		return nil
	}
	// The first refusals may pass, as repack frees what was only padding.
	proc.Eventually(t, func() error {
		if err := fillUpTo(sizeBytes); !errors.Is(err, kerr.KafkaStorageError) || sent*valueBytes < sizeBytes/2 {
			t.Fatalf("after %d bytes: %v", sent*valueBytes, err)
		}
		_, refusal := proc.Run(t, "one more\n", "produce", "bulk", "--server", n.HTTP)
		status, _ := proc.Run(t, "", "status", "--server", n.HTTP)
		return errors.Join(lacks(fmt.Sprint(refusal), "--memory-topics"), lacks(status, "DEGRADED", "durability=memory is full"))
	})
	mail := post(t, n, "mail", "a", partitions)
	wantLetters(t, n, "ticks", ticks)

	// Retention makes room again and again, and moves what is live out of its way.
	operate(t, n, "topic", "alter", "bulk", "-c", "retention.bytes=1000000", "--yes")
	proc.Eventually(t, func() error { return fillUpTo(2 * sizeBytes) })
	wantLetters(t, n, "ticks", ticks)
	awaitStatus(t, n, "HEALTHY")
	n.Kill()
	for path, text := range contents(t, n.DataDir) {
		if strings.Contains(text, secret) {
			t.Errorf("%s holds messages", path)
		}
	}

	n.Start()
	afresh := letters{}
	afresh.postAbove(t, n, "ticks")
	wantLetters(t, n, "ticks", afresh)
	wantLetters(t, n, "mail", mail)
	work()
	awaitStatus(t, n, "HEALTHY")
	newMemoryTopic(t, n, "later")
	if at := post(t, n, "later", "a", 1)[letter("a", 0)]; at.offset != 0 {
		t.Errorf("a new topic starts at offset %d", at.offset)
	}
}

func TestMemoryTopicLosesOnlyWhatAFailedNodeHeld(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	from, ids := nodes[0], map[*proc.Node]string{}
	for _, n := range nodes {
		ids[n] = idOf(t, n)
	}
	newMemoryTopic(t, from, "ticks")
	newTopic(t, from, "mail", -1)
	// One idempotent producer lives through it all.
	client := connect(t, proc.Seeds(from), kgo.DefaultProduceTopic("ticks"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	leaders := func(name string) []kmsg.MetadataResponseTopicPartition {
		t.Helper()
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
		response, err := request.RequestWith(patient(t), client.SeedBrokers()[0])
		must(t, err)
		return response.Topics[0].Partitions
	}
	awaitLeading := func(n *proc.Node, name string, want bool) {
		t.Helper()
		proc.Eventually(t, func() error {
			leads := func(p kmsg.MetadataResponseTopicPartition) bool {
				return p.Leader < 0 || fmt.Sprint(p.Leader) == ids[n]
			}
			if slices.ContainsFunc(leaders(name), leads) != want {
				return fmt.Errorf("whether node %s leads some of %s is not yet %t", ids[n], name, want)
			}
			return nil
		})
	}
	// publish adds a letter to each partition, and returns how many are in a new
	// epoch. Those must hold nothing older, and the others everything.
	held, next, epochs := letters{}, [partitions]int64{}, [partitions]int32{}
	publish := func(prefix string) (emptied int) {
		t.Helper()
		sent := letters{}
		for p := range int32(partitions) {
			r := &kgo.Record{Partition: p, Key: []byte(letter(prefix, int(p)))}
			if must(t, client.ProduceSync(patient(t), r).FirstErr()); r.Offset < next[p] {
				t.Fatalf("%s got offset %d, but %d had been used", r.Key, r.Offset, next[p]-1)
			}
			sent[string(r.Key)], next[p] = place{p, r.Offset}, r.Offset+1
		}
		for _, p := range leaders("ticks") {
			if p.LeaderEpoch != epochs[p.Partition] {
				epochs[p.Partition], emptied = p.LeaderEpoch, emptied+1
				maps.DeleteFunc(held, func(_ string, at place) bool { return at.partition == p.Partition })
			}
		}
		maps.Copy(held, sent)
		wantLetters(t, from, "ticks", held)
		return emptied
	}
	publish("first")

	nodes[1].Kill()
	if emptied := publish("killed"); emptied == 0 || emptied == partitions {
		t.Fatalf("one node of three took %d of the %d partitions with it", emptied, partitions)
	}
	awaitLeading(nodes[1].Start(), "mail", true)
	awaitStatus(t, from, "HEALTHY: No data is at risk")
	publish("balanced")
	for _, n := range nodes {
		// The first three shards are those in memory.
		if line := regexp.MustCompile(`msg=balanced action=\w+ shard=[123] .*`).FindString(n.Log()); line != "" {
			t.Fatalf("messages were lost for the sake of balance: %s", line)
		}
	}

	// This one wakes with the producer still connected, and must refuse it.
	nodes[2].Signal(syscall.SIGSTOP)
	awaitLeading(nodes[2], "ticks", false)
	nodes[2].Signal(syscall.SIGCONT)
	publish("paused")

	operate(t, from, "node", "drain", ids[from], "--no-wait")
	awaitLeading(from, "ticks", false)
	publish("drained")
}
