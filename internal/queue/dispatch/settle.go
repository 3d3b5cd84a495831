package dispatch

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/queue/offsets"
)

const (
	// MaxDelay bounds a lease, and the wait after a release.
	MaxDelay = 366 * 24 * time.Hour
	// maxReasonBytes is where a reason is cut off.
	maxReasonBytes = 512
)

// Settle applies acks from a consumer, whose id matters only to those without a
// token. It returns nil, or an error for each.
func (c *Cursor) Settle(consumer string, acks []Ack, allOrNone bool) []error {
	return c.claim(consumer, acks, allOrNone, func(a Ack, h hold) {
		if a.Outcome != Extend {
			c.ended(h, endings[a.Outcome], a.Reason)
		}
		switch a.Outcome {
		case Accept, AcceptThrough:
			c.p.Tally.Accepted += h.End - h.First
			c.finish(h)
		case Release:
			c.p.Tally.Released += h.End - h.First
			c.retry(h, a.Delay, strings.TrimSuffix("it was released: "+clip(a.Reason), ": "))
		case Return:
			c.giveBack(h)
		case Reject:
			c.kill(h, cmp.Or(clip(a.Reason), "it was rejected"))
		case Extend:
			if h.until == Never && a.Delay == 0 {
				a.Delay = WhileAttached
			}
			c.lease(h, cmp.Or(a.Delay, c.sub.Lease))
		}
	})
}

func clip(reason string) string {
	return strings.Clone(strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], ""))
}

// lease keeps a hold that is a lease, for a time from now.
func (c *Cursor) lease(h hold, lasts time.Duration) {
	if h.until = Never; lasts != WhileAttached {
		if h.until = c.p.now + lasts.Milliseconds(); h.owner != nil {
			h.owner.leasedUntil = max(h.owner.leasedUntil, h.until)
		}
	}
	c.keep(h)
}

// giveBack undoes a delivery.
func (c *Cursor) giveBack(h hold) {
	for at := h.First; at < h.End; {
		deliveries, end := c.deliveries.At(at)
		end = min(end, h.End)
		c.deliveries.Put(Range{First: at, End: end}, max(0, deliveries-1))
		at = end
	}
	if c.change(); c.keys != nil {
		c.keys.stall(h.key)
	}
	c.free(h)
}

// claim cuts out the holds that each good ack covers, and passes them to apply.
func (c *Cursor) claim(consumer string, acks []Ack, allOrNone bool, apply func(Ack, hold)) (errs []error) {
	fail := func(i int, err error) {
		if errs == nil {
			errs = make([]error, len(acks))
		}
		errs[i] = err
	}
	who := c.consumerOf[consumer]
	if who != nil {
		who.heard = c.p.now
	}
	for i := 0; allOrNone && i < len(acks); i++ {
		if err := c.check(who, acks[i]); err != nil {
			for j := range acks {
				fail(j, err)
			}
			return errs
		}
	}
	for i, a := range acks {
		if err := c.check(who, a); err != nil {
			fail(i, err)
			continue
		}
		claimed := c.holds.cut(Range{First: a.First, End: a.End})
		last := claimed[len(claimed)-1]
		if last.owner != nil {
			last.owner.heard = c.p.now
		}
		if a.Outcome == AcceptThrough {
			claimed = append(c.cutEarlier(a.First, last), claimed...)
		}
		for _, h := range claimed {
			apply(a, h)
		}
	}
	return errs
}

func (c *Cursor) check(who *consumer, a Ack) error {
	switch {
	case a.First < 0 || a.End <= a.First || a.End > offsets.None:
		return fmt.Errorf("%w: there are no offsets from %d up to %d", ErrInvalid, a.First, a.End)
	case a.Outcome > Extend:
		return fmt.Errorf("%w: there is no outcome %d", ErrInvalid, a.Outcome)
	case a.Delay > MaxDelay || a.Outcome == Extend && a.Delay < 0:
		return fmt.Errorf("%w: %s is not from 0 to %s", ErrInvalid, a.Delay, MaxDelay)
	}
	for at := a.First; at < a.End; {
		h, end := c.holds.at(at)
		if h == nil || h.state != Leased || a.Token != h.token && (a.Token != 0 || who == nil || who != h.owner) {
			return fmt.Errorf("offset %d: %w", at, ErrStale)
		}
		at = end
	}
	return nil
}

// cutEarlier returns what a cumulative acknowledgement of a lease covers before end.
func (c *Cursor) cutEarlier(end int64, lease hold) (earlier []hold) {
	for _, h := range c.holds.within(Range{End: end}) {
		own := h.state == Leased && h.owner == lease.owner && (h.owner != nil || h.token == lease.token)
		if own || c.ordered() && h.state == BackingOff {
			earlier = append(earlier, c.holds.cut(h.Range)...)
		}
	}
	for at := int64(0); c.ordered() && at < end; {
		deliveries, until := c.deliveries.At(at)
		if until = min(until, end); deliveries > 0 {
			for priority := range c.ready.levels {
				for run := range c.ready.levels[priority].Runs(Range{First: at, End: until}) {
					c.withdraw(run)
					earlier = append(earlier, hold{Range: run})
				}
			}
		}
		at = until
	}
	return earlier
}
