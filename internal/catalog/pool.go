package catalog

import (
	"cmp"
	"maps"

	"github.com/millrace-io/millrace/internal/meta"
)

// Pin gives a tenant a pool of brokers, a pool of storage nodes, or both. A role
// for which it names no pool is shared with the tenants that have no pin.
type Pin struct {
	Tenant  string `json:"tenant"`
	Brokers string `json:"brokers,omitempty"`
	Storage string `json:"storage,omitempty"`
}

// Pools says which nodes a class may use. It never changes, and its zero value
// has no pins.
//
// A class names its tenant, and not that tenant's pools. So a change of pin only
// changes the answers here, and balance and repair then move what is misplaced.
type Pools struct {
	pins map[string]Pin
	// brokers and storage hold the pools that a pin reserves for that role.
	brokers, storage map[string]bool
}

// Pools returns the pins as they are now.
func (c *Catalog) Pools() Pools {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.pools
}

// With returns p with a tenant's pin replaced. A pin that names no pool is none.
func (p Pools) With(pin Pin) Pools {
	next := Pools{pins: map[string]Pin{}, brokers: map[string]bool{}, storage: map[string]bool{}}
	maps.Copy(next.pins, p.pins)
	if next.pins[pin.Tenant] = pin; pin.Brokers == "" && pin.Storage == "" {
		delete(next.pins, pin.Tenant)
	}
	for _, pin := range next.pins {
		next.brokers[pin.Brokers], next.storage[pin.Storage] = true, true
	}
	delete(next.brokers, "")
	delete(next.storage, "")
	return next
}

// Any reports whether any tenant has a pin.
func (p Pools) Any() bool { return len(p.pins) > 0 }

// Pinned reports whether a tenant has a pin.
func (p Pools) Pinned(tenant string) bool { return p.pins[tenant].Tenant != "" }

// Reserved reports whether any tenant is pinned to a pool, in either role.
func (p Pools) Reserved(pool string) bool { return p.brokers[pool] || p.storage[pool] }

// Of returns the pools that a class is confined to. An empty name stands for
// every node that is not reserved.
func (p Pools) Of(class Class) (brokers, storage string) {
	pin := p.pins[class.Tenant]
	return cmp.Or(class.Pool, pin.Brokers), cmp.Or(class.Pool, pin.Storage)
}

// MayLead reports whether a node may own the class's shards.
func (p Pools) MayLead(class Class, node Node) bool {
	pool, _ := p.Of(class)
	return node.Broker && admits(pool, p.brokers, node)
}

// MayStore reports whether a node may hold the class's ledgers.
func (p Pools) MayStore(class Class, node Node) bool {
	_, pool := p.Of(class)
	return len(node.Disks) > 0 && admits(pool, p.storage, node)
}

func admits(pool string, reserved map[string]bool, node Node) bool {
	if pool == "" {
		return !reserved[node.Pool]
	}
	return node.Pool == pool
}

// PinsTurn returns what puts a change of pin in order with the others, and with the
// creation of topics, since each is judged by the rest: a condition that there has
// been neither since, and the operation that goes with the change.
func (c *Catalog) PinsTurn() (meta.Condition, meta.Op) {
	ids := c.counters.Get(TopicSequence)
	return c.counters.Is(TopicSequence, ids.Revision), c.counters.Put(counter{Name: TopicSequence, Last: ids.Value.Last})
}

func (c *Catalog) indexPin(before, after Versioned[Pin]) {
	after.Value.Tenant = cmp.Or(after.Value.Tenant, before.Value.Tenant)
	c.pools = c.pools.With(after.Value)
}
