package broker

import (
	"context"
	"slices"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// Replicas is where a shard's partitions are written now. Older messages may lie
// on other nodes, since each ledger is placed afresh.
type Replicas struct {
	// All has a node for each copy that the topic should have, the leader first.
	All []catalog.NodeID
	// InSync is those that are running and have the latest writes.
	InSync []catalog.NodeID
	// Down is those that are not running.
	Down []catalog.NodeID
}

// Replicas describes the copies of leader's shard, as this node last heard.
// Clients take it that a leader is a replica, so one that stores nothing stands
// in for a node that does.
func (b *Broker) Replicas(leader Leader) Replicas {
	cat := b.config.Catalog
	class := cat.Shards.Get(leader.Shard).Value.Class
	width := max(1, min(class.Replicas, cat.Cluster.Get(catalog.Only).Value.Width))
	holders := b.holders(leader.Shard)
	// Nodes that are down come next: a ledger is narrow for want of them.
	var down, spare []catalog.NodeID
	pools := cat.Pools()
	for _, n := range cat.Nodes.All() {
		switch node := n.Value; {
		case !pools.MayStore(class, node):
		case b.running(node.ID):
			spare = append(spare, node.ID)
		default:
			down = append(down, node.ID)
		}
	}
	upToDate := slices.DeleteFunc(slices.Clone(holders), func(id catalog.NodeID) bool { return !b.running(id) })
	var r Replicas
	for _, id := range slices.Concat([]catalog.NodeID{leader.Node}, upToDate, holders, down, spare) {
		if len(r.All) == width || slices.Contains(r.All, id) {
			continue
		}
		switch r.All = append(r.All, id); {
		case !b.running(id):
			r.Down = append(r.Down, id)
		case id == leader.Node, slices.Contains(upToDate, id) && len(r.InSync) < len(upToDate):
			r.InSync = append(r.InSync, id)
		}
	}
	return r
}

// holders returns the nodes that have the last ledger of a shard's log.
func (b *Broker) holders(shard catalog.ShardID) (nodes []catalog.NodeID) {
	cat := b.config.Catalog
	chain := cat.Logs.Get(shard).Value.Chain
	if len(chain) == 0 {
		return nil
	}
	for _, disk := range cat.Ledgers.Get(chain[len(chain)-1]).Value.Replicas {
		if node, ok := cat.NodeOf(disk); ok {
			nodes = append(nodes, node.ID)
		}
	}
	slices.Sort(nodes)
	return nodes
}

func (b *Broker) running(id catalog.NodeID) bool { return id == b.Self() || b.config.Router.Live(id) }

// AllBrokers returns the nodes that serve clients, running or not, by id.
func (b *Broker) AllBrokers() (brokers []catalog.Node) {
	for _, n := range b.config.Catalog.Nodes.All() {
		if n.Value.Broker {
			brokers = append(brokers, n.Value)
		}
	}
	return brokers
}

// BoundsAnywhere is Bounds for partitions on any node, with an error for each.
func (c *Caller) BoundsAnywhere(ctx context.Context, ids []partition.ID) ([]partition.Bounds, []error) {
	bounds, errs := c.broker.config.Router.BoundsAnywhere(ctx, ids)
	for i, id := range ids {
		if err := c.checkTopic(access.Describe, id.Topic); err != nil {
			bounds[i], errs[i] = partition.Bounds{}, err
		}
	}
	return bounds, errs
}
