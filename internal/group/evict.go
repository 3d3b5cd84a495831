package group

import (
	"context"
	"time"
)

// Evict removes all of a group's members, on whichever protocol. Nothing here keeps
// them from joining again.
func (c *Coordinator) Evict(ctx context.Context, key Key) error {
	return c.ask(ctx, key, func(_ *home, e *entry, t ticket) {
		var leavers []Identity
		for _, m := range e.membership.describe().Members {
			leavers = append(leavers, Identity{MemberID: m.ID, InstanceID: m.InstanceID})
		}
		core := e.membership
		if share, ok := core.(shareGroup); ok {
			core = share.consumerGroup // a share group refuses the classic protocol's leave
		}
		core.leave(time.Now(), leavers)
		core.answer(answer{ticket: t})
	}).err
}
