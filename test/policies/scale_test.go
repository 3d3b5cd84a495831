//go:build long

package policies

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/test/internal/proc"
)

var keyCount = flag.Int("keys", 50_000_000, "how many distinct keys to compact")

var residentMetric = regexp.MustCompile(`(?m)^process_resident_memory_bytes (\S+)`)

// Every key is written once, and every tenth again. Their hashes alone would take
// 800 MB.
func TestMemoryStaysBoundedAtManyKeys(t *testing.T) {
	const limitBytes = 512 << 20
	n := *keyCount
	nodes := proc.Start(proc.NewNode(t, "--memory", "256MiB"))
	client := connect(t, nodes, kgo.DefaultProduceTopic("many"), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(200_000))
	create(t, client, "many", nil)
	for version, step := range []int{1, 10} {
		for key := 0; key < n; key += step {
			client.Produce(t.Context(), &kgo.Record{Key: binary.BigEndian.AppendUint32(nil, uint32(key)), Value: []byte{byte(version)}}, nil)
		}
	}
	produce(t, client, kgo.KeyStringRecord("end", "end"))
	var changes []kadm.AlterConfig
	for name, value := range eager {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	if _, err := kadm.NewClient(client).AlterTopicConfigs(t.Context(), changes, "many"); err != nil {
		t.Fatal(err)
	}

	began, peakBytes := time.Now(), 0.0
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
	defer cancel()
	// The last pass is the one that removes the first value of the last key to be repeated.
	for last := int64(n-1) / 10 * 10; ; time.Sleep(500 * time.Millisecond) {
		_, metrics, err := nodes[0].Get("/metrics")
		if err != nil {
			t.Fatal(err)
		}
		resident, _ := strconv.ParseFloat(residentMetric.FindStringSubmatch(metrics)[1], 64)
		peakBytes = max(peakBytes, resident)
		probe := connect(t, nodes, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"many": {0: kgo.NewOffset().At(last)}}), kgo.FetchMaxPartitionBytes(1))
		fetches := probe.PollRecords(ctx, 1)
		if probe.Close(); fetches.Err() != nil {
			t.Fatal(fetches.Err())
		}
		if fetches.Records()[0].Offset > last {
			break
		}
	}
	t.Logf("%d keys compacted in %v, with at most %.0f MiB resident", n, time.Since(began).Round(time.Second), peakBytes/(1<<20))
	if peakBytes > limitBytes {
		t.Errorf("that is over %d MiB", limitBytes>>20)
	}

	reader, seen, count := connect(t, nodes, kgo.ConsumeTopics("many")), make([]bool, n), 0
	for ended := false; !ended; {
		fetches := reader.PollFetches(ctx)
		err := fetches.Err()
		fetches.EachRecord(func(r *kgo.Record) {
			if ended = len(r.Key) != 4; ended {
				return
			}
			key := binary.BigEndian.Uint32(r.Key)
			if seen[key] || (r.Value[0] == 1) != (key%10 == 0) {
				err = fmt.Errorf("key %d has a stale value at offset %d", key, r.Offset)
			}
			seen[key], count = true, count+1
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if count != n {
		t.Fatalf("%d keys are left", count)
	}
}
