package quota

import (
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
)

// Growth returns a judge for the changes of topics in one transaction. It refuses
// with ErrExceeded, wrapped, one that would take a namespace or its tenant past a
// limit, counting those that it has allowed before. m may be nil.
func (m *Meters) Growth() catalog.Judge {
	var allowed map[catalog.Subject]catalog.TopicCount
	return func(before, after *catalog.Topic) error {
		if m == nil || m.version.Load() == 0 {
			return nil
		}
		more := catalog.TopicCount{Topics: 1, Partitions: int(after.Partitions)}
		if before != nil {
			more = catalog.TopicCount{Partitions: int(after.Partitions - before.Partitions)}
		}
		subjects := scopesOf(after.Namespace())
		for _, s := range subjects {
			if err := m.checkGrowth(s, sum(m.config.Catalog.Topics.Count(s.Name), allowed[s]), more); err != nil {
				return err
			}
		}
		if allowed == nil {
			allowed = map[catalog.Subject]catalog.TopicCount{}
		}
		for _, s := range subjects {
			allowed[s] = sum(allowed[s], more)
		}
		return nil
	}
}

func sum(a, b catalog.TopicCount) catalog.TopicCount {
	return catalog.TopicCount{Topics: a.Topics + b.Topics, Partitions: a.Partitions + b.Partitions}
}

func (m *Meters) checkGrowth(s catalog.Subject, have, more catalog.TopicCount) error {
	m.mu.Lock()
	limits := m.limitsOf(s)
	m.mu.Unlock()
	check := func(r Resource, have, more int) error {
		if limits[r] == unlimited || more <= 0 || int64(have+more) <= limits[r] {
			return nil
		}
		m.metrics.refuse(s, r)
		return fmt.Errorf("%w: %s may have %s, and this would make %d", ErrExceeded, s, r.amount(limits[r]), have+more)
	}
	if err := check(Topics, have.Topics, more.Topics); err != nil {
		return err
	}
	return check(Partitions, have.Partitions, more.Partitions)
}
