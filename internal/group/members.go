package group

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/tenure"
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

	a := c.ask(ctx, key, func(_ *home, e *entry, t ticket) {
		if err := c.afford(e.membership.growth(&r), c.maxBytes); err != nil {
			e.membership.fail(t, err)
			return
		}
		if g, ok := e.membership.(*consumerGroup); ok && g.vacant() && r.MemberID == "" {
			e.membership = newClassicGroup()
		}
		e.membership.join(time.Now(), t, &r, freshID)
	})
	return a.join, a.err
}

// Sync returns the member's assignment, and waits for the leader to send it.
func (c *Coordinator) Sync(ctx context.Context, key Key, r SyncRequest) (SyncResult, error) {
	a := c.ask(ctx, key, func(_ *home, e *entry, t ticket) {
		// Assignments may pass the limit by a quarter, so that the groups on a
		// full coordinator can still finish a rebalance.
		if err := c.afford(r.sizeBytes(), c.maxBytes+c.maxBytes/4); err != nil {
			e.membership.fail(t, err)
			return
		}
		e.membership.sync(time.Now(), t, &r)
	})
	return a.sync, a.err
}

// Leave removes members from the group, and returns the outcome for each.
func (c *Coordinator) Leave(ctx context.Context, key Key, leavers []Identity) ([]error, error) {
	var outcomes []error
	a := c.ask(ctx, key, func(_ *home, e *entry, t ticket) {
		outcomes = e.membership.leave(time.Now(), leavers)
		e.membership.answer(answer{ticket: t})
	})
	if a.err != nil {
		return nil, a.err
	}
	return outcomes, nil
}

// Heartbeat keeps a classic member's session alive. ErrRebalancing tells it to
// join again.
func (c *Coordinator) Heartbeat(ctx context.Context, key Key, who Identity, generation int32) error {
	h, err := c.lock(ctx, key)
	if err != nil {
		return err
	}
	defer h.Unlock()
	e := h.groups[key]
	if e == nil {
		return ErrUnknownMember
	}
	if _, ok := e.membership.(*consumerGroup); ok {
		defer h.act(e)
	}
	return e.membership.heartbeat(time.Now(), who, generation)
}

// Beat joins, stays in or leaves a group on the consumer protocol. Joining makes
// a classic group of consumers a Consumer group, with the members that it has.
// A call that changes nothing writes nothing.
func (c *Coordinator) Beat(ctx context.Context, key Key, r BeatRequest) (BeatResult, error) {
	if err := cmp.Or(key.Check(), r.check()); err != nil {
		return BeatResult{}, err
	}
	r.MemberID = cmp.Or(r.MemberID, rand.Text())
	r.Topics, r.Owned = slices.Clone(r.Topics), sortedPartitions(slices.Clone(r.Owned))
	slices.Sort(r.Topics)
	r.Topics = slices.Compact(r.Topics)
	if r.Pattern != nil && *r.Pattern != "" && r.Epoch >= JoinEpoch {
		if err := c.directory.await(ctx, patternKey{key.Namespace, *r.Pattern}, c.maxBytes); err != nil {
			return BeatResult{}, err
		}
	}
	a := c.ask(ctx, key, func(h *home, e *entry, t ticket) {
		result, err := h.beat(e, &r)
		e.membership.answer(answer{ticket: t, memberID: result.MemberID, beat: result, err: err})
	})
	return a.beat, a.err
}

func (h *home) beat(e *entry, r *BeatRequest) (BeatResult, error) {
	now := time.Now()
	if e.isShare() {
		return BeatResult{}, errShare
	}
	before, classic := e.membership.(*classicGroup)
	if !classic {
		return e.membership.(*consumerGroup).beat(now, r, h.affordMember)
	}
	if r.Epoch == AwayEpoch && r.InstanceID == "" {
		return BeatResult{}, errNotStatic
	}
	if r.Epoch != JoinEpoch {
		return BeatResult{}, fmt.Errorf("%w on the consumer protocol", ErrNotFound)
	}
	g := newConsumerGroup(h.directory.in(e.key.Namespace), h.settings[e.key].timing(Consumer))
	if err := g.adopt(now, before); err != nil {
		return BeatResult{}, err
	}
	result, err := g.beat(now, r, h.affordMember)
	if err != nil {
		return result, err
	}
	if before.size() > 0 {
		h.logger.Info("group moved to the consumer protocol", "group", e.key, "classicMembers", before.size())
	}
	g.effects.answers = before.disband()
	e.membership = g
	return result, nil
}

func (h *home) affordMember(growthBytes int) error { return h.afford(growthBytes, h.maxBytes) }

// CheckMember fails unless the caller is a member at that epoch. It passes anyone
// for a group that is not a Consumer group, and takes no proof of ownership.
func (c *Coordinator) CheckMember(ctx context.Context, key Key, memberID string, epoch int32) error {
	h, err := c.lock(ctx, key)
	if err != nil {
		return err
	}
	defer h.Unlock()
	if g, ok := cmp.Or(h.groups[key], &entry{}).membership.(*consumerGroup); ok {
		return g.checkMember(memberID, epoch)
	}
	return nil
}

// ask gives a group's membership one input, and waits for the answer to it.
func (c *Coordinator) ask(ctx context.Context, key Key, input func(*home, *entry, ticket)) answer {
	h, err := c.lock(ctx, key)
	if err != nil {
		return answer{err: err}
	}
	if err := h.Admit(); err != nil {
		h.Unlock()
		return answer{err: err}
	}
	h.lastTicket++
	answered := make(chan answer, 1)
	h.waiters[h.lastTicket] = answered
	e := h.ensure(key)
	input(h, e, h.lastTicket)
	h.act(e)
	h.Unlock()

	a, err := tenure.Await(ctx, h.Tenure, answered)
	if err != nil {
		return answer{err: err}
	}
	return a
}
