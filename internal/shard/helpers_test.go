package shard

import (
	"encoding/binary"
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/keyring"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/member"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/rpc"
	"github.com/millrace-io/millrace/internal/secret"
	"github.com/millrace-io/millrace/internal/store"
)

// rig is one shard on one real disk, with nothing above it.
type rig struct {
	*Shard
	t      testing.TB
	meta   *meta.Memory
	config Config
	topics partition.TopicID
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t testing.TB, tuning Tuning) *rig {
	ctx, logger := t.Context(), slog.New(slog.DiscardHandler)
	metadata := meta.NewMemory()
	cat := must(catalog.Load(ctx, metadata, logger))
	t.Cleanup(cat.Close)
	s := must(store.Load(store.Config{Dir: must(disk.OpenDir(t.TempDir())), Cluster: 1, Logger: logger}))
	t.Cleanup(func() { _ = s.Close() })
	must(cat.Commit(ctx, nil,
		cat.Cluster.Put(catalog.Cluster{ID: 1, Width: 1}),
		cat.Nodes.Put(catalog.Node{ID: 1, Broker: true, Disks: []catalog.DiskID{s.ID()}}),
		cat.Shards.Put(catalog.Shard{ID: 1, Class: catalog.DefaultClass, Range: catalog.Range{Last: math.MaxUint32}, Owner: 1}),
		cat.Logs.Put(catalog.Log{Shard: 1})))
	budget, cache := memory.NewBudget(16<<20), pebble.NewCache(8<<20)
	t.Cleanup(cache.Unref)
	r := &rig{t: t, meta: metadata, topics: catalog.FirstTopicID, config: Config{
		Catalog: cat, Tail: NewTail(budget.Tail), Reads: budget.Reads, Cache: cache, Watchers: &partition.Watchers{},
		Workspace: NewWorkspace(budget.Requests), Logger: logger, Metrics: NewMetrics(nil), Tuning: tuning,
		Ledgers: ledger.New(ledger.Config{
			Catalog: cat, Members: member.New(member.Config{Self: 1, Catalog: cat}), Server: rpc.NewServer(1, logger),
			Stores: []*store.Store{s}, Logger: logger, Metrics: ledger.NewMetrics(nil), Keys: keyring.New(cat, masterKeys),
		}),
	}}
	r.Shard = must(Open(ctx, r.config, 1))
	t.Cleanup(func() { r.Close() })
	return r
}

func masterKeys() ([]keyring.Master, error) {
	return keyring.ParseMasters(secret.New("iC5ZQ0sV3n1yq8mJx7Rk2wTfB9dHuLpAeG4oNcX6vYM="))
}

// encrypt turns encryption at rest on.
func (r *rig) encrypt() {
	if _, _, err := r.config.Ledgers.Keys.Start(r.t.Context(), 1); err != nil {
		r.t.Fatal(err)
	}
}

// reopen ends the tenure, after a checkpoint or abruptly, and starts the next with
// nothing in memory.
func (r *rig) reopen(tidily bool) {
	if tidily {
		if err := r.Release(r.t.Context(), true); err != nil {
			r.t.Fatal(err)
		}
	}
	r.Close()
	r.config.Tail.Clear()
	r.Shard = must(Open(r.t.Context(), r.config, 1))
}

func (r *rig) newPartition(settings map[string]string) partition.ID {
	r.topics++
	topic := &catalog.Topic{ID: r.topics, Partitions: 1, Class: catalog.DefaultClass, Settings: settings}
	topic.Name = topic.Partition(0).String()
	if err := r.config.Catalog.Topics.Put(r.t.Context(), topic); err != nil {
		r.t.Fatal(err)
	}
	return topic.Partition(0)
}

// newBatch has a record of valueBytes for each timestamp.
func newBatch(producer int64, sequence int32, valueBytes int, timestamps ...int64) record.Batch {
	b := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: timestamps[0], LastOffsetDelta: int32(len(timestamps) - 1), NumRecords: int32(len(timestamps)),
		ProducerID: producer, FirstSequence: sequence,
	}
	for i, timestamp := range timestamps {
		r := kmsg.Record{TimestampDelta64: timestamp - timestamps[0], OffsetDelta: int32(i), Value: make([]byte, valueBytes)}
		body := r.AppendTo(nil)[1:]
		b.Records = append(binary.AppendVarint(b.Records, int64(len(body))), body...)
		b.MaxTimestamp = max(b.MaxTimestamp, timestamp)
	}
	raw := b.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], frame.Checksum(raw[record.ChecksummedFrom:]))
	return raw
}

func (r *rig) appendAll(appends ...partition.Append) []partition.Append {
	done := make(chan error, 1)
	r.Append(appends, func(err error) { done <- err })
	if err := <-done; err != nil {
		r.t.Fatal(err)
	}
	return appends
}

func (r *rig) append(id partition.ID, b record.Batch) partition.Append {
	return r.appendAll(partition.Append{ID: id, Batch: b})[0]
}

func (r *rig) bounds(id partition.ID) partition.Bounds { return must(r.Bounds(r.t.Context(), id)) }

// heldBytes is what the shard keeps on disk.
func (r *rig) heldBytes() (total int64) {
	held, _ := r.log.Held()
	for _, l := range held {
		total += l.Length
	}
	at, _ := r.log.Current()
	return total + at.Position
}

func (r *rig) eventually(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}
