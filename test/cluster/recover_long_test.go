//go:build long

package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// Every acknowledged message is on two of three disks, so a recovery from any two
// must find them all, however stale the metadata and whenever the nodes died.
func TestRecoveryFromAMajorityOfDisksLosesNothing(t *testing.T) {
	for round := range 6 {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			t.Parallel()
			seed := rand.Uint64()
			t.Log("seed", seed)
			recoverUnderLoad(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func recoverUnderLoad(t *testing.T, random *rand.Rand) {
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	survivor := nodes[0]
	newTopic(t, survivor, topic, -1)
	etcd, older := filepath.Join(survivor.DataDir, "etcd"), filepath.Join(t.TempDir(), "etcd")
	survivor.Stop()
	must(t, os.CopyFS(older, os.DirFS(etcd)))
	survivor.Start()

	var mu sync.Mutex
	var acked [partitions]int64
	var sending sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	producer := connect(t, proc.Seeds(nodes...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MaxBufferedRecords(2000))
	sending.Go(func() {
		for n := int64(0); ctx.Err() == nil; n++ {
			for p := range int32(partitions) {
				producer.Produce(ctx, &kgo.Record{Topic: topic, Partition: p, Key: strconv.AppendInt(nil, n, 10)}, func(_ *kgo.Record, err error) {
					mu.Lock()
					defer mu.Unlock()
					if err == nil {
						acked[p] = n + 1
					}
				})
			}
			time.Sleep(time.Millisecond)
		}
	})
	pause := func() { time.Sleep(time.Duration(random.IntN(2500)) * time.Millisecond) }
	for range 4 {
		n := nodes[random.IntN(len(nodes))]
		if pause(); random.IntN(2) == 0 {
			n.Kill()
		} else {
			n.Stop()
		}
		pause()
		n.Start()
	}
	for _, i := range random.Perm(len(nodes)) {
		time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
		nodes[i].Kill()
	}
	stop()
	producer.Close()
	sending.Wait()
	if random.IntN(2) == 0 {
		must(t, os.RemoveAll(etcd))
		must(t, os.Rename(older, etcd))
	}
	recoverOn(t, survivor, "--disk", filepath.Join(survivor.DataDir, "disk"), "--disk", filepath.Join(nodes[1].DataDir, "disk"))

	letters{}.postAbove(t, survivor, topic)
	mu.Lock()
	defer mu.Unlock()
	reader, patience := connect(t, proc.Seeds(survivor), kgo.ConsumeTopics(topic)), patient(t)
	var read [partitions]int64
	for ended := 0; ended < partitions; {
		fetches := reader.PollFetches(patience)
		must(t, fetches.Err())
		for _, r := range fetches.Records() {
			switch n := read[r.Partition]; {
			case r.Offset >= offsetStep && n >= acked[r.Partition] && n > 0:
				ended++
			case r.Offset != n || string(r.Key) != strconv.FormatInt(n, 10):
				t.Fatalf("partition %d holds %s at offset %d, where record %d of %d belongs", r.Partition, r.Key, r.Offset, n, acked[r.Partition])
			}
			read[r.Partition]++
		}
	}
}
