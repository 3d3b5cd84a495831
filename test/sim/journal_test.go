package sim

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

type outcome string

const (
	committed outcome = "committed"
	aborted   outcome = "aborted"
)

// books is all that clients have learnt of transactions, and of the partitions that
// take them. Its mutex guards every transaction, entry and journal.
type books struct {
	sync.Mutex
	journals []*journal
}

// transaction has one outcome. Its producer, each of its records and its offset
// all bear witness to that, and the run fails as soon as two disagree.
type transaction struct {
	world  *world
	serial int64
	// askedAt is when its producer first asked to commit, if it has.
	askedAt time.Time
	outcome outcome
	witness string
}

// decide needs the books' mutex.
func (t *transaction) decide(o outcome, witness string, args ...any) {
	if t.outcome == o {
		return
	}
	switch witness = fmt.Sprintf(witness, args...); {
	case t.outcome != "":
		t.world.fail("transaction %d was %s, since %s; and is %s, since %s", t.serial, t.outcome, t.witness, o, witness)
	case o == committed && t.askedAt.IsZero():
		t.world.fail("nobody asked to commit transaction %d, and %s", t.serial, witness)
	}
	t.outcome, t.witness = o, witness
}

// entry is one record. Its timestamp is its serial number, and a nil value makes it
// a tombstone. One that is written outside a transaction has a committed one.
type entry struct {
	serial     int64
	key, value []byte
	txn        *transaction
	madeAt     time.Time

	offset int64 // -1 until it is seen
	// missedAt is when a read first passed over its offset without finding it, and
	// missedIn the same for each leader epoch.
	missedAt time.Time
	missedIn map[int32]time.Time
}

func (e *entry) String() string {
	return fmt.Sprintf("record %d (%s, %d bytes, offset %d, transaction %d)", e.serial, e.key, len(e.value), e.offset, e.txn.serial)
}

// journal is a partition that takes transactions, and may be compacted or trimmed.
// Unlike a history it follows single records, and reads only what is committed.
type journal struct {
	world *world
	topic *catalog.Topic
	id    partition.ID

	bySerial, byOffset map[int64]*entry
	byKey              map[string][]*entry
	known              partition.Bounds // the highest of each that anyone has seen
	// trimAsked is the highest offset that anyone has asked to trim to.
	trimAsked int64
}

func newJournal(w *world, t *catalog.Topic, index int32) *journal {
	return &journal{
		world: w, topic: t, id: t.Partition(index),
		bySerial: map[int64]*entry{}, byOffset: map[int64]*entry{}, byKey: map[string][]*entry{},
	}
}

func (j *journal) fail(format string, args ...any) {
	s, _ := j.world.catalog.Locate(j.id)
	j.world.fail("partition %s (%v), in shard %d: %s", j.id, j.topic.Settings, s.ID, fmt.Sprintf(format, args...))
}

func (j *journal) seen() partition.Bounds {
	j.world.books.Lock()
	defer j.world.books.Unlock()
	return j.known
}

func (j *journal) add(entries []*entry) {
	j.world.books.Lock()
	defer j.world.books.Unlock()
	for _, e := range entries {
		j.bySerial[e.serial], j.byKey[string(e.key)] = e, append(j.byKey[string(e.key)], e)
	}
}

func (j *journal) acknowledged(entries []*entry, offset int64) {
	j.world.books.Lock()
	defer j.world.books.Unlock()
	for i, e := range entries {
		j.place(e, offset+int64(i), "acknowledged")
	}
}

func (j *journal) place(e *entry, offset int64, how string) {
	if e.offset >= 0 && e.offset != offset {
		j.fail("%v is now %s at %d", e, how, offset)
	}
	if other := j.byOffset[offset]; other != nil && other != e {
		j.fail("%v is %s at the offset of %v", e, how, other)
	}
	e.offset, j.byOffset[offset], j.known.End = offset, e, max(j.known.End, offset+1)
}

// confirmed checks bounds that came with proof of ownership, against what had
// been seen before they were asked for.
func (j *journal) confirmed(before, got partition.Bounds) {
	j.world.books.Lock()
	defer j.world.books.Unlock()
	switch {
	case got.Start < before.Start || got.Stable < before.Stable || got.End < before.End:
		j.fail("its bounds stepped back from %+v to %+v", before, got)
	case got.Start > got.Stable || got.Stable > got.End || got.Start > j.trimAsked:
		j.fail("its bounds are %+v, and it was trimmed to %d at most", got, j.trimAsked)
	}
	j.known = partition.Bounds{Start: max(j.known.Start, got.Start), Stable: max(j.known.Stable, got.Stable), End: max(j.known.End, got.End)}
}

// deliver does with a read what a real consumer does.
func (j *journal) deliver(offset int64, batches *partition.Batches) (delivered map[int64]bool, next int64) {
	response := kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(batches.List...)}
	for _, a := range batches.Aborted {
		response.AbortedTransactions = append(response.AbortedTransactions,
			kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.Producer, FirstOffset: a.First})
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}
	part, next := kgo.ProcessFetchPartition(options, &response, kgo.DefaultDecompressor(), nil)
	if part.Err != nil {
		j.fail("a consumer cannot use a read at %d: %v", offset, part.Err)
	}
	delivered = map[int64]bool{}
	for _, r := range part.Records {
		delivered[r.Offset] = true
	}
	return delivered, next
}

// read checks a committed read from offset, which began at began. It returns every
// record in it, aborted ones too, and the offset after it.
func (j *journal) read(offset int64, began time.Time, bounds partition.Bounds, batches *partition.Batches) (found []*entry, next int64) {
	delivered, next := j.deliver(offset, batches)
	if next > max(offset, bounds.Stable) || (next <= offset && offset < bounds.Stable) {
		j.fail("a committed read at %d leads to %d, with bounds %+v", offset, next, bounds)
	}
	j.world.books.Lock()
	defer j.world.books.Unlock()
	at := offset
	for _, b := range batches.List {
		if b.Control() {
			continue
		}
		j.world.must(b.Each(func(r record.Record) bool {
			if r.Offset < offset {
				return true
			}
			e := j.bySerial[r.Timestamp]
			if e == nil || r.Offset < at || !bytes.Equal(r.Key, e.key) || !bytes.Equal(r.Value, e.value) || (r.Value == nil) != (e.value == nil) {
				j.fail("offset %d, after %d, holds a record that nobody sent there", r.Offset, at-1)
			}
			j.place(e, r.Offset, "read")
			j.miss(at, r.Offset, bounds.Epoch)
			if found, at = append(found, e), r.Offset+1; delivered[r.Offset] {
				e.txn.decide(committed, "a consumer of %s was given %v", j.id, e)
				j.checkNotDeleted(e, began, bounds.Epoch)
			} else {
				e.txn.decide(aborted, "a consumer of %s skipped %v", j.id, e)
				j.world.count("aborted record skipped")
			}
			return true
		}))
	}
	j.miss(at, next, bounds.Epoch)
	if next > offset {
		j.known.Stable = max(j.known.Stable, next)
	}
	return found, next
}

// miss notes that the offsets from first up to end hold no record.
func (j *journal) miss(first, end int64, epoch int32) {
	for offset := first; offset < end; offset++ {
		e := j.byOffset[offset]
		switch {
		case e == nil:
			continue
		case !j.topic.Compacts():
			j.fail("%v is gone", e)
		case e.missedIn == nil:
			e.missedAt, e.missedIn = time.Now(), map[int32]time.Time{}
		}
		if e.missedIn[epoch].IsZero() {
			e.missedIn[epoch] = time.Now()
		}
	}
}

// checkNotDeleted fails if e has outlived a tombstone for it. A new owner may have
// both again, and a slow reader may pass one before the other goes.
func (j *journal) checkNotDeleted(e *entry, readAt time.Time, epoch int32) {
	for _, t := range j.byKey[string(e.key)] {
		if at, gone := t.missedIn[epoch]; gone && at.Before(readAt) && t.value == nil && t.offset > e.offset && t.txn.outcome == committed {
			j.fail("%v is still there, and its tombstone is gone: %v", e, t)
		}
	}
}

// checkMisses runs once outcomes are known. Compaction may take a committed record
// only for a later committed one of its key, or as a tombstone that is old enough.
func (j *journal) checkMisses() {
	j.world.books.Lock()
	defer j.world.books.Unlock()
	for _, entries := range j.byKey {
		for _, e := range entries {
			supersedes := func(later *entry) bool {
				asked := later.txn.askedAt
				return later.offset > e.offset && later.txn.outcome != aborted && !asked.IsZero() && !asked.After(e.missedAt)
			}
			switch age := e.missedAt.Sub(e.madeAt); {
			case e.missedAt.IsZero():
			case e.txn.outcome != committed:
				j.world.count("aborted record compacted")
			case slices.ContainsFunc(entries, supersedes):
				j.world.count("record superseded")
			case e.value != nil:
				j.fail("%v was the latest of its key, and was gone at %v", e, e.missedAt.Sub(j.world.began))
			case age.Milliseconds()+2 < j.topic.Compaction().KeepTombstones && !j.world.clockJumped.Load():
				j.fail("a tombstone was gone at the age of %v: %v", age, e)
			default:
				j.world.count("tombstone removed")
			}
		}
	}
}

// checkClean fails unless what a whole read found is all that compaction must keep.
func (j *journal) checkClean(found []*entry) error {
	j.world.books.Lock()
	defer j.world.books.Unlock()
	keys := map[string]bool{}
	for _, e := range found {
		if e.value == nil || e.txn.outcome == aborted || keys[string(e.key)] {
			return fmt.Errorf("it still holds %v", e)
		}
		keys[string(e.key)] = true
	}
	return nil
}
