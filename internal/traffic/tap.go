package traffic

import (
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// Tap counts for one client. A nil Tap counts nothing.
type Tap struct {
	meter   *Meter
	client  Client
	account atomic.Pointer[account]
}

// Tap returns a tap, which costs the meter nothing until it is used, and needs no closing.
func (m *Meter) Tap(client Client) *Tap { return &Tap{meter: m, client: client} }

// Client returns whom t counts for.
func (t *Tap) Client() Client { return t.client }

// Took notes how long a publish took to be stored.
func (t *Tap) Took(d time.Duration) {
	if t != nil {
		a := t.lock()
		a.latency[bucketOf(d)]++
		a.mu.Unlock()
	}
}

func (t *Tap) lock() *account {
	for {
		if a := t.account.Load(); a != nil {
			if a.mu.Lock(); !a.closed {
				return a
			}
			a.mu.Unlock()
		}
		t.account.Store(t.meter.open(t.client))
	}
}

// Tally gathers one request's counts on the stack, so that the client's lock is
// taken seldom and held briefly.
type Tally struct {
	tap     *Tap
	n       int
	entries [16]struct {
		Path
		Amount
	}
}

// Tally begins one, which must be flushed.
func (t *Tap) Tally() Tally { return Tally{tap: t} }

// Add notes messages that were stored or sent.
func (t *Tally) Add(path Path, amount Amount) {
	switch {
	case t.tap == nil || amount.Messages == 0:
		return
	case t.n > 0 && t.entries[t.n-1].Path == path:
		t.entries[t.n-1].Add(amount)
		return
	case t.n == len(t.entries):
		t.Flush()
	}
	t.entries[t.n].Path, t.entries[t.n].Amount = path, amount
	t.n++
}

// Flush hands the counts to the meter.
func (t *Tally) Flush() {
	if t.n == 0 {
		return
	}
	meter, a := t.tap.meter, t.tap.lock()
	defer a.mu.Unlock()
	var published, delivered Amount // of the topics for which there is no room
	for i := range t.entries[:t.n] {
		e := &t.entries[i]
		var f *flow
		if a.topics.mayHave(e.Topic) {
			f = a.flows[e.Path]
		}
		switch {
		case f != nil:
			f.current.Add(e.Amount)
		case len(a.flows) < maxFlowsOfClient && meter.flows.Load() < maxFlows:
			a.add(meter, e.Path, e.Amount)
		case e.Delivered:
			delivered.Add(e.Amount)
		default:
			published.Add(e.Amount)
		}
	}
	a.add(meter, Path{}, published)
	a.add(meter, Path{Delivered: true}, delivered)
	t.n = 0
}

// add makes the flow if need be.
func (a *account) add(meter *Meter, path Path, amount Amount) {
	if amount.Messages == 0 {
		return
	}
	f := a.flows[path]
	if f == nil {
		f = new(flow)
		a.flows[path] = f
		a.topics.add(path.Topic)
		meter.flows.Add(1)
	}
	f.current.Add(amount)
}

// topicFilter has a bit set for the topic of each of an account's flows. It spares a
// client of many thousands of topics nearly all its lookups.
type topicFilter [64]uint64

func (f *topicFilter) add(id partition.TopicID) { f[id/64%64] |= 1 << (id % 64) }

func (f *topicFilter) mayHave(id partition.TopicID) bool { return f[id/64%64]&(1<<(id%64)) != 0 }
