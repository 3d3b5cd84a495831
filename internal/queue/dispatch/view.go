package dispatch

import (
	"fmt"
	"slices"

	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/queue/offsets"
	"github.com/millrace-io/millrace/internal/selector"
)

// viewKeptMillis is how long a selector's view outlasts its last use.
const viewKeptMillis = 60_000

// view is messages that some consumers may be given, by priority. Consumers with
// one selector share one, so that no message is tested against it twice.
type view struct {
	levels   [message.MaxPriority + 1]offsets.Set
	selector *selector.Selector
	used     int64
	dropped  bool
}

// first returns the message to deliver next, or offsets.None.
func (v *view) first() (offset int64, level *offsets.Set) {
	for priority := message.MaxPriority; priority >= 0; priority-- {
		if level = &v.levels[priority]; level.Len() > 0 {
			return level.NextIn(0), level
		}
	}
	return offsets.None, nil
}

func (v *view) remove(r Range) {
	for priority := range v.levels {
		v.levels[priority].Remove(r)
	}
}

func (c *Cursor) viewFor(matching *selector.Selector) (*view, error) {
	if matching == nil {
		return &c.ready, nil
	}
	v := c.views[matching.String()]
	if v == nil {
		if len(c.views) >= c.p.limits.Selectors {
			c.dropViews(Never)
		}
		if len(c.views) >= c.p.limits.Selectors {
			return nil, fmt.Errorf("%w: consumers are waiting with %d different selectors", ErrLimit, len(c.views))
		}
		v = &view{selector: matching}
		for priority := range v.levels {
			v.levels[priority] = c.ready.levels[priority].Clone()
		}
		c.views[matching.String()] = v
	}
	v.used = c.p.now
	return v, nil
}

// dropViews forgets those that were last used before a time, and that nobody waits on.
func (c *Cursor) dropViews(before int64) {
	for text, v := range c.views {
		if v.used < before && !slices.ContainsFunc(c.sleepers, func(s sleeper) bool { return s.seat.view == v && !s.Closed() }) {
			v.dropped = true
			delete(c.views, text)
		}
	}
}
