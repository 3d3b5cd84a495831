package shard

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

// pair is a record. An empty value is a tombstone.
type pair struct{ key, value string }

// keyed builds a batch, which is transactional if txn has a number.
func keyed(txn partition.Txn, sequence int32, pairs ...pair) record.Batch {
	b := kmsg.RecordBatch{
		Magic: 2, LastOffsetDelta: int32(len(pairs) - 1), NumRecords: int32(len(pairs)),
		ProducerID: txn.Producer, ProducerEpoch: txn.Epoch, FirstSequence: sequence,
	}
	if txn.Number > 0 {
		b.Attributes = 0x10
	}
	for i, p := range pairs {
		r := kmsg.Record{OffsetDelta: int32(i), Key: []byte(p.key)}
		if p.value != "" {
			r.Value = []byte(p.value)
		}
		body := r.AppendTo(nil)[1:]
		b.Records = append(binary.AppendVarint(b.Records, int64(len(body))), body...)
	}
	raw := b.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], frame.Checksum(raw[record.ChecksummedFrom:]))
	return raw
}

var plain = partition.Txn{Producer: noProducer}

func (r *rig) write(id partition.ID, txn partition.Txn, sequence int32, pairs ...pair) partition.Append {
	return r.appendAll(partition.Append{ID: id, Txn: txn.Number, Batch: keyed(txn, sequence, pairs...)})[0]
}

func (r *rig) end(id partition.ID, txn partition.Txn, commit bool) error {
	done := make(chan error, 1)
	r.EndTxn(id, partition.Marker{Txn: txn, Commit: commit}, func(err error) { done <- err })
	return <-done
}

// committedRecords reads to the last stable offset as franz-go does, in pieces.
func (r *rig) committedRecords(id partition.ID, maxBytes int) map[int64]pair {
	got, bounds := map[int64]pair{}, r.bounds(id)
	for offset := bounds.Start; offset < bounds.Stable; {
		batches := partition.Batches{Committed: true}
		must(r.Read(r.t.Context(), id, offset, maxBytes, &batches))
		response := kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(batches.List...)}
		for _, a := range batches.Aborted {
			response.AbortedTransactions = append(response.AbortedTransactions,
				kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.Producer, FirstOffset: a.First})
		}
		batches.Release()
		options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}
		part, next := kgo.ProcessFetchPartition(options, &response, kgo.DefaultDecompressor(), nil)
		if part.Err != nil || next <= offset || next > bounds.Stable {
			r.t.Fatalf("a read at %d of %+v leads to %d: %v", offset, bounds, next, part.Err)
		}
		for _, rec := range part.Records {
			got[rec.Offset] = pair{string(rec.Key), string(rec.Value)}
		}
		offset = next
	}
	return got
}

func TestLateWritesAndMarkersCannotReachAnotherTransaction(t *testing.T) {
	r := newRig(t, Tuning{})
	id := r.newPartition(nil)
	txn := func(number int64) partition.Txn { return partition.Txn{Producer: 7, Number: number} }
	want := func(what string, err, wantErr error, stable, end int64) {
		t.Helper()
		if b := r.bounds(id); !errors.Is(err, wantErr) || b.Stable != stable || b.End != end {
			t.Fatalf("%s: %v, with bounds %+v", what, err, b)
		}
	}
	want("a marker that overtakes its write", r.end(id, txn(1), false), nil, 1, 1)
	r.reopen(false)
	want("that write", r.write(id, txn(1), 0, pair{"k", "late"}).Err, partition.ErrTxnState, 1, 1)
	want("the next transaction", r.write(id, txn(2), 0, pair{"k", "v"}).Err, nil, 1, 2)
	r.reopen(true)
	want("the first marker again", r.end(id, txn(1), false), nil, 1, 2)
	want("a write outside it", r.write(id, txn(0), 1, pair{"k", "x"}).Err, partition.ErrTxnState, 1, 2)
	want("a write to the one after", r.write(id, txn(3), 1, pair{"k", "x"}).Err, partition.ErrTxnState, 1, 2)
	if got := must(r.Producers(t.Context(), id)); len(got) != 1 || got[0].TxnStart != 1 || must(r.OpenTxn(id, 7, 0)) != 2 {
		t.Fatalf("producers are %+v", got)
	}
	want("its commit, with a new epoch", r.end(id, partition.Txn{Producer: 7, Epoch: 1, Number: 2}, true), nil, 3, 3)
	want("a write from the old epoch", r.write(id, txn(3), 1, pair{"k", "x"}).Err, partition.ErrStaleProducer, 3, 3)
	want("an operator's abort of nothing", r.end(id, partition.Txn{Producer: 7, Epoch: 1}, false), partition.ErrTxnState, 3, 3)
	r.write(id, partition.Txn{Producer: 7, Epoch: 1, Number: 3}, 0, pair{"k", "hanging"})
	want("an operator's abort", r.end(id, partition.Txn{Producer: 7, Epoch: 1}, false), nil, 5, 5)
	if got := r.committedRecords(id, 1); !maps.Equal(got, map[int64]pair{1: {"k", "v"}}) {
		t.Fatalf("read %v", got)
	}
}

func TestAProducerWithAnOpenTransactionNeverExpires(t *testing.T) {
	tuning := quick
	tuning.ProducerExpiry = 20 * time.Millisecond
	r := newRig(t, tuning)
	id, txn := r.newPartition(nil), partition.Txn{Producer: 7, Number: 1}
	r.write(id, txn, 0, pair{"k", "v"})
	r.write(id, partition.Txn{Producer: 8}, 0, pair{"k", "v"})
	r.eventually("the idle producer is forgotten", func() bool { return len(must(r.Producers(t.Context(), id))) < 2 })
	r.reopen(true)
	if number := must(r.OpenTxn(id, 7, 0)); number != 1 {
		t.Fatalf("transaction %d is open", number)
	}
}

// model is what a partition was told.
type model struct {
	committed map[int64]pair
	open      map[int64]map[int64]pair // by producer
}

func latest(records map[int64]pair, from, to int64) map[string]string {
	values := map[string]string{}
	for _, offset := range slices.Sorted(maps.Keys(records)) {
		if p := records[offset]; offset < from || offset >= to {
			continue
		} else if values[p.key] = p.value; p.value == "" {
			delete(values, p.key)
		}
	}
	return values
}

func TestCompactionKeepsEachKeysLatestCommittedValueAndInTheEndNothingElse(t *testing.T) {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	tuning := quick
	tuning.CompactionBytes = 24 * keySlotBytes // too few for all 40 keys
	r := newRig(t, tuning)
	id := r.newPartition(map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"})
	m := model{committed: map[int64]pair{}, open: map[int64]map[int64]pair{}}
	txns, sequences := []partition.Txn{plain, {Producer: 1, Number: 1}, {Producer: 2, Number: 1}, {Producer: 3, Number: 1}}, make([]int32, 4)
	finish := func(who int, commit bool) {
		if err := r.end(id, txns[who], commit); err != nil {
			t.Fatal(err)
		}
		if commit {
			maps.Copy(m.committed, m.open[txns[who].Producer])
		}
		delete(m.open, txns[who].Producer)
		txns[who].Number++
	}
	// A tombstone may go while a reader is on its way to it, but in one read it cannot.
	check := func() map[int64]pair {
		t.Helper()
		for offset, p := range r.committedRecords(id, 1+random.IntN(500)) {
			if m.committed[offset] != p {
				t.Fatalf("offset %d holds %v, and %v was committed", offset, p, m.committed[offset])
			}
		}
		got, b := r.committedRecords(id, 1<<20), r.bounds(id)
		if got, want := latest(got, 0, b.Stable), latest(m.committed, b.Start, b.Stable); !maps.Equal(got, want) {
			t.Fatalf("within %+v:\n got %v\nwant %v", b, got, want)
		}
		return got
	}
	for step := range 600 {
		who := random.IntN(len(txns))
		if who > 0 && random.IntN(3) == 0 {
			finish(who, random.IntN(2) == 0)
			continue
		}
		pairs := make([]pair, 1+random.IntN(5))
		for i := range pairs {
			if pairs[i].key = strconv.Itoa(random.IntN(40)); random.IntN(4) > 0 {
				pairs[i].value = fmt.Sprint(step, ".", i)
			}
		}
		a, into := r.write(id, txns[who], sequences[who], pairs...), m.committed
		if sequences[who] += int32(len(pairs)); a.Err != nil {
			t.Fatal(a.Err)
		}
		if producer := txns[who].Producer; who > 0 {
			if m.open[producer] == nil {
				m.open[producer] = map[int64]pair{}
			}
			into = m.open[producer]
		}
		for i, p := range pairs {
			into[a.Offset+int64(i)] = p
		}
		switch random.IntN(150) {
		case 0, 1:
			r.reopen(random.IntN(2) == 0)
		case 2:
			must(r.Trim(t.Context(), id, random.Int64N(1+a.Offset/4)))
		case 3, 4, 5, 6, 7, 8:
			time.Sleep(upkeepInterval)
			check()
		}
	}
	for who := 1; who < len(txns); who++ {
		finish(who, false)
	}
	r.eventually("only the latest values are left", func() bool {
		got := check()
		return len(got) == len(latest(got, 0, r.bounds(id).End))
	})

	// Once every key is deleted, tombstones, markers and their rows all go.
	for key := range 40 {
		m.committed[r.write(id, plain, 0, pair{key: strconv.Itoa(key)}).Offset] = pair{key: strconv.Itoa(key)}
	}
	r.eventually("nothing is left", func() bool { return len(check()) == 0 && r.bounds(id).Bytes == 0 })
	r.reopen(true)
	v := must(r.look(id))
	r.tableUsers.Done()
	if aborted := must(r.aborted(nil, v, 0, v.end)); len(aborted) > 0 || len(check()) > 0 {
		t.Fatalf("%d aborted transactions are remembered", len(aborted))
	}
}

func TestCompactionWaitsForItsLagsAndRatio(t *testing.T) {
	r := newRig(t, quick)
	const hour = "3600000"
	want := map[partition.ID]int{}
	topic := func(left int, settings map[string]string) {
		settings["cleanup.policy"] = "compact"
		want[r.newPartition(settings)] = left
	}
	// Each is given 20 keys, then later a new value for one and a tombstone for another.
	topic(22, map[string]string{})
	topic(22, map[string]string{"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "min.compaction.lag.ms": hour})
	topic(22, map[string]string{"segment.ms": "1", "min.cleanable.dirty.ratio": "0.9"})
	topic(20, map[string]string{"max.compaction.lag.ms": "1", "min.cleanable.dirty.ratio": "0.9"})
	topic(19, map[string]string{"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "1"})
	for id := range want {
		for key := range 20 {
			r.write(id, plain, 0, pair{strconv.Itoa(key), "old"})
		}
	}
	r.eventually("three are compacted", func() bool {
		n := 0
		for id := range want {
			if must(r.headOf(id)).cleaned.end == 20 {
				n++
			}
		}
		return n == 3
	})
	for id := range want {
		r.write(id, plain, 0, pair{"0", "new"}, pair{key: "1"})
	}
	r.eventually("each has what its settings leave", func() bool {
		got := map[partition.ID]int{}
		for id := range want {
			got[id] = len(r.committedRecords(id, 1<<20))
		}
		return maps.Equal(got, want)
	})
}

func TestALookupByTimeNeverAnswersBelowATrim(t *testing.T) {
	r := newRig(t, Tuning{})
	id := r.newPartition(nil)
	r.append(id, newBatch(noProducer, -1, 1, 90, 10))
	r.append(id, newBatch(noProducer, -1, 1, 20, 50))
	must(r.Trim(t.Context(), id, 1))
	for ask, want := range map[int64]int64{0: 1, 30: 3, 60: -1, partition.MaxTimestamp: 3} {
		if got := must(r.OffsetAt(t.Context(), id, ask)); got.Offset != want {
			t.Errorf("time %d is at %d, want %d", ask, got.Offset, want)
		}
	}
	if _, err := r.Trim(t.Context(), id, 5); !errors.Is(err, partition.ErrOutOfRange) {
		t.Errorf("a trim past the end gave %v", err)
	}
}
