package quota

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
)

// recheckInterval is how soon a wait notices that a quota has been raised.
const recheckInterval = 250 * time.Millisecond

// Account is what one connection or request is charged to: a namespace, its
// tenant and a user, each of whose limits holds. Where none has any, a call costs
// an atomic load or two. It is safe for concurrent use, and a nil one is free.
type Account struct {
	meters          *Meters
	namespace, user string
	bound           atomic.Pointer[binding]
	// turns is when the account may next go on: once all that was owed at its last
	// charge is paid. Later debts do not put that off, so none is starved.
	turns [flows]atomic.Int64
}

// A turn is 0 for a newcomer, which has never been charged. These two have come.
const admittedNewcomer, longAgo = -1, 1

type binding struct {
	version uint64
	meters  []*meter
}

// Account returns an account for a user, by full name, in a namespace. m may be nil.
func (m *Meters) Account(namespace, user string) *Account {
	if m == nil {
		return nil
	}
	return &Account{meters: m, namespace: namespace, user: user}
}

func (a *Account) subjects() []catalog.Subject {
	all := scopesOf(a.namespace)
	if a.user != "" {
		all = append(all, catalog.Subject{Scope: catalog.UserQuota, Name: a.user})
	}
	return all
}

func scopesOf(namespace string) []catalog.Subject {
	return []catalog.Subject{{Scope: catalog.TenantQuota, Name: access.TenantOf(namespace)}, {Scope: catalog.NamespaceQuota, Name: namespace}}
}

// limited returns the meters of those subjects that have limits.
func (a *Account) limited() []*meter {
	if a == nil {
		return nil
	}
	version := a.meters.version.Load()
	if version == 0 {
		return nil
	}
	if b := a.bound.Load(); b != nil && b.version == version {
		return b.meters
	}
	m := a.meters
	m.mu.Lock()
	defer m.mu.Unlock()
	b := &binding{version: m.version.Load()}
	for _, s := range a.subjects() {
		mt := m.meters[s]
		if mt == nil {
			mt = m.refresh(s)
		}
		if mt != nil {
			b.meters = append(b.meters, mt)
		}
	}
	a.bound.Store(b)
	return b.meters
}

// Limited reports whether any quota applies, so that a caller need not measure
// what would not be charged.
func (a *Account) Limited() bool { return len(a.limited()) > 0 }

// Charge counts messages that have passed.
func (a *Account) Charge(f Flow, bytes, messages int64) {
	meters := a.limited()
	if len(meters) == 0 || bytes+messages == 0 {
		return
	}
	now, newcomer := a.meters.now(), a.turns[f].Load() <= 0
	var longest time.Duration
	for _, mt := range meters {
		debt := mt.charge(now, f, bytes, messages, newcomer)
		if longest = max(longest, debt); debt > 0 {
			a.meters.metrics.throttled.WithLabelValues(string(mt.subject.Scope), f.String()).Inc()
		}
	}
	a.turns[f].Store(int64(now + longest))
}

func (a *Account) hold(f Flow, turn int64) (longest Throttled) {
	for _, mt := range a.limited() {
		if t := mt.hold(a.meters.now(), f, time.Duration(turn)); t.Delay > longest.Delay {
			longest = t
		}
	}
	return longest
}

// Delay returns how long the account must wait before more may pass.
func (a *Account) Delay(f Flow) time.Duration {
	if !a.Limited() {
		return 0
	}
	return a.hold(f, a.turns[f].Load()).Delay
}

// take returns what holds the account back. If nothing does, or anyway is set, the
// account has its turn, and keeps it until its next charge whatever others use.
func (a *Account) take(f Flow, anyway bool) Throttled {
	turn := a.turns[f].Load()
	t := a.hold(f, turn)
	if t.Delay > 0 && !anyway {
		return t
	}
	if turn > 0 {
		a.turns[f].CompareAndSwap(turn, longAgo)
	} else {
		a.turns[f].CompareAndSwap(turn, admittedNewcomer)
	}
	return Throttled{}
}

// Ready reports whether more may pass now.
func (a *Account) Ready(f Flow) bool { return !a.Limited() || a.take(f, false).Delay == 0 }

// Admit returns a *Throttled unless more may pass now.
func (a *Account) Admit(f Flow) error {
	if !a.Limited() {
		return nil
	}
	t := a.take(f, false)
	if t.Delay == 0 {
		return nil
	}
	a.meters.metrics.refuse(t.Subject, t.Resource)
	return new(t)
}

// Wait returns, with how long it took, once more may pass or ctx has ended.
func (a *Account) Wait(ctx context.Context, f Flow) (time.Duration, error) {
	if a.Ready(f) {
		return 0, nil
	}
	began, delay := time.Now(), a.Delay(f)
	// A newcomer keeps the turn that it has now, which other newcomers would put off.
	for turn := began.Add(delay); delay > 0; delay = min(a.Delay(f), time.Until(turn)) {
		select {
		case <-time.After(min(delay, recheckInterval)):
		case <-ctx.Done():
			return time.Since(began), ctx.Err()
		}
	}
	a.take(f, true)
	return time.Since(began), nil
}

// Room returns how large the next delivery should be at most, so that one greedy
// request does not earn a long silence. Each number is at least 1.
func (a *Account) Room() (bytes, messages int) {
	bytes, messages = math.MaxInt32, math.MaxInt32
	for _, mt := range a.limited() {
		b, n := mt.room(a.meters.now())
		bytes, messages = int(min(float64(bytes), b)), int(min(float64(messages), n))
	}
	return max(1, bytes), max(1, messages)
}

// MayStore returns ErrExceeded, wrapped, while the namespace's or the tenant's
// storage is used up.
func (a *Account) MayStore() error {
	for _, mt := range a.limited() {
		if full := mt.full.Load(); full != nil {
			a.meters.metrics.refuse(mt.subject, Storage)
			return *full
		}
	}
	return nil
}

// Connect counts a connection until disconnect is called, or refuses it with
// ErrExceeded, wrapped.
func (a *Account) Connect() (disconnect func(), err error) {
	if a == nil {
		return func() {}, nil
	}
	m, subjects := a.meters, a.subjects()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range subjects {
		if limit := m.limitsOf(s)[Connections]; limit != unlimited && m.connectionsOf(s) >= limit {
			m.metrics.refuse(s, Connections)
			return nil, fmt.Errorf("%w: %s may have %s, and has %d", ErrExceeded, s, Connections.amount(limit), m.connectionsOf(s))
		}
	}
	for _, s := range subjects {
		m.connections[s]++
	}
	return sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, s := range subjects {
			if m.connections[s]--; m.connections[s] == 0 {
				delete(m.connections, s)
			}
		}
	}), nil
}
