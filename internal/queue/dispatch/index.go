package dispatch

import (
	"slices"
	"strconv"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue/offsets"
	"github.com/millrace-io/millrace/internal/record"
)

// OnlyForHeader has the id of the one subscription that is to get a message. It
// counts only beside a delivery time, which is what has the message indexed.
const OnlyForHeader = record.ReservedPrefix + "only-for"

// maxPageBytes bounds what must be read again if the open page is lost.
const maxPageBytes = 32 << 20

// index knows the traits of the messages that some cursor has not settled. It is
// made from the log, and stored in pages only to save reading that again.
type index struct {
	// pages is in no order. The last may be open, which is to say not yet sealed.
	pages []*page
	open  *page
	// sealed is those that Changes has yet to pass on, and storing those that it has.
	sealed, storing []*page
	// due is no later than any page's.
	due int64

	covered, waiting, expired offsets.Set
	// priorities is relative to the default, so that most are 0.
	priorities offsets.Numbers
	// addressed is the messages that are for one subscription, and only says which.
	addressed offsets.Set
	only      map[catalog.SubscriptionID]*offsets.Set
	cancelled offsets.Set
}

// fate is what the index says of a message.
type fate uint8

const (
	due fate = iota
	waiting
	expired
	unwanted
)

// fate also returns how far the answer holds.
func (x *index) fate(offset int64, sub catalog.SubscriptionID) (f fate, priority int, end int64) {
	priority, end = x.priorities.At(offset)
	in := func(s *offsets.Set) bool {
		if s == nil {
			return false
		}
		in, until := s.At(offset)
		end = min(end, until)
		return in
	}
	switch {
	case in(&x.cancelled) || in(&x.addressed) && !in(x.only[sub]):
		f = unwanted
	case in(&x.expired):
		f = expired
	case in(&x.waiting):
		f = waiting
	}
	return f, priority ^ message.DefaultPriority, end
}

// Unindexed returns where Index must read for the cursor to go on, or offsets.None.
func (c *Cursor) Unindexed() int64 {
	if c.admit(); c.gone || c.sub == nil || c.admitted >= c.p.bounds.End {
		return offsets.None
	}
	return c.admitted
}

// Unindexed is that of any cursor.
func (p *Partition) Unindexed() int64 {
	latest := int64(-1) // those that keep up go first
	for _, c := range p.cursors {
		if at := c.Unindexed(); at != offsets.None {
			latest = max(latest, at)
		}
	}
	if latest < 0 {
		return offsets.None
	}
	return latest
}

// Index takes in a read's messages, up to the first that it has already.
func (p *Partition) Index(read *Read) error {
	x := &p.index
	known, end := x.covered.At(read.From)
	if known {
		return nil
	}
	at := read.From
	for _, b := range read.List {
		if at >= end {
			break
		}
		pg := p.pageAt(at)
		// From TraitsEnd on there is nothing to find.
		if !b.Control() && at < p.bounds.TraitsEnd {
			pg.bytes += len(b)
			err := b.Each(func(r record.Record) bool {
				if r.Offset >= at && r.Offset < end {
					if len(pg.marks) >= p.limits.PageMessages || len(pg.timers) >= p.limits.PageMessages {
						x.cover(pg, r.Offset)
						pg = p.pageAt(r.Offset)
					}
					p.note(pg, r)
				}
				return r.Offset < end
			})
			if err != nil {
				return err
			}
		}
		at = min(span(b).End, end)
		x.cover(pg, at)
	}
	if x.open != nil {
		x.schedule(x.open)
	}
	x.coverPlain(p.bounds)
	p.admit()
	return nil
}

// pageAt returns the page that an offset can be added to.
func (p *Partition) pageAt(offset int64) *page {
	x := &p.index
	if pg := x.open; pg != nil {
		if pg.End == offset && pg.bytes < maxPageBytes && max(len(pg.marks), len(pg.timers)) < p.limits.PageMessages {
			return pg
		}
		x.schedule(pg)
		x.sealed = append(x.sealed, pg)
	}
	x.open = &page{Range: Range{First: offset, End: offset}, rest: Never}
	x.pages = append(x.pages, x.open)
	return x.open
}

func (x *index) cover(pg *page, end int64) {
	x.covered.Add(Range{First: pg.End, End: end})
	pg.End = end
}

// coverPlain stretches the open page over messages that are known to have no
// traits, so that an occasional one that has does not need a page of its own.
func (x *index) coverPlain(b partition.Bounds) {
	if pg := x.open; pg != nil && pg.End >= b.TraitsEnd && pg.End < b.End {
		x.cover(pg, min(b.End, x.covered.NextIn(pg.End)))
	}
}

func (p *Partition) note(pg *page, r record.Record) {
	traits := message.TraitsOf(r)
	m := mark{offset: r.Offset, priority: traits.Priority}
	if traits.DeliverAt != 0 {
		m.only = addressee(r)
	}
	if m.priority != message.DefaultPriority || m.only != 0 {
		pg.marks = append(pg.marks, m)
		p.index.mark(m)
	}
	for i, at := range [...]int64{traits.DeliverAt, traits.ExpiresAt} {
		t := timer{at: min(at, Never-1), offset: r.Offset, expires: i == 1}
		if at == 0 || !t.expires && at <= p.now {
			continue
		}
		if pg.timers = append(pg.timers, t); p.index.set(t, p.now) {
			pg.soon = append(pg.soon, t)
		}
	}
}

// addressee returns the subscription that a record's OnlyForHeader names, or 0.
func addressee(r record.Record) (only catalog.SubscriptionID) {
	r.EachHeader(func(name, value []byte) {
		if string(name) == OnlyForHeader {
			id, _ := strconv.ParseUint(string(value), 10, 64)
			only = catalog.SubscriptionID(id)
		}
	})
	return only
}

func (x *index) mark(m mark) {
	r := offsets.One(m.offset)
	if x.priorities.Put(r, m.priority^message.DefaultPriority); m.only == 0 {
		return
	}
	if x.only[m.only] == nil {
		x.only[m.only] = new(offsets.Set)
	}
	x.only[m.only].Add(r)
	x.addressed.Add(r)
}

// dropPages forgets the pages whose messages every cursor has settled.
func (p *Partition) dropPages() {
	x := &p.index
	x.pages = slices.DeleteFunc(x.pages, func(pg *page) bool {
		if slices.ContainsFunc(p.cursors, func(c *Cursor) bool { return c.settled.NextOut(pg.First) < pg.End }) {
			return false
		}
		for _, s := range []*offsets.Set{&x.covered, &x.waiting, &x.expired, &x.addressed} {
			s.Remove(pg.Range)
		}
		for id, s := range x.only {
			if s.Remove(pg.Range); s.Len() == 0 {
				delete(x.only, id)
			}
		}
		x.priorities.Put(pg.Range, 0)
		switch i := slices.Index(x.sealed, pg); {
		case pg == x.open:
			x.open = nil
		case i >= 0:
			x.sealed = slices.Delete(x.sealed, i, i+1)
		default:
			p.rows = append(p.rows, partition.Row{Key: pageKey(pg.First)})
		}
		return true
	})
	x.reschedule()
}

// Cancel has a message that is not yet due settled by every subscription, now or
// later. It reports whether the message was such a one, or was cancelled before.
func (p *Partition) Cancel(r record.Record) bool {
	x := &p.index
	pending := message.TraitsOf(r).DeliverAt > p.now && (!x.covered.Has(r.Offset) || x.waiting.Has(r.Offset))
	if pending {
		x.cancelled.Add(offsets.One(r.Offset))
		p.cancelled = true
		for _, c := range p.cursors {
			c.settle(offsets.One(r.Offset))
		}
	}
	return x.cancelled.Has(r.Offset)
}
