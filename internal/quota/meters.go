package quota

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/rpc"
)

// Cluster is the brokers, and the shards on this node.
type Cluster interface {
	Self() catalog.NodeID
	// Brokers returns those that are running.
	Brokers() []catalog.Node
	// Stored returns the bytes by namespace, and how many shards that covers.
	Stored() (namespaces map[string]int64, shards int)
}

// Config is what Meters stand on.
type Config struct {
	Catalog *catalog.Catalog
	Cluster Cluster
	Server  *rpc.Server
	Client  *rpc.Client
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Meters is one node's meters. It is safe for concurrent use.
type Meters struct {
	config  Config
	metrics metrics
	began   time.Time
	stop    context.CancelFunc
	running sync.WaitGroup
	// changed is nudged when a quota is.
	changed chan struct{}
	// version is 0 while there is no quota at all. Otherwise it changes whenever
	// an account might have other meters.
	version atomic.Uint64
	// latest is what this node tells the others.
	latest atomic.Pointer[report]

	mu       sync.Mutex
	versions uint64
	quotas   map[catalog.Subject]map[string]int64
	// meters has each subject with a quota, and the users that are active under
	// a quota for every user.
	meters map[catalog.Subject]*meter
	// connections counts this node's, with or without a quota, so that a new one
	// finds those that are open already.
	connections map[catalog.Subject]int64
	peers       map[catalog.NodeID]heard
	stored      stored
	sampledAt   time.Duration
}

// Start returns meters that follow the catalog's quotas until Close.
func Start(config Config) *Meters {
	m := newMeters(config)
	config.Catalog.ObserveQuotas(m.apply)
	rpc.Handle(config.Server, reportCall, func(context.Context, struct{}) (*report, error) { return m.latest.Load(), nil })
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.running.Go(func() { m.keepSharing(ctx) })
	return m
}

func newMeters(config Config) *Meters {
	m := &Meters{
		config: config, began: time.Now(), changed: make(chan struct{}, 1),
		quotas: map[catalog.Subject]map[string]int64{}, meters: map[catalog.Subject]*meter{},
		connections: map[catalog.Subject]int64{}, peers: map[catalog.NodeID]heard{},
	}
	m.latest.Store(&report{})
	m.metrics = newMetrics(m)
	return m
}

// Close stops sharing with the other nodes.
func (m *Meters) Close() {
	m.stop()
	m.running.Wait()
}

// now is never 0, which stands for never.
func (m *Meters) now() time.Duration { return time.Since(m.began) + 1 }

// apply takes in a quota's new limits.
func (m *Meters) apply(q catalog.Quota) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.quotas[q.Subject] = q.Limits; len(q.Limits) == 0 {
		delete(m.quotas, q.Subject)
	}
	if q.Subject != everyUser(q.Subject) {
		m.refresh(q.Subject)
	} else {
		for subject := range m.meters {
			if everyUser(subject) == q.Subject {
				m.refresh(subject)
			}
		}
	}
	m.newVersion()
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// everyUser returns the subject whose limits a user has for want of its own.
func everyUser(s catalog.Subject) catalog.Subject {
	if s.Scope != catalog.UserQuota {
		return catalog.Subject{}
	}
	return catalog.Subject{Scope: catalog.UserQuota, Name: access.FullName(s.Tenant(), catalog.EveryUser)}
}

// The rest need m.mu.

func (m *Meters) newVersion() {
	if m.versions++; len(m.quotas) == 0 {
		m.version.Store(0)
	} else {
		m.version.Store(m.versions)
	}
}

func (m *Meters) limitsOf(s catalog.Subject) limits {
	return noLimits.with(m.quotas[everyUser(s)]).with(m.quotas[s])
}

// refresh brings a subject's meter in line with its limits and with what is known
// of the cluster. It returns nil if the subject has no limits.
func (m *Meters) refresh(s catalog.Subject) *meter {
	limits, now := m.limitsOf(s), m.now()
	if limits == noLimits {
		delete(m.meters, s)
		return nil
	}
	mt := m.meters[s]
	if mt == nil {
		mt = &meter{subject: s, limits: noLimits, usedAt: now}
		m.meters[s] = mt
	}
	mt.mu.Lock()
	defer mt.mu.Unlock()
	others := make([]float64, 0, 8)
	for r := range rates {
		b := &mt.buckets[r]
		b.fill(now)
		b.relimit(mt.limits[r], limits[r])
		if b.share = 0; limits[r] != unlimited {
			others = others[:0]
			for _, peer := range m.peers {
				others = append(others, peer.subjects[s].Demand[r])
			}
			b.share = fairShare(float64(limits[r]), others)
		}
	}
	mt.limits = limits
	mt.judgeStorage(m.stored.bytes[s.Name])
	return mt
}

func (m *Meters) connectionsOf(s catalog.Subject) int64 {
	n := m.connections[s]
	for _, peer := range m.peers {
		n += peer.subjects[s].Connections
	}
	return n
}
