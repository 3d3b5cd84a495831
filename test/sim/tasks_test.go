package sim

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/queue"
)

// tasks is all that clients have learnt of a topic that is read as queues.
type tasks struct {
	world *world
	topic *catalog.Topic
	// subscriptions does not change once anything is published.
	subscriptions []*catalog.Subscription

	mu     sync.Mutex
	sent   map[int64]*task // by serial number
	stored map[position]*task
	byKey  map[string][]position
	fates  map[claim]*fate
}

// task is a message, whose value begins with its serial number.
type task struct {
	message.Message
	// places has one element, unless a jump of the clock has defeated deduplication.
	places []position
}

type position struct {
	partition int32
	offset    int64
}

// claim is one subscription's interest in one stored message.
type claim struct {
	subscription catalog.SubscriptionID
	position
}

type fate struct {
	// deliveries has the time at which each count of deliveries was first seen.
	deliveries map[int]time.Time
	// acceptAsked says that an acknowledgement may have taken effect, and acceptedAt
	// when one was known to have.
	acceptAsked bool
	acceptedAt  time.Time
	buried      bool
}

// lease is a delivery, and when it was asked for.
type lease struct {
	queue.Delivery
	sub     *catalog.Subscription
	askedAt time.Time
}

func (l lease) claim() claim {
	return claim{l.sub.ID, position{l.Receipt.Partition.Index, l.Receipt.Offset}}
}

func (l lease) String() string {
	return fmt.Sprintf("delivery %d of offset %d of partition %s (key %q) to %s, asked for at %v",
		l.Deliveries, l.Receipt.Offset, l.Receipt.Partition, l.Key, l.sub.Name, l.askedAt.Format("04:05.0000"))
}

func serialOf(m message.Message) int64 {
	serial, _ := strconv.ParseInt(string(m.Value[:min(len(m.Value), serialDigits)]), 10, 64)
	return serial
}

const serialDigits = 9

func (q *tasks) locked(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
}

func (q *tasks) fate(c claim) *fate {
	if q.fates[c] == nil {
		q.fates[c] = &fate{deliveries: map[int]time.Time{}}
	}
	return q.fates[c]
}

// place records that a message was acknowledged or delivered at a position.
func (q *tasks) place(m message.Message, at position) {
	t := q.sent[serialOf(m)]
	switch other := q.stored[at]; {
	case t == nil || string(m.Key) != string(t.Key) || string(m.Value) != string(t.Value):
		q.world.fail("the queue holds at %v a message that nobody sent", at)
	case other == t:
		return
	case other != nil:
		q.world.fail("the queue held %s at %v, and now holds %s there", other.ID, at, t.ID)
	case len(t.places) > 0 && !q.world.clockJumped.Load():
		q.world.fail("the queue holds %s at %v, and again at %v", t.ID, t.places[0], at)
	}
	q.stored[at], t.places = t, append(t.places, at)
	q.byKey[string(t.Key)] = append(q.byKey[string(t.Key)], at)
}

// delivered reports whether the message had been acknowledged already. Only a
// deposed owner may deliver it then, and only without writing: it cannot count the
// delivery, or confirm its acknowledgement.
func (q *tasks) delivered(l lease) (again bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c := l.claim()
	q.place(l.Message, c.position)
	f, counted := q.fate(c), l.Deliveries > 1 || l.sub.Type != catalog.Shared
	again = !f.acceptedAt.IsZero() && f.acceptedAt.Before(l.askedAt)
	if again && counted {
		q.world.fail("a confirmed acknowledgement is forgotten: %v", l)
	}
	if early := q.stored[c.position].DeliverAt - time.Now().UnixMilli(); early > 0 && !q.world.clockJumped.Load() {
		q.world.fail("%v came %d ms before its time", l, early)
	}
	for count, at := range f.deliveries {
		if counted && count >= l.Deliveries && at.Before(l.askedAt) {
			q.world.fail("%v follows delivery %d", l, count)
		}
	}
	if l.sub.Type == catalog.KeyShared {
		q.checkOrder(l)
	}
	if f.deliveries[l.Deliveries].IsZero() {
		f.deliveries[l.Deliveries] = time.Now()
	}
	if l.Deliveries > 1 {
		q.world.count("delivered again")
	}
	return again
}

func (q *tasks) checkOrder(l lease) {
	for _, at := range q.byKey[string(l.Key)] {
		other := q.fate(claim{l.sub.ID, at})
		if at.offset < l.Receipt.Offset && !other.acceptAsked {
			q.world.fail("%v overtakes offset %d, which nobody has acknowledged", l, at.offset)
		}
		for _, seen := range other.deliveries {
			if at.offset > l.Receipt.Offset && seen.Before(l.askedAt) {
				q.world.fail("%v follows a delivery of offset %d", l, at.offset)
			}
		}
	}
}

func (q *tasks) willAccept(l lease) { q.locked(func() { q.fate(l.claim()).acceptAsked = true }) }

func (q *tasks) accepted(l lease) {
	q.mu.Lock()
	defer q.mu.Unlock()
	f := q.fate(l.claim())
	if !f.acceptedAt.IsZero() || f.buried {
		q.world.fail("a message that was settled (%+v) is acknowledged: %v", *f, l)
	}
	f.acceptedAt = time.Now()
	q.world.count("message acknowledged")
}

// bury stands in for the topic of dead letters, which is sometimes away.
func (q *tasks) bury(_ context.Context, sub *catalog.Subscription, letters []message.Message) error {
	if q.world.dice.chance(0.2) {
		return errors.New("the dead letters were not stored (injected)")
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range letters {
		var at position
		for _, h := range m.Extra {
			switch h.Name {
			case queue.PartitionHeader:
				at.partition = parse[int32](h.Value)
			case queue.OffsetHeader:
				at.offset = parse[int64](h.Value)
			}
		}
		q.place(m, at)
		f := q.fate(claim{sub.ID, at})
		if f.buried = true; !f.acceptedAt.IsZero() {
			q.world.fail("the message at %v was acknowledged by %s, and is now a dead letter", at, sub.Name)
		}
		q.world.count("dead letter")
	}
	return nil
}

// checkSettled fails if the subscription still owes its consumers a message.
func (q *tasks) checkSettled(sub *catalog.Subscription) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for at, t := range q.stored {
		if f := q.fate(claim{sub.ID, at}); !f.acceptAsked && !f.buried {
			return fmt.Errorf("%s, at %v, has had %d deliveries to %s and no acknowledgement", t.ID, at, len(f.deliveries), sub.Name)
		}
	}
	return nil
}
