package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

// placement says where partitions are, for one response. It works each shard out
// once, so the partitions that it returns share their lists.
type placement struct {
	broker    *broker.Broker
	endpoints []endpoint
	shards    map[broker.Leader]kmsg.MetadataResponseTopicPartition
}

func (c *conn) placement() placement {
	return placement{c.broker, c.endpoints(), map[broker.Leader]kmsg.MetadataResponseTopicPartition{}}
}

func (p placement) of(topic *catalog.Topic, index int32) kmsg.MetadataResponseTopicPartition {
	leader := p.broker.LeaderIn(topic, index)
	out, known := p.shards[leader]
	if !known {
		out = kmsg.MetadataResponseTopicPartition{Leader: -1, LeaderEpoch: leader.Epoch, ErrorCode: kerr.LeaderNotAvailable.Code}
		for _, e := range p.endpoints {
			if e.id == int32(leader.Node) {
				out.Leader, out.ErrorCode = e.id, 0
			}
		}
		if leader.Node != 0 {
			replicas := p.broker.Replicas(leader)
			out.Replicas, out.ISR, out.OfflineReplicas = brokerIDs(replicas.All), brokerIDs(replicas.InSync), brokerIDs(replicas.Down)
		}
		p.shards[leader] = out
	}
	out.Partition = index
	return out
}

func brokerIDs(nodes []catalog.NodeID) []int32 {
	ids := make([]int32, len(nodes))
	for i, node := range nodes {
		ids[i] = int32(node)
	}
	return ids
}
