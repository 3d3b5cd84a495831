package quota

import (
	"math"

	"github.com/millrace-io/millrace/internal/catalog"
)

// Use is how much of one resource a subject has in the whole cluster.
type Use struct {
	Resource Resource
	// Limit counts only if Limited is set.
	Limit   int64
	Limited bool
	// Used is, for a rate, the mean of the last few seconds.
	Used int64
}

// Uses returns each resource that applies to a subject. Rates and storage are
// measured only while it has a quota. Nothing is used by EveryUser itself.
func (m *Meters) Uses(s catalog.Subject) (uses []Use) {
	var used [resources]int64
	if s.Scope != catalog.UserQuota {
		n := m.config.Catalog.Topics.Count(s.Name)
		used[Topics], used[Partitions] = int64(n.Topics), int64(n.Partitions)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var rate [rates]float64
	if mt := m.meters[s]; mt != nil {
		mt.mu.Lock()
		for r := range rates {
			rate[r] = mt.buckets[r].rate
		}
		mt.mu.Unlock()
	}
	for r := range rates {
		for _, peer := range m.peers {
			rate[r] += peer.subjects[s].Rate[r]
		}
		used[r] = int64(math.Round(rate[r]))
	}
	used[Storage], used[Connections] = m.stored.bytes[s.Name], m.connectionsOf(s)
	for r, limit := range m.limitsOf(s) {
		if Resource(r).AppliesTo(s.Scope) {
			uses = append(uses, Use{Resource(r), limit, limit != unlimited, used[r]})
		}
	}
	return uses
}
