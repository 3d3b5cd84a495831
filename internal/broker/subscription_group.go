package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
)

// Group is the door to one consumer group, for a protocol whose clients find the
// coordinator themselves. Coordinator works on any node and the other calls on
// that one, with the contracts and errors of group.Coordinator.
type Group struct {
	broker *Broker
	caller *Caller
	groups *group.Coordinator
	key    group.Key
}

// Group returns the door to a group, which need not exist.
func (c *Caller) Group(name string) Group {
	return Group{broker: c.broker, caller: c, groups: c.broker.config.Groups, key: group.Key{Namespace: c.namespace, Name: name}}
}

// Check fails unless the caller may do something to the group. Its calls check for
// themselves; this is for a protocol that must report the group before its topics.
func (g Group) Check(action access.Action) error {
	return g.caller.check(action, access.Group, g.key.Name)
}

// queues is for the steps of a call that has checked its rights.
func (g Group) queues() Queues { return g.caller.unchecked().Queues() }

// checkWith is Check, and then the like for some topics.
func (g Group) checkWith(action, onTopics access.Action, topics ...string) error {
	err := g.Check(action)
	for i := 0; err == nil && i < len(topics); i++ {
		err = g.caller.check(onTopics, access.Topic, topics[i])
	}
	return err
}

func (g Group) checkCommit(offsets []group.Offset) error {
	err := g.Check(access.Read)
	for i := 0; err == nil && i < len(offsets); i++ {
		err = g.caller.checkTopic(access.Read, offsets[i].Partition.Topic)
	}
	return err
}

// LocalGroups lists the namespace's groups that this node coordinates.
func (c *Caller) LocalGroups(ctx context.Context) ([]group.Summary, error) {
	groups, err := c.broker.config.Groups.List(ctx, c.namespace)
	if c.Allowed(access.OnNamespace(c.namespace)).Has(access.Describe) {
		return groups, err
	}
	return visible(c, access.Group, groups, func(g group.Summary) string { return g.Name }), err
}

// Coordinator returns the node that coordinates the group. It fails with
// group.ErrUnavailable if that node is not running.
func (g Group) Coordinator(ctx context.Context) (catalog.Node, error) {
	if err := g.Check(access.Describe); err != nil {
		return catalog.Node{}, err
	}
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
	if err := g.Check(access.Read); err != nil {
		return group.JoinResult{}, err
	}
	return g.groups.Join(ctx, g.key, r)
}

// Sync waits for a member's assignment.
func (g Group) Sync(ctx context.Context, r group.SyncRequest) (group.SyncResult, error) {
	if err := g.Check(access.Read); err != nil {
		return group.SyncResult{}, err
	}
	return g.groups.Sync(ctx, g.key, r)
}

// Heartbeat keeps a member's session alive.
func (g Group) Heartbeat(ctx context.Context, who group.Identity, generation int32) error {
	if err := g.Check(access.Read); err != nil {
		return err
	}
	return g.groups.Heartbeat(ctx, g.key, who, generation)
}

// Beat joins, stays in or leaves the group on the consumer protocol.
func (g Group) Beat(ctx context.Context, r group.BeatRequest) (group.BeatResult, error) {
	if err := g.checkWith(access.Read, access.Describe, r.Topics...); err != nil {
		return group.BeatResult{}, err
	}
	if r.Epoch == group.JoinEpoch {
		// Its topics may have just been made elsewhere. If this fails, a later
		// call finds them.
		_ = g.broker.sync(ctx)
	}
	result, err := g.groups.Beat(ctx, g.key, r)
	if !g.caller.exempt() {
		// A pattern matches topics that the member may not know of.
		result.Assignment = slices.DeleteFunc(slices.Clone(result.Assignment), func(id partition.ID) bool { return !g.caller.mayUse(access.Describe, id.Topic) })
	}
	return result, err
}

// CheckMember fails unless the caller is a member at that epoch.
func (g Group) CheckMember(ctx context.Context, memberID string, epoch int32) error {
	if err := g.Check(access.Describe); err != nil {
		return err
	}
	return g.groups.CheckMember(ctx, g.key, memberID, epoch)
}

// Leave removes members, and returns the outcome for each.
func (g Group) Leave(ctx context.Context, leavers []group.Identity) ([]error, error) {
	if err := g.Check(access.Read); err != nil {
		return nil, err
	}
	return g.groups.Leave(ctx, g.key, leavers)
}

// Commit starts to store offsets. Take their partitions from a Lookup.
func (g Group) Commit(ctx context.Context, who group.Identity, generation int32, offsets []group.Offset) (group.Receipt, error) {
	if err := g.checkCommit(offsets); err != nil {
		return group.Receipt{}, err
	}
	return g.groups.Commit(ctx, g.key, who, generation, offsets)
}

// CommitInTxn is Commit within a producer's transaction. It can fail as JoinTxn does.
func (g Group) CommitInTxn(ctx context.Context, by TxnCommitter, offsets []group.Offset) (group.Receipt, error) {
	if err := g.caller.check(access.Write, access.Transaction, by.TransactionalID); err != nil {
		return group.Receipt{}, err
	}
	if err := g.checkCommit(offsets); err != nil {
		return group.Receipt{}, err
	}
	if err := g.key.Check(); err != nil {
		return group.Receipt{}, err
	}
	ids := []partition.ID{g.key.Partition()}
	number, errs := g.caller.unchecked().JoinTxn(ctx, by.TransactionalID, by.Producer, by.Epoch, ids, by.Add)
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
	if err := g.Check(access.Describe); err != nil {
		return nil, err
	}
	if err := g.caller.checkPartitions(access.Describe, ids); err != nil {
		return nil, err
	}
	return g.groups.Offsets(ctx, g.key, ids)
}

// TopicOffsets is a group's offsets in one topic, by partition.
type TopicOffsets struct {
	Topic   *catalog.Topic
	Offsets []group.Offset
}

// AllOffsets returns all that is committed in topics that still exist.
func (g Group) AllOffsets(ctx context.Context) ([]TopicOffsets, error) {
	if err := g.Check(access.Describe); err != nil {
		return nil, err
	}
	offsets, err := g.groups.AllOffsets(ctx, g.key)
	return g.caller.byTopic(offsets), err
}

// byTopic divides sorted offsets among their topics, less those that are
// deleted or hidden from the caller.
func (c *Caller) byTopic(offsets []group.Offset) []TopicOffsets {
	var topics []TopicOffsets
	for len(offsets) > 0 {
		id, n := offsets[0].Partition.Topic, 1
		for n < len(offsets) && offsets[n].Partition.Topic == id {
			n++
		}
		if topic := c.broker.config.Catalog.TopicByID(id); topic != nil && c.mayUse(access.Describe, id) {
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

// PartitionsByTopic divides sorted partitions among their topics, less those that are
// deleted or hidden from the caller.
func (c *Caller) PartitionsByTopic(ids []partition.ID) []TopicPartitions {
	var topics []TopicPartitions
	for _, id := range ids {
		if len(topics) == 0 || topics[len(topics)-1].Topic.ID != id.Topic {
			topic := c.broker.config.Catalog.TopicByID(id.Topic)
			if topic == nil || !c.mayUse(access.Describe, id.Topic) {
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
	err = g.Check(access.Delete)
	for _, ids := range topics {
		err = cmp.Or(err, g.caller.checkPartitions(access.Read, ids))
	}
	if err != nil {
		return nil, err
	}
	if subscribed, err = g.groups.DeleteOffsets(ctx, g.key, topics); err == nil {
		g.caller.auditChange("delete offsets", access.Group, g.key.Name, "topics=%v", slices.Sorted(maps.Keys(topics)))
	}
	return subscribed, err
}

// Describe returns the group's state and members.
func (g Group) Describe(ctx context.Context) (group.Description, error) {
	if err := g.Check(access.Describe); err != nil {
		return group.Description{}, err
	}
	d, err := g.groups.Describe(ctx, g.key)
	for _, m := range d.Members {
		if hidden := slices.IndexFunc(m.Topics, func(name string) bool { return !g.caller.may(access.Describe, access.Topic, name) }); hidden >= 0 {
			denial := g.caller.deny(access.Describe, g.caller.Resource(access.Topic, m.Topics[hidden]))
			denial.Name = ""
			return group.Description{}, denial
		}
	}
	return d, err
}

// Delete removes the group if it has no members. A share group's subscriptions go
// first, so that a call which fails can be repeated.
func (g Group) Delete(ctx context.Context) error {
	if err := g.Check(access.Delete); err != nil {
		return err
	}
	err := g.groups.CheckShareIdle(ctx, g.key, false)
	if err == nil {
		err = g.eachSubscription(ctx, func(q Queues, s Sub) error { return q.Delete(ctx, s) })
	}
	if err != nil && !errors.Is(err, group.ErrNotFound) {
		return err
	}
	if err = g.groups.Delete(ctx, g.key, false); err == nil {
		g.caller.auditChange("delete group", access.Group, g.key.Name, "")
	}
	return err
}
