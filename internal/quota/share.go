package quota

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/rpc"
)

const (
	reportCall = "quota.report"
	// shareInterval separates a node's questions to the other brokers.
	shareInterval = 250 * time.Millisecond
	// reportLife is how long a silent broker keeps its share.
	reportLife = 2 * time.Second
	// askTimeout lets a busy broker answer, but not so late that the others' reports expire.
	askTimeout = reportLife / 2
	// recountPatience is how long stored bytes are kept from falling while some
	// shard is uncounted, as one is for a moment after it has moved.
	recountPatience = 30 * time.Second
	// idleTime is how long a user without a quota of its own keeps an unused meter.
	idleTime = time.Minute
)

// report is what a node uses. It leaves out the subjects that are idle there.
type report struct {
	Subjects []use `json:"subjects,omitempty"`
	// Stored is bytes by namespace, in as many shards as Shards says.
	Stored map[string]int64 `json:"stored,omitempty"`
	Shards int              `json:"shards,omitempty"`
}

type use struct {
	catalog.Subject
	Demand      [rates]float64 `json:"demand"`
	Rate        [rates]float64 `json:"rate"`
	Connections int64          `json:"connections,omitempty"`
}

type heard struct {
	*report
	subjects map[catalog.Subject]use
	at       time.Duration
}

// stored is the cluster's bytes, by the name of a namespace or a tenant.
type stored struct {
	bytes map[string]int64
	// wholeAt is when every shard was last counted.
	wholeAt time.Duration
}

// keepSharing sleeps for as long as there is no quota.
func (m *Meters) keepSharing(ctx context.Context) {
	for {
		var due <-chan time.Time
		changed := m.changed
		if m.version.Load() != 0 {
			due, changed = time.After(shareInterval), nil
		}
		select {
		case <-due:
			m.sample(m.config.Cluster.Stored())
			m.share(m.ask(ctx), m.config.Catalog.Shards.Len())
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// sample writes this node's report, and drops the meters that nobody needs.
func (m *Meters) sample(storedBytes map[string]int64, shards int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	elapsed := now - m.sampledAt
	m.sampledAt = now
	r := &report{Stored: storedBytes, Shards: shards}
	for s := range m.connections {
		if m.meters[s] == nil {
			m.refresh(s)
		}
	}
	for s, mt := range m.meters {
		u := use{Subject: s, Connections: m.connections[s]}
		mt.mu.Lock()
		for i := range rates {
			b := &mt.buckets[i]
			b.sample(now, elapsed)
			u.Demand[i], u.Rate[i] = b.demand, b.rate
		}
		unused := now-mt.usedAt > idleTime
		mt.mu.Unlock()
		if u != (use{Subject: s}) {
			r.Subjects = append(r.Subjects, u)
		} else if unused && m.quotas[s] == nil {
			delete(m.meters, s)
			m.newVersion()
		}
	}
	m.latest.Store(r)
}

// ask returns the reports of the other brokers that answer in time.
func (m *Meters) ask(ctx context.Context) map[catalog.NodeID]*report {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reports := map[catalog.NodeID]*report{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range m.config.Cluster.Brokers() {
		if node.ID == m.config.Cluster.Self() {
			continue
		}
		asking.Go(func() {
			if r, err := rpc.Call[report](ctx, m.config.Client, node.Peer, reportCall, struct{}{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				reports[node.ID] = &r
			}
		})
	}
	asking.Wait()
	return reports
}

// share takes in the others' reports, and sets every meter by them.
func (m *Meters) share(reports map[catalog.NodeID]*report, shards int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	for id, r := range reports {
		h := heard{report: r, subjects: make(map[catalog.Subject]use, len(r.Subjects)), at: now}
		for _, u := range r.Subjects {
			h.subjects[u.Subject] = u
		}
		m.peers[id] = h
	}
	maps.DeleteFunc(m.peers, func(_ catalog.NodeID, h heard) bool { return now-h.at > reportLife })
	// Only fresh reports count here: a silent broker's shards may have moved.
	m.stored.update(now, append(slices.Collect(maps.Values(reports)), m.latest.Load()), shards)
	for s := range m.meters {
		m.refresh(s)
	}
}

func (s *stored) update(now time.Duration, reports []*report, shards int) {
	bytes := map[string]int64{}
	for _, r := range reports {
		shards -= r.Shards
		for namespace, n := range r.Stored {
			bytes[namespace] += n
			bytes[access.TenantOf(namespace)] += n
		}
	}
	switch {
	case shards == 0:
		s.wholeAt = now
	case now-s.wholeAt > recountPatience:
	case shards < 0:
		return // A shard that is moving has been counted twice.
	default:
		for name, n := range s.bytes {
			bytes[name] = max(bytes[name], n)
		}
	}
	s.bytes = bytes
}
