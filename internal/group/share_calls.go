package group

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// ShareBeat is Beat for a share group. It reads only the request's member id,
// epoch, client, host, rack and topics.
func (c *Coordinator) ShareBeat(ctx context.Context, key Key, r BeatRequest) (BeatResult, error) {
	if err := cmp.Or(key.Check(), r.checkShare()); err != nil {
		return BeatResult{}, err
	}
	r = BeatRequest{
		Identity: Identity{MemberID: r.MemberID}, Epoch: r.Epoch, ClientID: r.ClientID, Host: r.Host, Rack: r.Rack,
		Topics: slices.Clone(r.Topics),
	}
	slices.Sort(r.Topics)
	r.Topics = slices.Compact(r.Topics)
	a := c.ask(ctx, key, func(h *home, e *entry, t ticket) {
		var result BeatResult
		g, err := h.share(e, r.Epoch == JoinEpoch)
		if err == nil {
			result, err = g.beat(time.Now(), &r, h.affordMember)
		}
		if err == nil {
			e.membership = g
		}
		e.membership.answer(answer{ticket: t, memberID: result.MemberID, beat: result, err: err})
	})
	return a.beat, a.err
}

// CheckShareIdle fails unless the group is a share group with no members. With
// create, it makes one if the name is free.
func (c *Coordinator) CheckShareIdle(ctx context.Context, key Key, create bool) error {
	return c.change(ctx, key, func(h *home) (Receipt, error) {
		e := h.ensure(key)
		defer h.account(e)
		g, err := h.share(e, create)
		switch {
		case err != nil:
			return Receipt{}, err
		case !g.vacant():
			return Receipt{}, ErrNotEmpty
		case e.isShare():
			return Receipt{}, nil
		}
		if err := cmp.Or(h.Admit(), h.affordMember(groupOverheadBytes)); err != nil {
			return Receipt{}, err
		}
		g.touchRow(headerRow)
		e.membership = g
		h.act(e)
		return e.saving.receipt, nil
	})
}

// share returns e's share group or, with create, one that could take its place.
func (h *home) share(e *entry, create bool) (shareGroup, error) {
	if g, ok := e.membership.(shareGroup); ok {
		return g, nil
	}
	if !create || !e.idle() {
		return shareGroup{}, errNotShare
	}
	return asShare(newConsumerGroup(h.directory.in(e.key.Namespace), h.settings[e.key].timing(Share))), nil
}

func (e *entry) isShare() bool {
	_, ok := e.membership.(shareGroup)
	return ok
}
