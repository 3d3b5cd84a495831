package group

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"
)

// maxIDPrefixBytes bounds the part of a member's id that names its client.
const maxIDPrefixBytes = 200

// Join enters the group's next generation, and waits for it to begin. A caller
// that gives up is still counted in.
func (c *Coordinator) Join(ctx context.Context, key Key, r JoinRequest) (JoinResult, error) {
	if err := cmp.Or(key.Check(), r.check()); err != nil {
		return JoinResult{}, err
	}
	protocols := make([]Protocol, len(r.Protocols))
	for i, p := range r.Protocols {
		protocols[i] = Protocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)}
	}
	r.Protocols = protocols
	// Assignors sort members by id, so the prefix keeps their order steady.
	prefix := cmp.Or(r.InstanceID, r.ClientID)
	freshID := strings.ToValidUTF8(prefix[:min(len(prefix), maxIDPrefixBytes)], "") + "-" + rand.Text()

	a := c.ask(ctx, key, func(g *membership, t ticket) {
		if err := c.afford(g.growth(&r), c.maxBytes); err != nil {
			g.fail(t, err)
			return
		}
		g.join(time.Now(), t, &r, freshID)
	})
	return a.join, a.err
}

// Sync returns the member's assignment, and waits for the leader to send it.
func (c *Coordinator) Sync(ctx context.Context, key Key, r SyncRequest) (SyncResult, error) {
	a := c.ask(ctx, key, func(g *membership, t ticket) {
		// Assignments may pass the limit by a quarter, so that the groups on a
		// full coordinator can still finish a rebalance.
		if err := c.afford(r.sizeBytes(), c.maxBytes+c.maxBytes/4); err != nil {
			g.fail(t, err)
			return
		}
		g.sync(time.Now(), t, &r)
	})
	return a.sync, a.err
}

// Leave removes members from the group, and returns the outcome for each.
func (c *Coordinator) Leave(ctx context.Context, key Key, leavers []Identity) ([]error, error) {
	var outcomes []error
	a := c.ask(ctx, key, func(g *membership, t ticket) {
		outcomes = g.leave(time.Now(), leavers)
		g.answer(answer{ticket: t})
	})
	if a.err != nil {
		return nil, a.err
	}
	return outcomes, nil
}

// ask gives a group's membership one input, and waits for the answer to it.
func (c *Coordinator) ask(ctx context.Context, key Key, input func(*membership, ticket)) answer {
	t, err := c.lock(ctx, key)
	if err != nil {
		return answer{err: err}
	}
	if err := t.admitWrite(); err != nil {
		t.mu.Unlock()
		return answer{err: err}
	}
	t.lastTicket++
	answered := make(chan answer, 1)
	t.waiters[t.lastTicket] = answered
	e := t.ensure(key)
	input(e.membership, t.lastTicket)
	t.act(e)
	t.mu.Unlock()

	a, err := await(ctx, t, answered)
	if err != nil {
		return answer{err: err}
	}
	return a
}

// Heartbeat keeps a member's session alive. ErrRebalancing tells it to join again.
func (c *Coordinator) Heartbeat(ctx context.Context, key Key, who Identity, generation int32) error {
	t, err := c.lock(ctx, key)
	if err != nil {
		return err
	}
	defer t.mu.Unlock()
	e := t.groups[key]
	if e == nil {
		return ErrUnknownMember
	}
	return e.membership.heartbeat(time.Now(), who, generation)
}
