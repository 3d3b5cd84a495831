package group

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// tenure is one partition's groups, as cached for one epoch. Any failure to
// store ends it, so nothing here ever needs undoing.
type tenure struct {
	*Coordinator
	id    partition.ID
	epoch int32
	// life is cancelled when the tenure ends, which wakes every waiting call.
	life context.Context
	kill context.CancelFunc

	mu     sync.Mutex
	groups map[Key]*entry
	// writes is those in flight, oldest first.
	writes     []*write
	waiters    map[ticket]chan answer
	lastTicket ticket
}

// entry is one group. Its membership is ahead of what is stored while a save is
// in flight. Its offsets never are.
type entry struct {
	key        Key
	membership *membership
	offsets    map[partition.ID]Offset
	// saved says that the membership has a row, or will have.
	saved bool
	// saving is the latest save in flight, which holds all answers back.
	saving *write
	// writes counts those in flight.
	writes int
	timer  *time.Timer
	// vacant says that the last sweep found neither members nor offsets, and
	// that the membership has had no input since.
	vacant bool

	offsetBytes, membershipBytes int
	// countedBytes and countedMembers are the entry's share of the node's totals.
	countedBytes, countedMembers int
}

// Rough costs in memory, beyond the bytes that clients supply.
const (
	groupOverheadBytes  = 1024
	offsetOverheadBytes = 96
)

func (c *Coordinator) load(ctx context.Context, id partition.ID) (*tenure, error) {
	t := &tenure{Coordinator: c, id: id, groups: map[Key]*entry{}, waiters: map[ticket]chan answer{}}
	t.life, t.kill = context.WithCancel(c.ctx)
	var err error
	t.epoch, err = c.state.ScanState(ctx, id, nil, func(key, value []byte) error {
		row, err := decodeRow(time.Now(), key, value)
		if err != nil {
			return err
		}
		e := t.ensure(row.key)
		if row.membership != nil {
			e.membership, e.saved = row.membership, true
		} else {
			e.putOffset(row.offset)
		}
		return nil
	})
	if err != nil {
		t.end()
		return nil, fmt.Errorf("load groups partition %d: %w", id.Index, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.groups {
		t.act(e)
	}
	c.metrics.loads.Inc()
	return t, nil
}

func (t *tenure) ended() bool { return t.life.Err() != nil }

// serves, end and failed accept a nil tenure, and are called without mu.
func (t *tenure) serves(epoch int32) bool { return t != nil && t.epoch >= epoch && !t.ended() }

func (t *tenure) end() {
	if t == nil {
		return
	}
	t.kill() // first, to free a caller that holds mu and waits for the shard
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.groups {
		t.forget(e)
	}
}

// failed translates an error of the partition service, and ends the tenure if
// the error casts doubt on it.
func (t *tenure) failed(err error) error {
	if err = translate(err); errors.Is(err, ErrNotCoordinator) {
		t.end()
	}
	return err
}

// confirm proves that what was read from the cache before the call was current.
func (t *tenure) confirm(ctx context.Context) error {
	if err := t.state.Confirm(ctx, t.id, t.epoch); err != nil {
		return t.failed(err)
	}
	return nil
}

// ensure returns the group, which it makes if need be. Follow it with account.
func (t *tenure) ensure(key Key) *entry {
	e := t.groups[key]
	if e == nil {
		e = &entry{key: key, membership: newMembership()}
		t.groups[key] = e
		t.metrics.groups.Inc()
	}
	return e
}

func (t *tenure) forget(e *entry) {
	if e.timer != nil {
		e.timer.Stop()
	}
	delete(t.groups, e.key)
	t.metrics.groups.Dec()
	t.count(e, 0, 0)
}

// account brings the node's totals up to date with e, and forgets it if there is
// nothing left of it.
func (t *tenure) account(e *entry) {
	g := e.membership
	if !e.saved && e.writes+len(e.offsets)+len(g.members)+len(g.pending) == 0 {
		t.forget(e)
		return
	}
	t.count(e, groupOverheadBytes+len(e.key.Name)+e.offsetBytes+e.membershipBytes, len(g.members))
}

func (t *tenure) count(e *entry, bytes, members int) {
	t.usedBytes.Add(int64(bytes - e.countedBytes))
	t.metrics.members.Add(float64(members - e.countedMembers))
	e.countedBytes, e.countedMembers = bytes, members
}

// act carries out the effects of the last input to e's membership.
func (t *tenure) act(e *entry) {
	g := e.membership
	todo := g.takeEffects()
	for _, id := range todo.expired {
		t.metrics.expired.Inc()
		t.logger.Info("group member timed out", "group", e.key, "member", id)
	}
	if todo.rebalanced {
		t.metrics.rebalances.Inc()
		t.logger.Debug("group rebalanced", "group", e.key, "generation", g.generation, "members", len(g.members))
	}
	if todo.save {
		e.saved = true
		e.saving = t.submit(&write{entry: e}, []partition.Row{{Key: rowKey(e.key, membershipRow), Value: encodeMembership(g)}})
	}
	if e.saving != nil {
		e.saving.answers = append(e.saving.answers, todo.answers...)
	} else {
		t.deliver(e, todo.answers)
	}
	e.vacant = false
	e.membershipBytes = g.sizeBytes()
	t.schedule(e)
	t.account(e)
}

func (t *tenure) deliver(e *entry, answers []answer) {
	for _, a := range answers {
		e.membership.heard(time.Now(), a.memberID)
		t.waiters[a.ticket] <- a
		delete(t.waiters, a.ticket)
	}
}

// schedule sets e's timer. Time stands still for a group during a save, since a
// slow disk is not the fault of the members that wait for it.
func (t *tenure) schedule(e *entry) {
	next := e.membership.nextDeadline()
	switch {
	case next.IsZero() || e.saving != nil:
		if e.timer != nil {
			e.timer.Stop()
		}
	case e.timer == nil:
		e.timer = time.AfterFunc(time.Until(next), func() { t.expire(e) })
	default:
		e.timer.Reset(time.Until(next))
	}
}

func (t *tenure) expire(e *entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended() && t.groups[e.key] == e && e.saving == nil {
		e.membership.expire(time.Now())
		t.act(e)
	}
}

func (e *entry) putOffset(o Offset) {
	e.dropOffset(o.Partition)
	if e.offsets == nil {
		e.offsets = map[partition.ID]Offset{}
	}
	e.offsets[o.Partition] = o
	e.offsetBytes += offsetOverheadBytes + len(o.Metadata)
}

func (e *entry) dropOffset(id partition.ID) {
	if o, ok := e.offsets[id]; ok {
		delete(e.offsets, id)
		e.offsetBytes -= offsetOverheadBytes + len(o.Metadata)
	}
}
