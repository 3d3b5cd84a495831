package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// openPatience is how long a request waits for a shard that is opening here,
// before its client is sent to look for the leader again.
const openPatience = 2 * time.Second

// leading guards a request's calls on the partitions that it takes this node to
// lead. A shard that does not answer is waited for once, not once a partition,
// and does not use up the time of the others.
type leading struct {
	conn   *conn
	ctx    context.Context
	cancel context.CancelFunc
	since  time.Time
	shard  catalog.ShardID // of the call in progress
	stuck  []catalog.ShardID
	proofs broker.Proofs
}

func (c *conn) leading() leading { return leading{conn: c} }

// begin requires that this node leads the partition in the epoch that the client
// knows, if it gave one, and returns the context for a call.
func (l *leading) begin(id partition.ID, clientEpoch int32) (context.Context, error) {
	leader, _ := l.conn.broker.Leader(id)
	switch {
	case leader.Node == 0:
		return nil, partition.ErrDeleted
	case clientEpoch > leader.Epoch:
		return nil, errFutureEpoch
	case clientEpoch >= 0 && clientEpoch < leader.Epoch:
		return nil, errFencedEpoch
	case leader.Node != l.conn.broker.Self(), slices.Contains(l.stuck, leader.Shard):
		return nil, partition.ErrNotOwner
	}
	// Calls share a context, but each has at least half of its time.
	if l.ctx == nil || time.Since(l.since) > openPatience/2 {
		l.close()
		l.since = time.Now()
		l.ctx, l.cancel = context.WithTimeout(l.conn.ctx, openPatience)
	}
	l.shard = leader.Shard
	return l.ctx, nil
}

// end takes the result of the call.
func (l *leading) end(err error) {
	if err != nil && l.ctx.Err() != nil {
		l.stuck = append(l.stuck, l.shard)
	}
}

func (l *leading) close() {
	if l.ctx != nil {
		l.cancel()
		l.ctx = nil
	}
}

// leaderHints gathers the new leaders that one response names (KIP-951), which
// save its client a round of Metadata after a failover.
type leaderHints []endpoint

// find returns the leader to name beside an error code, or the zero Leader.
func (h *leaderHints) find(c *conn, id partition.ID, code int16) broker.Leader {
	if code != kerr.NotLeaderForPartition.Code && code != kerr.FencedLeaderEpoch.Code {
		return broker.Leader{}
	}
	leader, live := c.broker.Leader(id)
	// Naming this node as it refuses would have the client retry without pause.
	if !live || leader.Node == c.broker.Self() && code == kerr.NotLeaderForPartition.Code {
		return broker.Leader{}
	}
	if !slices.ContainsFunc(*h, func(e endpoint) bool { return e.id == int32(leader.Node) }) {
		node, _ := c.broker.Node(leader.Node)
		e, ok := c.endpoint(node)
		if !ok {
			return broker.Leader{}
		}
		*h = append(*h, e)
	}
	return leader
}
