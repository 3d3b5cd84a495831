package dispatch

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue/offsets"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/selector"
)

// rig is a shell around a Partition, with a log and a table of rows in memory.
type rig struct {
	t      *rapid.T
	limits Limits
	sub    *catalog.Subscription
	now    int64
	tokens Token

	log     []record.Batch
	bounds  partition.Bounds
	open    []partition.Pending
	aborted []partition.Aborted
	rows    map[string][]byte

	p *Partition
	c *Cursor
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) selector(text string) *selector.Selector {
	s, err := selector.Parse(text)
	r.must(err)
	return s
}

// load starts afresh from the rows, as a new owner would.
func (r *rig) load() {
	r.p = New(r.limits, func() Token { r.tokens++; return r.tokens }, r.now)
	for _, key := range slices.Sorted(maps.Keys(r.rows)) {
		r.must(r.p.Load([]byte(key), r.rows[key]))
	}
	if r.c = r.p.Cursor(r.sub.ID); r.c != nil {
		r.c.Resume(r.sub, r.selector(r.sub.Selector))
	} else {
		r.c = r.p.Subscribe(r.sub, r.selector(r.sub.Selector), 1, 0)
	}
	r.catchUp()
}

func (r *rig) write(rows []partition.Row) {
	for _, row := range rows {
		if r.rows[string(row.Key)] = row.Value; row.Value == nil {
			delete(r.rows, string(row.Key))
		}
	}
}

func (r *rig) store() {
	r.write(r.p.Changes())
	r.p.Stored()
}

// append adds a batch, as part of a producer's transaction unless that is 0.
func (r *rig) append(b record.Batch, producer int64) {
	if b.Stamp(r.bounds.End, 0); producer != 0 {
		b[22] |= 1 << 4
		binary.BigEndian.PutUint64(b[43:], uint64(producer))
		if !slices.ContainsFunc(r.open, func(t partition.Pending) bool { return t.Producer == producer }) {
			r.open = append(r.open, partition.Pending{Producer: producer, First: r.bounds.End})
		}
	}
	r.log, r.bounds.End = append(r.log, b), span(b).End
	r.must(b.Each(func(rec record.Record) bool {
		if message.TraitsOf(rec) != (message.Traits{Priority: message.DefaultPriority}) {
			r.bounds.TraitsEnd = r.bounds.End
		}
		return true
	}))
}

func (r *rig) endTxn(t partition.Pending, commit bool) {
	if r.open = slices.DeleteFunc(r.open, func(other partition.Pending) bool { return other == t }); !commit {
		r.aborted = append(r.aborted, partition.Aborted{Producer: t.Producer, First: t.First, Last: r.bounds.End})
	}
	r.append(record.NewMarker(t.Producer, 0, commit, 0, r.now), 0)
}

// read returns one batch or three.
func (r *rig) read(offset int64) *Read {
	i := slices.IndexFunc(r.log, func(b record.Batch) bool { return span(b).End > offset })
	list := r.log[i:min(len(r.log), i+1+int(offset%2*2))]
	return &Read{From: offset, Batches: partition.Batches{List: list, Open: slices.Clone(r.open), Aborted: r.aborted}}
}

func (r *rig) catchUp() {
	r.p.Tick(r.now)
	r.p.Observe(r.bounds, r.open)
	for _, key := range slices.Sorted(maps.Keys(r.rows)) {
		if strings.HasPrefix(key, partition.OutcomePrefix) {
			r.must(r.p.Resolve([]byte(key), r.rows[key]))
		}
	}
	for r.c.Unindexed() != offsets.None {
		r.must(r.p.Index(r.read(r.c.Unindexed())))
	}
	for _, key := range r.p.Unfilled() {
		r.must(r.p.Refill(key, r.rows[string(key)]))
	}
}

func (r *rig) take(who Consumer, n int, keep func(record.Record)) *Take {
	seat, err := r.c.Seat(who, r.selector(who.Selector))
	r.must(err)
	take, err := seat.Take(Want{Messages: n, Bytes: 1 << 20}, keep)
	r.must(err)
	for reads := 0; ; reads++ {
		offset, count := take.Next()
		if count == 0 {
			return take
		}
		if r.must(take.From(r.read(offset))); reads > 10_000 {
			r.t.Fatalf("the delivery makes no progress at offset %d", offset)
		}
	}
}
