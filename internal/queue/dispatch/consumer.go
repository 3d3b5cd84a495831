package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/queue/offsets"
	"github.com/millrace-io/millrace/internal/selector"
)

const defaultConsumerTimeout = 30 * time.Second

// consumer is an attached Consumer.
type consumer struct {
	Consumer
	leased int64
	// heard is when it last called, and leasedUntil the end of its last timed lease.
	heard, leasedUntil int64
	// heads is its part of keys.heads, and hash its place in the contest for keys.
	heads offsets.Set
	hash  uint64
	gone  bool
}

// Seat is a consumer's access to a cursor, for one call.
type Seat struct {
	c *Cursor
	// who is nil for a consumer with no ID.
	who  *consumer
	view *view
}

// Seat attaches a consumer unless it is, and notes that it has been heard from.
// matching is its selector.
func (c *Cursor) Seat(who Consumer, matching *selector.Selector) (seat Seat, err error) {
	switch {
	case who.ID == "" && (c.ordered() || !c.Durable()):
		return seat, fmt.Errorf("%w: a consumer of an exclusive, failover or non-durable subscription needs an id", ErrInvalid)
	case matching != nil && c.keys != nil:
		return seat, fmt.Errorf("%w: a key-shared subscription may have a selector, but its consumers may not", ErrInvalid)
	}
	seat.c = c
	if seat.view, err = c.viewFor(matching); err != nil || who.ID == "" {
		return seat, err
	}
	if seat.who = c.consumerOf[who.ID]; seat.who == nil {
		if seat.who, err = c.attach(who.ID); err != nil {
			return seat, err
		}
	}
	seat.who.Consumer, seat.who.heard = who, c.p.now
	return seat, nil
}

// ordered reports whether one consumer at a time gets every message.
func (c *Cursor) ordered() bool {
	return c.sub.Type == catalog.Exclusive || c.sub.Type == catalog.Failover
}

func (c *Cursor) attach(id string) (*consumer, error) {
	switch n := len(c.consumers); {
	case n > 0 && c.sub.Type == catalog.Exclusive:
		return nil, fmt.Errorf("%w: %s", ErrExclusive, c.consumers[0].ID)
	case n >= c.p.limits.Consumers:
		return nil, fmt.Errorf("%w: it has %d consumers", ErrLimit, n)
	}
	who := &consumer{hash: hashKey([]byte(id))}
	if c.consumers, c.consumerOf[id] = append(c.consumers, who), who; c.keys != nil {
		c.keys.reassign()
	}
	return who, nil
}

// Leave detaches a consumer, if it is attached, and ends its leases.
func (c *Cursor) Leave(id string) {
	who := c.consumerOf[id]
	if who == nil {
		return
	}
	who.gone = true
	delete(c.consumerOf, id)
	if c.consumers = slices.DeleteFunc(c.consumers, func(other *consumer) bool { return other == who }); c.keys != nil {
		c.keys.reassign()
	}
	if who.leased > 0 {
		for _, h := range c.holds.within(offsets.All) {
			if h.owner == who {
				c.ended(h, Abandoned, "")
				c.retry(c.holds.cut(h.Range)[0], -1, "its consumer left")
			}
		}
	}
	if c.stir(); !c.Durable() && len(c.consumers) == 0 {
		c.Drop()
	}
}

func (c *Cursor) sweep() {
	c.sleepers = slices.DeleteFunc(c.sleepers, func(s sleeper) bool { return s.Closed() })
	for _, s := range c.sleepers {
		if s.seat.who != nil {
			s.seat.who.heard = c.p.now
		}
	}
	for _, who := range slices.Clone(c.consumers) {
		silent := c.p.now-who.heard > cmp.Or(who.Timeout, defaultConsumerTimeout).Milliseconds()
		if silent && (who.leased == 0 || c.p.now >= who.leasedUntil) {
			c.Leave(who.ID)
		}
	}
	if c.dropViews(c.p.now - viewKeptMillis); !c.Durable() && len(c.consumers) == 0 {
		c.Drop()
	}
}

// next returns the offset that the seat needs to see next, or offsets.None, and the
// set that it is from. That is the cursor's own if it is yet to be sorted by key.
func (s Seat) next() (offset int64, from *offsets.Set) {
	c := s.c
	switch {
	case c.gone || c.sub.Paused || s.view.dropped || s.who != nil && s.who.gone,
		c.ordered() && c.consumers[0] != s.who,
		c.holds.leased >= c.p.limits.Leased || c.holds.byOffset.Len() >= c.p.limits.Held:
		return offsets.None, nil
	case c.keys != nil:
		return c.keys.next(s.who)
	}
	return s.view.first()
}

// Ready reports whether a Take may get something.
func (s Seat) Ready() bool {
	offset, _ := s.next()
	return offset != offsets.None
}
