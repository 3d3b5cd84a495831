package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
)

// Group is the door to one consumer group, for a protocol whose clients find the
// coordinator themselves. Coordinator works on any node and the other calls on
// that one, with the contracts and errors of group.Coordinator.
type Group struct {
	broker *Broker
	groups *group.Coordinator
	key    group.Key
}

// Group returns the door to a group, which need not exist.
func (b *Broker) Group(namespace, name string) Group {
	return Group{broker: b, groups: b.config.Groups, key: group.Key{Namespace: namespace, Name: name}}
}

// LocalGroups lists the namespace's groups that this node coordinates.
func (b *Broker) LocalGroups(ctx context.Context, namespace string) ([]group.Summary, error) {
	return b.config.Groups.List(ctx, namespace)
}

// Coordinator returns the node that coordinates the group. It fails with
// group.ErrUnavailable if that node is not running.
func (g Group) Coordinator(ctx context.Context) (catalog.Node, error) {
	if err := g.broker.config.Router.EnsureRing(ctx, catalog.Groups.Class); err != nil {
		return catalog.Node{}, fmt.Errorf("%w: %w", group.ErrUnavailable, err)
	}
	leader, live := g.broker.Leader(g.key.Partition())
	node, known := g.broker.Node(leader.Node)
	if !live || !known {
		return catalog.Node{}, fmt.Errorf("%w: node %d is not running", group.ErrUnavailable, leader.Node)
	}
	return node, nil
}

// Join waits for the group's next generation.
func (g Group) Join(ctx context.Context, r group.JoinRequest) (group.JoinResult, error) {
	return g.groups.Join(ctx, g.key, r)
}

// Sync waits for a member's assignment.
func (g Group) Sync(ctx context.Context, r group.SyncRequest) (group.SyncResult, error) {
	return g.groups.Sync(ctx, g.key, r)
}

// Heartbeat keeps a member's session alive.
func (g Group) Heartbeat(ctx context.Context, who group.Identity, generation int32) error {
	return g.groups.Heartbeat(ctx, g.key, who, generation)
}

// Beat joins, stays in or leaves the group on the consumer protocol.
func (g Group) Beat(ctx context.Context, r group.BeatRequest) (group.BeatResult, error) {
	if r.Epoch == group.JoinEpoch {
		// Its topics may have just been made elsewhere. If this fails, a later
		// call finds them.
		_ = g.broker.sync(ctx)
	}
	return g.groups.Beat(ctx, g.key, r)
}

// CheckMember fails unless the caller is a member at that epoch.
func (g Group) CheckMember(ctx context.Context, memberID string, epoch int32) error {
	return g.groups.CheckMember(ctx, g.key, memberID, epoch)
}

// Leave removes members, and returns the outcome for each.
func (g Group) Leave(ctx context.Context, leavers []group.Identity) ([]error, error) {
	return g.groups.Leave(ctx, g.key, leavers)
}

// Commit starts to store offsets. Take their partitions from a Lookup.
func (g Group) Commit(ctx context.Context, who group.Identity, generation int32, offsets []group.Offset) (group.Receipt, error) {
	return g.groups.Commit(ctx, g.key, who, generation, offsets)
}

// CommitInTxn is Commit within a producer's transaction. It can fail as JoinTxn does.
func (g Group) CommitInTxn(ctx context.Context, by TxnCommitter, offsets []group.Offset) (group.Receipt, error) {
	if err := g.key.Check(); err != nil {
		return group.Receipt{}, err
	}
	ids := []partition.ID{g.key.Partition()}
	number, errs := g.broker.JoinTxn(ctx, g.key.Namespace, by.TransactionalID, by.Producer, by.Epoch, ids, by.Add)
	if err := cmp.Or(errs...); err != nil {
		return group.Receipt{}, err
	}
	txn := partition.Txn{Producer: by.Producer, Epoch: by.Epoch, Number: number}
	return g.groups.CommitInTxn(ctx, g.key, by.Member, by.Generation, txn, offsets)
}

// TxnCommitter is a transactional producer, and the member that it commits for.
type TxnCommitter struct {
	TransactionalID string
	Producer        int64
	Epoch           int16
	// Add makes the group a part of the transaction, if it is not one yet.
	Add        bool
	Member     group.Identity
	Generation int32
}

// Offsets returns what is committed for each of ids.
func (g Group) Offsets(ctx context.Context, ids []partition.ID) ([]group.Offset, error) {
	return g.groups.Offsets(ctx, g.key, ids)
}

// TopicOffsets is a group's offsets in one topic, by partition.
type TopicOffsets struct {
	Topic   *catalog.Topic
	Offsets []group.Offset
}

// AllOffsets returns all that is committed in topics that still exist.
func (g Group) AllOffsets(ctx context.Context) ([]TopicOffsets, error) {
	offsets, err := g.groups.AllOffsets(ctx, g.key)
	return g.broker.byTopic(offsets), err
}

// byTopic divides sorted offsets among their topics, less the deleted ones.
func (b *Broker) byTopic(offsets []group.Offset) []TopicOffsets {
	var topics []TopicOffsets
	for len(offsets) > 0 {
		id, n := offsets[0].Partition.Topic, 1
		for n < len(offsets) && offsets[n].Partition.Topic == id {
			n++
		}
		if topic := b.config.Catalog.TopicByID(id); topic != nil {
			topics = append(topics, TopicOffsets{Topic: topic, Offsets: offsets[:n]})
		}
		offsets = offsets[n:]
	}
	return topics
}

// TopicPartitions is some of one topic's partitions.
type TopicPartitions struct {
	Topic   *catalog.Topic
	Indexes []int32
}

// PartitionsByTopic divides sorted partitions among their topics, less the deleted ones.
func (b *Broker) PartitionsByTopic(ids []partition.ID) []TopicPartitions {
	var topics []TopicPartitions
	for _, id := range ids {
		if len(topics) == 0 || topics[len(topics)-1].Topic.ID != id.Topic {
			topic := b.config.Catalog.TopicByID(id.Topic)
			if topic == nil {
				continue
			}
			topics = append(topics, TopicPartitions{Topic: topic})
		}
		last := &topics[len(topics)-1]
		last.Indexes = append(last.Indexes, id.Index)
	}
	return topics
}

// DeleteOffsets deletes offsets, listed by their topic's short name, but for
// those of the topics that it returns, which members subscribe to.
func (g Group) DeleteOffsets(ctx context.Context, topics map[string][]partition.ID) (subscribed map[string]bool, err error) {
	return g.groups.DeleteOffsets(ctx, g.key, topics)
}

// Describe returns the group's state and members.
func (g Group) Describe(ctx context.Context) (group.Description, error) {
	return g.groups.Describe(ctx, g.key)
}

// Delete removes the group if it has no members. A share group's subscriptions go
// first, so that a call which fails can be repeated.
func (g Group) Delete(ctx context.Context) error {
	err := g.groups.CheckShareIdle(ctx, g.key, false)
	if err == nil {
		err = g.eachSubscription(ctx, func(q Queues, s Sub) error { return q.Delete(ctx, s) })
	}
	if err != nil && !errors.Is(err, group.ErrNotFound) {
		return err
	}
	return g.groups.Delete(ctx, g.key, false)
}
