package group

import (
	"time"

	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/tenure"
)

// home is one partition's groups, as cached for one tenure.
type home struct {
	*Coordinator
	*tenure.Tenure
	began time.Time

	groups    map[Key]*entry
	producers map[int64]*producer
	// settings are apart from groups, which they may precede and outlive.
	settings map[Key]settings
	// looseBytes is the producers' and settings' share of the node's memory.
	looseBytes int

	// lastOrder numbers commits, so that the later of two wins.
	lastOrder uint64
	// batches is the changes to offsets in flight, oldest first.
	batches []*batch
	// settingsWrite is the latest change to settings.
	settingsWrite Receipt

	waiters    map[ticket]chan answer
	lastTicket ticket
}

// entry is one group. Its membership and its pending offsets are ahead of what
// is stored while a write is in flight. Its offsets never are.
type entry struct {
	key        Key
	membership membership
	offsets    map[partition.ID]commit
	pending    map[partition.ID][]*pending

	// saved says that the membership has a row, or will have.
	saved bool
	// savedMillis is when it last changed, and so when an empty group emptied.
	savedMillis int64
	// saving is the latest save in flight, which holds all answers back.
	saving *save
	// writes counts the changes in flight.
	writes int
	timer  *time.Timer
	// vacant says that the last sweep found neither members nor offsets, and
	// that the membership has had no input since.
	vacant bool

	offsetBytes, membershipBytes int
	// countedBytes and countedMembers are the entry's share of the node's totals.
	countedBytes, countedMembers int
}

// save is a write of a membership, and the answers that wait for it.
type save struct {
	receipt Receipt
	answers []answer
}

// Rough costs in memory, beyond the bytes that clients supply.
const (
	groupOverheadBytes    = 1024
	offsetOverheadBytes   = 128
	producerOverheadBytes = 160
)

func (c *Coordinator) newHome(t *tenure.Tenure) *home {
	return &home{
		Coordinator: c, Tenure: t, began: time.Now(),
		groups: map[Key]*entry{}, producers: map[int64]*producer{}, settings: map[Key]settings{},
		waiters: map[ticket]chan answer{},
	}
}

// Start is tenure.Cache's. Members' sessions start afresh.
func (h *home) Start() {
	for _, e := range h.groups {
		h.retime(e)
		h.act(e)
	}
	h.metrics.loads.Inc()
}

// seats returns the part that consumer groups and share groups have in common.
func (e *entry) seats() (_ *consumerGroup, kind Type) {
	switch g := e.membership.(type) {
	case *consumerGroup:
		return g, Consumer
	case shareGroup:
		return g.consumerGroup, Share
	}
	return nil, Classic
}

func (h *home) retime(e *entry) {
	if g, kind := e.seats(); g != nil {
		g.retime(time.Now(), h.settings[e.key].timing(kind))
	}
}

// Drop is tenure.Cache's.
func (h *home) Drop() {
	for _, e := range h.groups {
		h.forget(e)
	}
	h.countLoose(-h.looseBytes)
}

// ensure returns the group, which it makes if need be. Follow it with account.
func (h *home) ensure(key Key) *entry {
	e := h.groups[key]
	if e == nil {
		e = &entry{key: key, membership: newClassicGroup()}
		h.groups[key] = e
		h.metrics.groups.Inc()
	}
	return e
}

func (h *home) forget(e *entry) {
	if e.timer != nil {
		e.timer.Stop()
	}
	delete(h.groups, e.key)
	h.metrics.groups.Dec()
	h.count(e, 0, 0)
}

// idle reports whether the group has neither members nor offsets, nor any coming.
func (e *entry) idle() bool {
	return e.membership.vacant() && e.writes+len(e.offsets)+len(e.pending) == 0
}

// account brings the node's totals up to date with e, and forgets it if there is
// nothing left of it.
func (h *home) account(e *entry) {
	if !e.saved && e.idle() {
		h.forget(e)
		return
	}
	h.count(e, groupOverheadBytes+len(e.key.Name)+e.offsetBytes+e.membershipBytes, e.membership.size())
}

func (h *home) count(e *entry, bytes, members int) {
	h.usedBytes.Add(int64(bytes - e.countedBytes))
	h.metrics.members.Add(float64(members - e.countedMembers))
	e.countedBytes, e.countedMembers = bytes, members
}

func (h *home) countLoose(growthBytes int) {
	h.looseBytes += growthBytes
	h.usedBytes.Add(int64(growthBytes))
}

// act carries out the effects of the last input to e's membership.
func (h *home) act(e *entry) {
	todo := e.membership.takeEffects()
	h.report(e, todo)
	var rows []partition.Row
	if g, ok := e.membership.(*consumerGroup); ok && g.mayDowngrade() {
		h.logger.Info("group returned to the classic protocol", "group", e.key)
		rows, e.membership, todo.save = g.eraseMembers(e.key), g.downgrade(time.Now()), true
	}
	if todo.save {
		e.saved, e.savedMillis = true, h.clock.NowMillis()
		h.save(e, append(rows, e.membership.changedRows(e.key, e.savedMillis)...))
	}
	if e.saving != nil {
		e.saving.answers = append(e.saving.answers, todo.answers...)
	} else {
		h.deliver(e, todo.answers)
	}
	e.vacant = false
	e.membershipBytes = e.membership.sizeBytes()
	h.schedule(e)
	h.account(e)
}

func (h *home) report(e *entry, todo effects) {
	for _, id := range todo.expired {
		h.metrics.expired.Inc()
		h.logger.Info("group member timed out", "group", e.key, "member", id)
	}
	if todo.rebalanced {
		h.metrics.rebalances.Inc()
		h.logger.Debug("group rebalanced", "group", e.key, "members", e.membership.size())
	}
	if todo.topicsLeftOut > 0 {
		h.logger.Warn("group subscribes to too many partitions, so its newest topics are not assigned",
			"group", e.key, "limit", MaxPartitions, "topicsLeftOut", todo.topicsLeftOut)
	}
}

func (h *home) save(e *entry, rows []partition.Row) Receipt {
	s := &save{}
	e.saving = s
	e.writes++
	s.receipt = h.Write(rows, func() {
		e.writes--
		h.deliver(e, s.answers)
		if e.saving == s {
			e.saving = nil
			h.schedule(e)
		}
		h.account(e)
	})
	return s.receipt
}

func (h *home) deliver(e *entry, answers []answer) {
	for _, a := range answers {
		e.membership.heard(time.Now(), a.memberID)
		h.waiters[a.ticket] <- a
		delete(h.waiters, a.ticket)
	}
}

// schedule sets e's timer. Time stands still for a group during a save, since a
// slow disk is not the fault of the members that wait for it.
func (h *home) schedule(e *entry) {
	next := e.membership.nextDeadline()
	switch {
	case next.IsZero() || e.saving != nil:
		if e.timer != nil {
			e.timer.Stop()
		}
	case e.timer == nil:
		e.timer = time.AfterFunc(time.Until(next), func() { h.expire(e) })
	default:
		e.timer.Reset(time.Until(next))
	}
}

func (h *home) expire(e *entry) {
	h.Lock()
	defer h.Unlock()
	if !h.Ended() && h.groups[e.key] == e && e.saving == nil {
		e.membership.expire(time.Now())
		h.act(e)
	}
}
