package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/txn"
)

// journalKeys is few enough for keys to be written again, and more than the
// smallest CompactionBytes holds.
const journalKeys = 24

// startJournals starts a topic that is trimmed and one that is compacted, and their
// clients.
func (w *world) startJournals(ctx context.Context, d *dice) {
	for _, policy := range []string{"delete", pick(d, "compact", "compact", "compact,delete")} {
		t := &catalog.Topic{Partitions: int32(d.between(2, 3)), Class: pick(d, w.safeClasses()...), Settings: map[string]string{
			"cleanup.policy": policy, "retention.ms": "-1", "min.cleanable.dirty.ratio": "0",
			"segment.ms": pick(d, "1", "1000"), "delete.retention.ms": pick(d, "0", "500", "3000"),
		}}
		w.addTopic(&topic{Topic: t})
		for i := range t.Partitions {
			w.books.journals = append(w.books.journals, newJournal(w, t, i))
		}
	}
	const steady, passing = 3, 3
	for i := range steady + passing {
		t := newTransactor(w.newClient(d), i)
		w.transactors = append(w.transactors, t)
		w.clients.Go(func() {
			if i < steady {
				t.run(ctx)
			} else {
				sleep(ctx, t.dice.upTo(w.duration))
			}
			t.vanish()
		})
	}
	writer, reader := w.newClient(d), w.newClient(d)
	w.clients.Go(func() { writer.writePlainly(ctx) })
	w.clients.Go(func() { reader.browse(ctx) })
}

// parcel is a batch for a journal.
type parcel struct {
	*journal
	entries []*entry
	bytes   []byte
}

// session is a producer at one epoch, and its next sequence in each journal.
type session struct {
	txn.Producer
	sequences map[*journal]int32
}

func newSession(p txn.Producer) *session { return &session{p, map[*journal]int32{}} }

func (c *client) compose(s *session, t *transaction, transactional bool) parcel {
	p, count := parcel{journal: pick(c.dice, c.books.journals...)}, c.dice.between(1, 4)
	first := c.lastID.Add(int64(count)) - int64(count) + 1
	header := kmsg.RecordBatch{FirstTimestamp: first, ProducerID: s.ID, ProducerEpoch: s.Epoch, FirstSequence: s.sequences[p.journal]}
	if transactional {
		header.Attributes = 0x10
	}
	var records []kmsg.Record
	for i := range int64(count) {
		// Low keys are written often, and high ones are left alone for long.
		e := &entry{serial: first + i, key: []byte("key" + strconv.Itoa(c.dice.intN(1+c.dice.intN(journalKeys)))), txn: t, madeAt: time.Now(), offset: -1}
		if c.dice.chance(0.75) {
			e.value = bytes.Repeat([]byte{byte(e.serial)}, 1+c.dice.intN(pick(c.dice, 100, 2000)))
		}
		p.entries, records = append(p.entries, e), append(records, kmsg.Record{TimestampDelta64: i, Key: e.key, Value: e.value})
	}
	s.sequences[p.journal] += int32(count)
	p.bytes = encodeRecords(header, records)
	p.add(p.entries)
	return p
}

// publish makes one attempt through the owner's broker. enlist runs between the
// checks and the append, as it does for a Produce request.
func (c *client) publish(p parcel, enlist func(context.Context, *services, *broker.Publication)) error {
	return c.call(p.id, func(ctx context.Context, node *services) error {
		var publication broker.Publication
		c.must(publication.Add(p.topic, p.id, p.bytes))
		enlist(ctx, node, &publication)
		result := make(chan error, 1)
		node.broker.Publish(ctx, &publication, false, func(stored bool) {
			a := publication.Results()[0]
			if stored {
				p.acknowledged(p.entries, a.Offset)
			}
			result <- a.Err
		})
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// writePlainly puts records that are in no transaction among those that are.
func (c *client) writePlainly(ctx context.Context) {
	// The coordinators' ids lie far below this.
	s := newSession(txn.Producer{ID: 1 << 40})
	for sleep(ctx, time.Millisecond+c.dice.upTo(2*c.pause)) {
		p := c.compose(s, &transaction{world: c.world, askedAt: time.Now(), outcome: committed, witness: "it is none"}, false)
		c.eventually("partition "+p.id.String()+" to take a write", func() error {
			return c.publish(p, func(context.Context, *services, *broker.Publication) {})
		})
	}
}

// browse asks random questions. Only the answers matter: any call may fail.
func (c *client) browse(ctx context.Context) {
	following := map[*journal]int64{}
	for c.rest(ctx) {
		j := pick(c.dice, c.books.journals...)
		seen, maxBytes := j.seen(), pick(c.dice, 1, 4<<10, 1<<20)
		switch roll := c.dice.intN(20); {
		case roll < 2 && strings.Contains(j.topic.Settings["cleanup.policy"], "delete"):
			c.trim(j, int64(c.dice.between(int(seen.Start), int(pick(c.dice, seen.End, (seen.Start+seen.End)/2)))))
		case roll < 4:
			_, _ = c.journalBounds(j)
		case roll < 7:
			_ = pick(c.dice, c.transactors...).readOffset(c)
		case roll < 12:
			_, _, _ = c.readCommitted(j, int64(c.dice.between(int(seen.Start), int(seen.End))), maxBytes)
		default:
			_, following[j], _ = c.readCommitted(j, max(following[j], seen.Start), 1<<20)
		}
	}
}

func (c *client) trim(j *journal, offset int64) {
	c.books.Lock()
	before := j.known
	j.trimAsked = max(j.trimAsked, offset)
	c.books.Unlock()
	var got partition.Bounds
	err := c.callAny(func(ctx context.Context, node *services) (err error) {
		got, err = node.router.TrimAnywhere(ctx, j.id, offset)
		return err
	})
	switch {
	case errors.Is(err, partition.ErrOutOfRange), err == nil && got.Start < offset:
		j.fail("a trim to %d, within %+v, gave %+v, %v", offset, before, got, err)
	case err == nil:
		c.count("trim")
		j.confirmed(before, got)
	}
}

func (c *client) journalBounds(j *journal) (got partition.Bounds, err error) {
	before := j.seen()
	err = c.call(j.id, func(ctx context.Context, node *services) error {
		if got, err = node.router.Bounds(ctx, j.id); err == nil {
			j.confirmed(before, got)
		}
		return err
	})
	return got, err
}

func (c *client) readCommitted(j *journal, offset int64, maxBytes int) (found []*entry, next int64, err error) {
	batches, before, began := partition.Batches{Committed: true}, j.seen(), time.Now()
	defer batches.Release()
	next = offset
	err = c.call(j.id, func(ctx context.Context, node *services) error {
		bounds, err := node.router.Read(ctx, j.id, offset, maxBytes, &batches)
		if errors.Is(err, partition.ErrOutOfRange) {
			j.confirmed(before, bounds)
		} else if err == nil {
			found, next = j.read(offset, began, bounds, &batches)
		}
		return err
	})
	return found, next, err
}

// readJournal fails if a transaction is still open there.
func (c *client) readJournal(j *journal) (all []*entry, size int64, err error) {
	bounds, err := c.journalBounds(j)
	if err == nil && bounds.Stable != bounds.End {
		err = fmt.Errorf("a transaction hangs: the bounds are %+v", bounds)
	}
	for offset := bounds.Start; err == nil && offset < bounds.End; {
		var found []*entry
		found, offset, err = c.readCommitted(j, offset, pick(c.dice, 4<<10, 1<<20))
		all = append(all, found...)
	}
	return all, bounds.Bytes, err
}

// readJournals waits for every transaction to end and for compaction to finish, and
// returns the size of what is kept.
func (c *client) readJournals() (keptBytes int64) {
	for _, t := range c.transactors {
		c.eventually("the offset of "+t.key.ID+" to be stable", func() error { return t.readOffset(c) })
	}
	for _, j := range c.books.journals {
		var size int64
		// The second read would find a value whose tombstone the first found gone.
		for range 2 {
			time.Sleep(time.Millisecond)
			c.eventually("partition "+j.id.String()+" to be stable and clean", func() (err error) {
				var found []*entry
				// A jump of the clock may pause compaction for an hour.
				if found, size, err = c.readJournal(j); err == nil && j.topic.Compacts() && !c.clockJumped.Load() {
					err = j.checkClean(found)
				}
				return err
			})
		}
		keptBytes += size
	}
	return keptBytes
}
