package group

import (
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// membership is the core of one group, on either protocol. It reads no clock and
// does no I/O: each input leaves its consequences in effects.
type membership interface {
	// These are the classic protocol's calls, which a consumerGroup serves too.
	join(now time.Time, t ticket, r *JoinRequest, freshID string)
	sync(now time.Time, t ticket, r *SyncRequest)
	heartbeat(now time.Time, who Identity, generation int32) error
	leave(now time.Time, leavers []Identity) []error

	// allowCommit decides whether one that claims to be a member may commit.
	allowCommit(now time.Time, who Identity, generation int32, offsets []Offset, inTxn bool) error
	// heard restarts a member's session, if it is still a member.
	heard(now time.Time, memberID string)
	expire(now time.Time)
	// nextDeadline returns when expire must next be called, or zero for never.
	nextDeadline() time.Time

	answer(answer)
	fail(ticket, error)
	takeEffects() effects
	// changedRows returns what a save must write, and counts it as written.
	changedRows(key Key, nowMillis int64) []partition.Row

	size() int
	sizeBytes() int
	// growth returns how many more bytes the members would take after r.
	growth(r *JoinRequest) int
	// vacant says that there are no members, and none on their way.
	vacant() bool
	// subscribed tells which topics the members read, or false if it cannot.
	subscribed() (func(topic string) bool, bool)
	summary() Summary
	describe() Description
}

// ticket names a call that waits for an answer. Zero is none.
type ticket uint64

// effects is what the shell must do after an input.
type effects struct {
	// save asks for the membership to be stored. No answer, now or later, may
	// be given until it has been.
	save    bool
	answers []answer

	// The rest is for the metrics and the log.
	rebalanced    bool
	expired       []string
	topicsLeftOut int
}

// answer ends a call. Every ticket gets exactly one.
type answer struct {
	ticket ticket
	// memberID is the member whose session restarts when the answer is given.
	memberID string
	join     JoinResult
	sync     SyncResult
	beat     BeatResult
	err      error
}

// outbox gathers a core's effects.
type outbox struct{ effects effects }

func (o *outbox) takeEffects() effects {
	taken := o.effects
	o.effects = effects{}
	return taken
}

func (o *outbox) answer(a answer) { o.effects.answers = append(o.effects.answers, a) }

func (o *outbox) fail(t ticket, err error) {
	if t != 0 {
		o.answer(answer{ticket: t, err: err})
	}
}
