package shard

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/partition"
)

// pauseUpkeep leaves checkpoints to the caller.
func (r *rig) pauseUpkeep() {
	r.stopUpkeep()
	r.running.Wait()
}

// BenchmarkMetadata counts what each event writes to the metadata store, in a
// shard that holds few ledgers. Each further one adds its id to every transaction
// that writes the log's record.
func BenchmarkMetadata(b *testing.B) {
	for _, event := range []struct {
		name string
		run  func(*rig)
	}{
		{"roll", func(r *rig) {
			was, _ := r.log.Current()
			r.log.RollSoon()
			r.eventually("the log rolls", func() bool { now, _ := r.log.Current(); return now.Ledger != was.Ledger })
		}},
		{"checkpoint", func(r *rig) { must(0, r.checkpoint(r.t.Context())) }},
		{"take-over", func(r *rig) { r.reopen(false) }},
	} {
		b.Run(event.name, func(b *testing.B) {
			r := newRig(b, Tuning{})
			id := r.newPartition(nil)
			var txns, bytes int
			for b.Loop() {
				r.pauseUpkeep()
				r.append(id, newBatch(noProducer, 0, 100, 1))
				before := r.config.Catalog.Revision()
				event.run(r)
				after := r.config.Catalog.Revision()
				ctx, stop := context.WithCancel(b.Context())
				_ = r.meta.Watch(ctx, before, func(revision int64, changes []meta.Item) { // it ends by being stopped
					for _, item := range changes {
						bytes += len(item.Key) + len(item.Value)
					}
					if txns++; revision == after {
						stop()
					}
				})
				stop()
			}
			b.ReportMetric(float64(txns)/float64(b.N), "txns/op")
			b.ReportMetric(float64(bytes)/float64(b.N), "metadata-bytes/op")
		})
	}
}

// BenchmarkTakeOver opens a shard whose partitions all hold data. Its tail is
// nothing, or nearly the most that a checkpoint allows, sent to each in turn.
func BenchmarkTakeOver(b *testing.B) {
	for _, partitions := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) {
			r := newRig(b, Tuning{})
			r.pauseUpkeep()
			topic := &catalog.Topic{ID: catalog.FirstTopicID, Name: "wide", Partitions: int32(partitions), Class: catalog.DefaultClass}
			must(0, r.config.Catalog.Topics.Put(b.Context(), topic))
			send := func(count int, sequence func(int) int32, valueBytes int) {
				for first := 0; first < count; first += 1000 {
					appends := make([]partition.Append, 1000)
					for i := range appends {
						n := first + i
						appends[i] = partition.Append{ID: topic.Partition(int32(n % partitions)), Batch: newBatch(1, sequence(n), valueBytes, time.Now().UnixMilli())}
					}
					if slices.ContainsFunc(r.appendAll(appends...), func(a partition.Append) bool { return a.Err != nil }) {
						b.Fatal("a batch was refused")
					}
				}
			}
			takeOver := func(b *testing.B) {
				for b.Loop() {
					r.reopen(false)
					r.pauseUpkeep()
				}
			}
			send(partitions, func(int) int32 { return 0 }, 1)
			must(0, r.checkpoint(b.Context()))
			b.Run("no-tail", takeOver)
			send(220_000, func(n int) int32 { return int32(1 + n/partitions) }, 1024)
			b.Run("full-tail", takeOver)
		})
	}
}

func TestATakeOverOfManyPartitionsKeepsOffsetsAndSequences(t *testing.T) {
	r := newRig(t, Tuning{})
	r.pauseUpkeep()
	topic := &catalog.Topic{ID: catalog.FirstTopicID, Name: "wide", Partitions: preloadParts + 10, Class: catalog.DefaultClass}
	must(0, r.config.Catalog.Topics.Put(t.Context(), topic))
	send := func(partitions int32, producer int64, sequence int32, wantOffset func(index int32) int64) {
		t.Helper()
		appends := make([]partition.Append, partitions)
		for i := range partitions {
			appends[i] = partition.Append{ID: topic.Partition(i), Batch: newBatch(producer, sequence, 1, 1)}
		}
		for _, a := range r.appendAll(appends...) {
			if want := wantOffset(a.ID.Index); a.Err != nil || a.Offset != want {
				t.Fatalf("partition %d gave producer %d offset %d, not %d: %v", a.ID.Index, producer, a.Offset, want, a.Err)
			}
		}
	}
	at := func(offset int64) func(int32) int64 { return func(int32) int64 { return offset } }
	send(preloadParts, 1, 0, at(0))
	must(0, r.checkpoint(t.Context()))
	send(preloadParts, 1, 1, at(1))
	// The last few partitions are only in the tail, as is this producer.
	second := func(index int32) int64 { return 2 * flag(index < preloadParts) }
	send(topic.Partitions, 2, 0, second)

	r.reopen(false)
	send(preloadParts, 1, 0, at(0))
	send(preloadParts, 1, 1, at(1))
	send(topic.Partitions, 2, 0, second)
	send(preloadParts, 1, 2, at(3))
}
