package group

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// chaos gives a membership random inputs, as clients that crash, retry and race would.
type chaos struct {
	t       *testing.T
	random  *rand.Rand
	g       *classicGroup
	now     time.Time
	last    ticket
	waiting map[ticket]bool
	known   []Identity
	saved   []byte
	// announced holds the generations that members have been told of.
	announced map[int32]bool
}

func (c *chaos) ticket() ticket {
	c.last++
	c.waiting[c.last] = true
	return c.last
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c *chaos) step() {
	who := pick(c.random, c.known[max(0, len(c.known)-5):]...)
	generation := c.g.generation - pick[int32](c.random, 0, 0, 0, 1)
	switch n := c.random.IntN(20); {
	case n < 8:
		if n < 2 {
			who = Identity{InstanceID: pick(c.random, "", "", "a", "b")}
		}
		r := joinRequest(who)
		r.TwoStep = c.random.IntN(2) == 0
		pick(c.random, offering("x", "y"), offering("x", "y"), offering("y", "x"), offering("x"), offering("y"))(&r)
		id := fmt.Sprint("member-", c.last)
		if who.MemberID == "" {
			c.known = append(c.known, Identity{MemberID: id, InstanceID: who.InstanceID})
		}
		c.g.join(c.now, c.ticket(), &r, id)
	case n < 13:
		c.g.sync(c.now, c.ticket(), &SyncRequest{Identity: who, Generation: generation})
	case n < 15:
		_ = c.g.heartbeat(c.now, who, generation)
	case n < 16:
		c.g.leave(c.now, []Identity{who})
	case n < 19:
		c.pass(pick(c.random, gatherDelay, time.Second, session/2))
	case c.saved != nil && c.random.IntN(4) == 0:
		c.g = readClassicGroup(c.now, &reader{rest: c.saved[len(membershipValue(classicTag, 0)):]})
		clear(c.waiting)
	}
	c.check()
}

func (c *chaos) pass(d time.Duration) {
	end := c.now.Add(d)
	for next := c.g.nextDeadline(); !next.IsZero() && !next.After(end); next = c.g.nextDeadline() {
		if next.After(c.now) {
			c.now = next
		}
		c.g.expire(c.now)
		c.check()
		if next = c.g.nextDeadline(); !next.IsZero() && !next.After(c.now) {
			c.t.Fatal("a deadline that has passed was not acted on")
		}
	}
	c.now = end
}

func (c *chaos) check() {
	g, todo := c.g, c.g.takeEffects()
	if todo.save {
		c.saved = g.changedRows(billing, 0)[0].Value
	}
	if todo.rebalanced {
		equal(c.t, "generation was used before", c.announced[g.generation], false)
		c.announced[g.generation] = true
	}
	for _, a := range todo.answers {
		equal(c.t, "the ticket answered was waiting", c.waiting[a.ticket], true)
		delete(c.waiting, a.ticket)
	}
	held, size := 0, 0
	for _, m := range g.members {
		held += min(1, int(m.joining)) + min(1, int(m.syncing))
		size += m.offeredBytes()
		equal(c.t, "member by id", g.byID[m.id], m)
		equal(c.t, "waits to join in "+string(g.state), m.joining != 0 && g.state != Joining, false)
		equal(c.t, "waits to sync in "+string(g.state), m.syncing != 0 && g.state != Syncing, false)
	}
	equal(c.t, "calls held", held, len(c.waiting))
	equal(c.t, "size", g.offeredBytes, size)
	equal(c.t, "members by id", len(g.byID), len(g.members))
	equal(c.t, "empty", g.state == Empty, len(g.members) == 0)
	if g.state == Syncing || g.state == Stable {
		equal(c.t, "the leader is a member", g.byID[g.leader] != nil, true)
		equal(c.t, "all offer the protocol", g.allOffer(g.protocol, nil), true)
	}
}

func TestEveryCallIsAnsweredOnceAndAnAbandonedGroupEmpties(t *testing.T) {
	generations := 0
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &chaos{
				t: t, random: rand.New(rand.NewPCG(seed, 0)), g: newClassicGroup(), now: time.Unix(1, 0),
				waiting: map[ticket]bool{}, known: []Identity{{}}, announced: map[int32]bool{},
			}
			for range 500 {
				c.step()
			}
			c.pass(5 * rebalance)
			equal(t, "state", c.g.state, Empty)
			equal(t, "bytes held", c.g.sizeBytes(), 0)
			generations += len(c.announced)
		})
	}
	if generations < 1000 {
		t.Fatalf("only %d generations began, so the test shows little", generations)
	}
}

func TestGroupRefusesMembersPastItsLimit(t *testing.T) {
	g, r := newClassicGroup(), joinRequest(Identity{})
	r.TwoStep = true
	for i := range MaxMembers + 1 {
		g.join(time.Unix(1, 0), ticket(i+1), &r, fmt.Sprint(i))
	}
	answers := g.takeEffects().answers
	want(t, answers[MaxMembers-1].err, ErrMemberIDRequired)
	want(t, answers[MaxMembers].err, ErrGroupFull)
}
