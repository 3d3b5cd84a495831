// Package policies tests what a topic's settings do to its messages, with a real
// client against real nodes.
package policies

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

var eager = map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "1"}

func connect(t *testing.T, nodes []*proc.Node, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(proc.Seeds(nodes...)...), kgo.MetadataMinAge(50*time.Millisecond))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func create(t *testing.T, client *kgo.Client, topic string, settings map[string]string) {
	configs := map[string]*string{}
	for name, value := range settings {
		configs[name] = &value
	}
	if _, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, -1, configs, topic); err != nil {
		t.Fatal(err)
	}
}

func produce(t *testing.T, client *kgo.Client, records ...*kgo.Record) {
	t.Helper()
	if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// readUntil returns a topic's committed records, up to one with the key "end".
func readUntil(t *testing.T, nodes []*proc.Node, topic string) (records []*kgo.Record) {
	client := connect(t, nodes, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), proc.Patience)
	defer cancel()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		for _, r := range fetches.Records() {
			if string(r.Key) == "end" {
				return records
			}
			records = append(records, r)
		}
	}
}

func diskBytes(n *proc.Node) (total int64) {
	_ = filepath.WalkDir(filepath.Join(n.DataDir, "disk"), func(_ string, d fs.DirEntry, err error) error {
		if err == nil {
			if info, err := d.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func TestOnlyTheLatestValuesRemainOnEveryNode(t *testing.T) {
	t.Parallel()
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	create(t, connect(t, nodes), "state", eager)
	want := map[string]string{}
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for round, codec := range codecs {
		client := connect(t, nodes, kgo.DefaultProduceTopic("state"), kgo.ProducerBatchCompression(codec), kgo.TransactionalID("writer"))
		for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
			var records []*kgo.Record
			for i := range 4000 {
				// A round's first keys are never written again, so its codec is rewritten.
				key, value := strconv.Itoa(round*20+random.IntN(200)), fmt.Sprintf("%01000d", round*10_000+i)
				records = append(records, kgo.KeyStringRecord(key, value))
				if random.IntN(4) == 0 {
					records[i].Value, value = nil, ""
				}
				if end == kgo.TryCommit {
					want[key] = value
				}
			}
			if err := client.BeginTransaction(); err != nil {
				t.Fatal(err)
			}
			produce(t, client, records...)
			if err := client.EndTransaction(t.Context(), end); err != nil {
				t.Fatal(err)
			}
		}
	}
	maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
	produce(t, connect(t, nodes), &kgo.Record{Topic: "state", Key: []byte("end"), Value: []byte("end")})
	compacted := func() error {
		records, got := readUntil(t, nodes, "state"), map[string]string{}
		for _, r := range records {
			got[string(r.Key)] = string(r.Value)
		}
		if len(records) != len(want) || !maps.Equal(got, want) {
			time.Sleep(time.Second)
			return fmt.Errorf("%d records of %d keys are left, and %d keys have values", len(records), len(got), len(want))
		}
		return nil
	}
	proc.Eventually(t, compacted)
	proc.Eventually(t, func() error {
		for _, n := range nodes {
			if used := diskBytes(n); used > 2<<20 {
				return fmt.Errorf("a node still holds %d bytes", used)
			}
		}
		return nil
	})
	for _, n := range nodes {
		n.Kill()
	}
	proc.Start(nodes...)
	if err := compacted(); err != nil {
		t.Fatal(err)
	}
}

func TestATopicsPolicyAppliesToWhatIsPublished(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewNode(t))
	client := connect(t, nodes)
	admin := kadm.NewClient(client)
	refused := func(r *kgo.Record, want error) {
		t.Helper()
		if err := client.ProduceSync(t.Context(), r).FirstErr(); !errors.Is(err, want) {
			t.Errorf("topic %s: got %v, want %v", r.Topic, err, want)
		}
	}
	create(t, client, "keyed", eager)
	refused(&kgo.Record{Topic: "keyed", Value: []byte("v")}, kerr.InvalidRecord)

	longAgo := time.UnixMilli(1000)
	create(t, client, "bounded", map[string]string{"message.timestamp.before.max.ms": "3600000"})
	refused(&kgo.Record{Topic: "bounded", Timestamp: longAgo}, kerr.InvalidTimestamp)

	create(t, client, "stamped", map[string]string{"message.timestamp.type": "LogAppendTime"})
	began := time.Now().Truncate(time.Millisecond)
	produce(t, client, &kgo.Record{Topic: "stamped", Timestamp: longAgo}, &kgo.Record{Topic: "stamped", Key: []byte("end")})
	if r := readUntil(t, nodes, "stamped")[0]; r.Attrs.TimestampType() != 1 || r.Timestamp.Before(began) || r.Timestamp.After(time.Now()) {
		t.Errorf("the record has time %v, of type %d", r.Timestamp, r.Attrs.TimestampType())
	}

	// With both policies, a key's only value still expires.
	create(t, client, "both", map[string]string{"cleanup.policy": "compact,delete", "retention.ms": "1"})
	create(t, client, "compact", map[string]string{"cleanup.policy": "compact", "retention.ms": "1"})
	produce(t, client, &kgo.Record{Topic: "compact", Key: []byte("k"), Value: []byte("v")})
	produce(t, client, &kgo.Record{Topic: "both", Key: []byte("k"), Value: []byte("v")})
	proc.Eventually(t, func() error {
		starts, err := admin.ListStartOffsets(t.Context(), "both", "compact")
		if both, compact := starts["both"][0].Offset, starts["compact"][0].Offset; err == nil && (both != 1 || compact != 0) {
			return fmt.Errorf("they start at %d and %d", both, compact)
		}
		return err
	})
}
