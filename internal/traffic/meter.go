// Package traffic measures what a node's clients publish and are sent: rates and
// latency over the last few minutes, and who uses which topic.
//
// Counting takes a lock that belongs to the client, once for many topics, and does
// not allocate once a flow is known. What exceeds a limit is counted under a nameless
// client or topic, so that totals stay exact. All but a Tally is safe for concurrent use.
package traffic

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// Interval is the time that one sample covers.
const Interval = 2 * time.Second

const (
	maxClients, maxFlows, maxFlowsOfClient = 4096, 32_768, 256
	// A flow's rate is the mean of rateSlots intervals, and it is forgotten after idleSlots.
	rateSlots, idleSlots = 5, 30
)

// Client is who sends or receives. Connections that are alike in all this are one.
type Client struct {
	Namespace string `json:"-"`
	User      string `json:"user,omitempty"`
	Protocol  string `json:"protocol,omitempty"`
	Name      string `json:"name,omitempty"`
	Host      string `json:"host,omitempty"`
}

// Path is where a client's messages go to or come from.
type Path struct {
	// Topic is 0 for all those of a client that has too many.
	Topic partition.TopicID `json:"topic"`
	// Subscription is the id of the one that leased them, if any did.
	Subscription uint64 `json:"subscription,omitempty"`
	Delivered    bool   `json:"delivered,omitempty"`
}

// Amount is some messages.
type Amount struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
}

// Add adds more to a.
func (a *Amount) Add(more Amount) {
	a.Messages, a.Bytes = a.Messages+more.Messages, a.Bytes+more.Bytes
}

// Meter is one node's measurements. The zero value is ready, and needs Run.
type Meter struct {
	// mu is taken before any account's.
	mu       sync.RWMutex
	accounts map[Client]*account
	flows    atomic.Int64

	history history
}

// account is what one client has done lately.
type account struct {
	mu      sync.Mutex
	flows   map[Path]*flow
	topics  topicFilter
	latency buckets
	// closed says that the meter has forgotten it.
	closed bool
}

type flow struct {
	current Amount
	recent  [rateSlots]Amount
	// age and idle count intervals.
	age, idle int
}

func (m *Meter) open(client Client) *account {
	m.mu.RLock()
	a := m.accounts[client]
	m.mu.RUnlock()
	if a != nil {
		return a
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.accounts == nil {
		m.accounts = map[Client]*account{}
	}
	if m.accounts[client] == nil && len(m.accounts) >= maxClients {
		client = Client{Namespace: client.Namespace}
	}
	if m.accounts[client] == nil {
		m.accounts[client] = &account{flows: map[Path]*flow{}}
	}
	return m.accounts[client]
}

// Run takes samples until ctx ends. They end on the clock's multiples of Interval,
// so that those of different nodes cover the same times.
func (m *Meter) Run(ctx context.Context) {
	for {
		next := time.Now().Truncate(Interval).Add(Interval)
		select {
		case <-time.After(time.Until(next)):
			m.history.add(next.UnixNano()/int64(Interval), m.turn())
		case <-ctx.Done():
			return
		}
	}
}

// turn ends an interval, and returns each active namespace's part of it.
func (m *Meter) turn() map[string]*total {
	totals := map[string]*total{}
	for client, a := range m.snapshot() {
		var t total
		m.flows.Add(-a.turn(&t))
		if t == (total{}) {
			m.closeIfIdle(client, a)
			continue
		}
		for _, scope := range []string{client.Namespace, Everywhere} {
			if totals[scope] == nil {
				totals[scope] = new(total)
			}
			totals[scope].add(&t)
		}
	}
	return totals
}

func (m *Meter) snapshot() map[Client]*account {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return maps.Clone(m.accounts)
}

func (m *Meter) closeIfIdle(client Client, a *account) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed = len(a.flows) == 0 && a.latency == (buckets{}); a.closed {
		delete(m.accounts, client)
	}
}

// turn moves the interval's counts to t, and returns how many flows it forgot.
func (a *account) turn(t *total) (forgotten int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t.latency, a.latency, a.topics = a.latency, buckets{}, topicFilter{}
	for path, f := range a.flows {
		if path.Delivered {
			t.delivered.Add(f.current)
		} else {
			t.published.Add(f.current)
		}
		if f.idle++; f.current.Messages > 0 {
			f.idle = 0
		}
		f.recent[f.age%rateSlots], f.current = f.current, Amount{}
		if f.age++; f.idle >= idleSlots {
			delete(a.flows, path)
			forgotten++
		} else {
			a.topics.add(path.Topic)
		}
	}
	return forgotten
}
