package dispatch

import (
	"cmp"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/queue/offsets"
)

// page is the traits of a range of messages. Once it is stored, only its next few
// timers stay in memory, and Refill fetches more.
type page struct {
	Range
	// marks and timers are all of them, until the page is passed on to be stored.
	marks  []mark
	timers []timer
	bytes  int
	// soon is the timers that are yet to fire and are before rest, by time.
	soon []timer
	rest int64
}

type mark struct {
	offset   int64
	priority int
	only     catalog.SubscriptionID
}

// timer is when a message is due, or else expires.
type timer struct {
	at, offset int64
	expires    bool
}

func byTime(a, b timer) int {
	if a.at != b.at {
		return cmp.Compare(a.at, b.at)
	}
	return cmp.Compare(a.offset, b.offset)
}

func (pg *page) due() int64 {
	if len(pg.soon) > 0 {
		return pg.soon[0].at
	}
	return pg.rest
}

// keepFew leaves at most so many timers in memory. Those of one time go together.
func (pg *page) keepFew(most int) {
	if len(pg.soon) > most {
		pg.rest = pg.soon[most].at
		for most > 0 && pg.soon[most-1].at == pg.rest {
			most--
		}
		pg.soon = pg.soon[:most]
	}
	pg.soon = append([]timer(nil), pg.soon...)
}

// set records what a timer means for a message that no cursor has admitted, and
// reports whether it is yet to fire.
func (x *index) set(t timer, now int64) (pending bool) {
	switch pending = t.at > now; {
	case t.expires && !pending:
		x.expired.Add(offsets.One(t.offset))
	case !t.expires && pending:
		x.waiting.Add(offsets.One(t.offset))
	}
	return pending
}

func (x *index) schedule(pg *page) {
	slices.SortFunc(pg.soon, byTime)
	x.due = min(x.due, pg.due())
}

func (x *index) reschedule() {
	x.due = Never
	for _, pg := range x.pages {
		x.due = min(x.due, pg.due())
	}
}

func (p *Partition) fireTimers() {
	for _, pg := range p.index.pages {
		p.fire(pg)
	}
	p.index.reschedule()
}

func (p *Partition) fire(pg *page) {
	for len(pg.soon) > 0 && pg.soon[0].at <= p.now {
		first, n := pg.soon[0], 1
		for n < len(pg.soon) && pg.soon[n].at <= p.now && pg.soon[n].expires == first.expires && pg.soon[n].offset == first.offset+int64(n) {
			n++
		}
		r := Range{First: first.offset, End: first.offset + int64(n)}
		if pg.soon = pg.soon[n:]; first.expires {
			p.index.expired.Add(r)
		} else {
			p.index.waiting.Remove(r)
		}
		for _, c := range p.cursors {
			c.offer(r)
		}
	}
}

// Unfilled returns the keys of the rows that Refill needs, since they have timers
// that are due.
func (p *Partition) Unfilled() (keys [][]byte) {
	if p.now < p.index.due {
		return nil
	}
	p.fireTimers()
	for _, pg := range p.index.pages {
		if pg.rest <= p.now {
			keys = append(keys, pageKey(pg.First))
		}
	}
	return keys
}

// Refill is given a row that Unfilled asked for.
func (p *Partition) Refill(key, value []byte) error {
	stored, err := decodePage(key, value)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(p.index.pages, func(pg *page) bool { return pg.Range == stored.Range })
	if i < 0 || p.index.pages[i].rest == Never {
		return nil
	}
	pg := p.index.pages[i]
	from, _ := slices.BinarySearchFunc(stored.timers, pg.rest, func(t timer, at int64) int { return cmp.Compare(t.at, at) })
	pg.soon, pg.rest = append(pg.soon, stored.timers[from:]...), Never
	p.fire(pg)
	pg.keepFew(p.limits.PageTimers)
	return nil
}
