package login

import (
	"context"
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

// A pace allows a burst of failures, and then one for each cost.
type pace struct {
	burst int
	cost  time.Duration
}

var (
	// userPace is for one name from one address.
	userPace = pace{5, time.Second}
	// addressPace is for one address, over all names that have not logged in from it.
	addressPace = pace{100, 100 * time.Millisecond}
)

const (
	// maxWait is how long an attempt waits for its turn before it is turned away.
	maxWait       = 5 * time.Second
	throttleSlots = 4096
)

var throttleSeed = maphash.MakeSeed()

// throttle slows the guessing of passwords. Nothing is counted against a name
// alone, so a stranger slows a user only from the user's own address.
//
// Its tables are of fixed size. Sources share a slot by a hash that they cannot
// predict, and none can push out the record of its failures.
type throttle struct {
	mu               sync.Mutex
	users, addresses [throttleSlots]slot
}

type slot struct {
	// paidUp is when the failures so far will have been paid for.
	paidUp time.Time
	// turn is held for the whole of an attempt, so that guessing in parallel gains nothing.
	turn chan struct{}
	// known is the hash of the last source that logged in.
	known uint64
}

// wait returns how long it is until the pace allows another failure.
func (s *slot) wait(p pace) time.Duration {
	if !s.paidUp.After(time.Now()) {
		return 0
	}
	return max(0, time.Until(s.paidUp)-time.Duration(p.burst-1)*p.cost)
}

func (s *slot) charge(p pace) {
	if now := time.Now(); s.paidUp.Before(now) {
		s.paidUp = now
	}
	s.paidUp = s.paidUp.Add(p.cost)
}

// hashSource takes an IPv6 network for one address, since a host may have it all.
func hashSource(address netip.Addr, user string) uint64 {
	type source struct {
		network netip.Prefix
		user    string
	}
	network, _ := address.Prefix(min(address.BitLen(), 64)) // The length is in range.
	return maphash.Comparable(throttleSeed, source{network, user})
}

// guess runs check when its turn comes, or returns ErrThrottled. The wait comes
// before the check, or a quick answer would give a right guess away.
func (t *throttle) guess(ctx context.Context, address netip.Addr, user string, check func() error) error {
	source := hashSource(address, user)
	mine, shared := &t.users[source%throttleSlots], &t.addresses[hashSource(address, "")%throttleSlots]
	t.mu.Lock()
	if mine.turn == nil {
		mine.turn = make(chan struct{}, 1)
	}
	t.mu.Unlock()
	select {
	case mine.turn <- struct{}{}:
		defer func() { <-mine.turn }()
	case <-time.After(maxWait):
		return ErrThrottled
	case <-ctx.Done():
		return ctx.Err()
	}

	// The address pays first, and is paid back, since its attempts overlap.
	t.mu.Lock()
	wait, stranger := mine.wait(userPace), mine.known != source
	if stranger {
		if wait = max(wait, shared.wait(addressPace)); wait > maxWait {
			t.mu.Unlock()
			return ErrThrottled
		}
		shared.charge(addressPace)
	}
	t.mu.Unlock()
	err := sleep(ctx, wait)
	if err == nil {
		err = check()
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		mine.known = source
	}
	if err != nil && !undecided(err) {
		mine.charge(userPace)
	} else if stranger {
		shared.paidUp = shared.paidUp.Add(-addressPace.cost)
	}
	return err
}

// penalize holds back the answer to a failure that was not a guess at a password.
func (t *throttle) penalize(ctx context.Context, address netip.Addr) {
	mine := &t.users[hashSource(address, TokenUser)%throttleSlots]
	t.mu.Lock()
	wait := mine.wait(userPace)
	if wait < userPace.cost {
		mine.charge(userPace)
	}
	t.mu.Unlock()
	_ = sleep(ctx, wait) // The answer is the same.
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
