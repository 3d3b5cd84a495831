package shard

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/millrace-io/millrace/internal/keyring"
	"github.com/millrace-io/millrace/internal/partition"
)

func valueOf(c prometheus.Counter) int {
	var m dto.Metric
	if err := c.Write(&m); err != nil {
		panic(err)
	}
	return int(m.GetCounter().GetValue())
}

// interleave has eight partitions take turns to write so many batches each, of a little
// over valueBytes, and seals the ledger. It returns what each holds.
func (r *rig) interleave(settings map[string]string, batches int64, valueBytes int) map[partition.ID][]byte {
	var ids []partition.ID
	for range 8 {
		ids = append(ids, r.newPartition(settings))
	}
	want := map[partition.ID][]byte{}
	var appends []partition.Append
	for i := range batches {
		for _, id := range ids {
			appends = append(appends, partition.Append{ID: id, Batch: newBatch(noProducer, -1, valueBytes+int(i%50), i)})
		}
	}
	for _, a := range r.appendAll(appends...) {
		a.Batch.Stamp(a.Offset, r.record.Epoch)
		want[a.ID] = append(want[a.ID], a.Batch...)
	}
	r.reopen(false)
	return want
}

// readAll reads a partition as a consumer does, so many bytes at a time.
func (r *rig) readAll(id partition.ID, maxBytes func() int) (all []byte) {
	for offset, end := int64(0), r.bounds(id).End; offset < end; {
		var batches partition.Batches
		must(r.Read(r.t.Context(), id, offset, maxBytes(), &batches))
		all, offset = append(all, slices.Concat(batches.List...)...), offset+int64(len(batches.List))
		batches.Release()
	}
	return all
}

func TestInterleavedPartitionsAreSortedOnceAndReadTheSame(t *testing.T) {
	t.Run("in the clear", func(t *testing.T) { sortAndRead(t, newRig(t, quick), 0) })
	t.Run("encrypted", func(t *testing.T) {
		r := newRig(t, quick)
		r.encrypt()
		sortAndRead(t, r, keyring.Overhead)
	})
}

func sortAndRead(t *testing.T, r *rig, extraBytes int) {
	t.Parallel()
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	want, total := r.interleave(nil, 300, 4000), 0
	for _, batches := range want {
		total += len(batches) + 300*(batchOverhead+extraBytes)
	}
	// The first round of reads races with repack. Sizes vary, so most guesses are wrong.
	for range 2 {
		for id, batches := range want {
			if got := r.readAll(id, func() int { return minAheadBytes/2 + random.IntN(minAheadBytes) }); !bytes.Equal(got, batches) {
				t.Fatalf("partition %s: read %d bytes that differ from the %d written", id, len(got), len(batches))
			}
			r.eventually("the partition lies in order", func() bool {
				var last span
				breaks := 0
				err := r.eachStored(id, 0, func(sp span) bool {
					if !sp.follows(last) {
						breaks++
					}
					last = sp
					return true
				})
				return err == nil && breaks <= 2 && last.end() == 300
			})
		}
		r.reopen(true)
	}
	if sorted, other := valueOf(r.config.Metrics.sortedBytes), valueOf(r.config.Metrics.reclaimingBytes); sorted != total || other != 0 {
		t.Errorf("%d bytes were copied for locality and %d for waste, want %d and 0", sorted, other, total)
	}
	if used := r.config.Reads.Used(); used != 0 {
		t.Errorf("%d bytes that were read ahead outlived their shard", used)
	}
}

func TestWhatExpiresSoonIsNotSorted(t *testing.T) {
	r := newRig(t, quick)
	r.interleave(map[string]string{"retention.ms": "600000"}, 300, 4000)
	r.eventually("repack has judged the ledger", func() (judged bool) {
		return r.inUpkeep(t.Context(), func() error {
			for _, sh := range r.upkeep.usage {
				judged = sh.Pieces == 0
			}
			return nil
		}) == nil && judged
	})
	if sorted := valueOf(r.config.Metrics.sortedBytes); sorted != 0 {
		t.Errorf("%d bytes were sorted", sorted)
	}
}

func TestJoiningSmallLedgersCopiesEachByteAFewTimes(t *testing.T) {
	const ledgers, size = 1000, 4 << 10
	var small []candidate
	var copied int64
	add := func(bytes int64) {
		c := candidate{share: &share{Live: bytes}}
		c.Length = bytes
		small = append(small, c)
	}
	for range ledgers {
		add(size)
		if joined := joinable(small, 0); len(joined) >= manySmall {
			var bytes int64
			for _, c := range joined {
				bytes += c.Live
			}
			small, copied = small[len(joined):], copied+bytes
			add(bytes)
		}
	}
	if copied > 7*ledgers*size || len(small) > 2*manySmall {
		t.Errorf("each byte was copied %d times, and %d ledgers are left", copied/(ledgers*size), len(small))
	}
}

func TestAFullKeyTableAgreesWithAMap(t *testing.T) {
	const slots = 1 << 14
	var k keys
	k.reset(slots * keySlotBytes)
	key := func(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
	latest := map[int64]int64{}
	for offset := int64(0); k.put(key(offset*2/3), offset); offset++ {
		latest[offset*2/3] = offset
	}
	if len(latest) < slots*7/8 {
		t.Fatalf("%d slots took only %d keys", slots, len(latest))
	}
	for n := range int64(2 * slots) {
		offset, known := latest[n]
		if k.superseded(key(n), offset) || k.superseded(key(n), offset-1) != known {
			t.Fatalf("key %d, last at %d if %v, is misjudged", n, offset, known)
		}
	}
}

// BenchmarkAbsentKey is most of a pass over a partition that has more keys than fit.
func BenchmarkAbsentKey(b *testing.B) {
	var k keys
	k.reset(24 << 20)
	var key []byte
	n := int64(0)
	for ; k.put(strconv.AppendInt(key[:0], n, 10), n); n++ {
	}
	for b.Loop() {
		n++
		key = strconv.AppendInt(key[:0], n, 10)
		k.superseded(key, 0)
	}
}

func TestCompactionCountsEncryptedBatchesAsStored(t *testing.T) {
	t.Parallel()
	r := newRig(t, quick)
	r.encrypt()
	id := r.newPartition(map[string]string{"cleanup.policy": "compact", "segment.ms": "1"})
	r.appendAll(partition.Append{ID: id, Batch: newBatch(noProducer, -1, 10, 1)}, partition.Append{ID: id, Batch: newBatch(noProducer, -1, 10, 2)})
	r.eventually("all is compacted", func() bool { return must(r.headOf(id)).cleaned.end == 2 })
	if h := must(r.headOf(id)); h.cleaned.bytes != h.bytes {
		t.Errorf("only %d of %d bytes count as clean", h.cleaned.bytes, h.bytes)
	}
}
