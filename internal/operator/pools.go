package operator

import (
	"fmt"
	"slices"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/words"
)

// checkPools describes each pin, and finds what is not where the pins put it.
func (r *report) checkPools() {
	for _, pin := range r.pins {
		class := catalog.Class{Tenant: pin.Tenant}
		r.Pins = append(r.Pins, api.PinStatus{
			Tenant:  pin.Tenant,
			Brokers: r.describePool(pin.Brokers, func(n *node) bool { return r.pools.MayLead(class, n.Node) }),
			Storage: r.describePool(pin.Storage, func(n *node) bool { return r.pools.MayStore(class, n.Node) }),
		})
	}
	var moving, staying []catalog.ShardID
	for _, sh := range r.shards {
		switch owner := r.node(sh.Owner); {
		case owner == nil || !owner.Broker || r.pools.MayLead(sh.Class, owner.Node):
		case sh.Class.Durability == catalog.Memory:
			staying = append(staying, sh.ID)
		default:
			moving = append(moving, sh.ID)
		}
	}
	var misplaced api.Amount
	for _, h := range r.ledgers {
		if !h.writtenOff() && slices.ContainsFunc(h.whole, func(id catalog.NodeID) bool { return !r.pools.MayStore(h.Class, r.node(id).Node) }) {
			add(&misplaced, h)
		}
	}
	if len(moving) > 0 || misplaced.Ledgers > 0 {
		r.find(api.Degraded, "This ends by itself while enough nodes of each pool are up.",
			"Isolation is not complete: %s and %s have yet to move to the pools where they belong.", words.Count(len(moving), "shard"), amount(misplaced))
	}
	if len(staying) > 0 {
		r.find(api.Degraded, "To move them and lose their messages, restart or drain their owners.",
			"Isolation is not complete: the topics with durability=memory in %s stay outside their pool, since a move would empty them.", words.List("shard", staying))
	}
}

func (s *survey) describePool(name string, admitted func(*node) bool) api.PoolStatus {
	return api.PoolStatus{
		Pool: name, Nodes: len(s.nodesThat(admitted)),
		Up: len(s.nodesThat(func(n *node) bool { return n.up && admitted(n) })),
	}
}

// mayTakeOver reports whether a broker that the class may use is running.
func (s *survey) mayTakeOver(class catalog.Class) bool {
	return slices.ContainsFunc(s.nodes, func(n *node) bool { return n.up && s.pools.MayLead(class, n.Node) })
}

// noTaker explains why nobody takes over a shard of the class.
func (s *survey) noTaker(class catalog.Class) string {
	if pool, _ := s.pools.Of(class); pool != "" {
		return fmt.Sprintf("No broker of pool %s is running to take over, and no other may.", pool)
	}
	if slices.ContainsFunc(s.nodes, func(n *node) bool { return n.up && n.Broker }) {
		return "The brokers that are running are reserved for pinned tenants, and may not take over."
	}
	return "No broker is running to take over."
}

// storageAdvice says how to give a class that is confined to a pool more disks.
func (s *survey) storageAdvice(class catalog.Class) string {
	if _, pool := s.pools.Of(class); pool != "" {
		return fmt.Sprintf("Start the storage nodes of pool %s, or add one with `millrace serve --join HOST --pool %[1]s`. No other pool is used instead.", pool)
	}
	return ""
}
