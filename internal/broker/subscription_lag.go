package broker

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
)

// place is an offset in a partition.
type place struct {
	Partition partition.ID `json:"partition"`
	Offset    int64        `json:"offset"`
}

// noTimestamp is Kafka's mark for a record that has none.
const noTimestamp = -1

// lagRows is the rows, of any number of subscriptions, for each partition.
type lagRows map[partition.ID][]*SubscriptionPartition

// measure turns groups into subscriptions. It asks about each partition once,
// however many of them read it.
func (c *Caller) measure(ctx context.Context, groups []group.Description) []Subscription {
	all, rows := make([]Subscription, len(groups)), lagRows{}
	for i, d := range groups {
		all[i] = c.outline(d, rows)
	}
	ctx, cancel := context.WithTimeout(ctx, ownerPatience)
	defer cancel()
	c.broker.measureAges(ctx, c.broker.measureCounts(ctx, rows))

	for i := range all {
		s := &all[i]
		slices.SortFunc(s.Partitions, func(a, b SubscriptionPartition) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
		for _, p := range s.Partitions {
			if len(s.Topics) == 0 || s.Topics[len(s.Topics)-1] != p.Topic {
				s.Topics = append(s.Topics, p.Topic)
			}
			s.Lag += p.Lag
			s.LagSeconds = max(s.LagSeconds, p.LagSeconds)
			s.Partial = s.Partial || p.Error != ""
		}
	}
	return all
}

// outline returns what the group itself knows, and adds its partitions to rows.
func (c *Caller) outline(d group.Description, rows lagRows) Subscription {
	s := Subscription{
		Name: d.Name, Type: KafkaGroup, State: string(d.State), Protocol: d.Protocol, GroupProtocol: string(d.Type),
		Generation: d.Generation, MemberCount: len(d.Members), Topics: []string{},
	}
	positions := map[partition.ID]int{}
	row := func(topic string, id partition.ID) *SubscriptionPartition {
		if _, ok := positions[id]; !ok {
			positions[id] = len(s.Partitions)
			s.Partitions = append(s.Partitions, SubscriptionPartition{Topic: topic, Partition: id.Index, Committed: group.NoOffset})
		}
		return &s.Partitions[positions[id]]
	}
	for _, t := range c.byTopic(d.Offsets) {
		for _, o := range t.Offsets {
			row(ShortName(t.Topic), o.Partition).Committed = o.Offset
		}
	}
	for _, m := range d.Members {
		member := SubscriptionMember{ID: m.ID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.Host}
		switch {
		case d.Type == group.Consumer:
			member.Assignment = map[string][]int32{}
			for _, t := range c.PartitionsByTopic(m.Assigned) {
				member.Assignment[ShortName(t.Topic)] = t.Indexes
			}
		case d.ProtocolType == group.ConsumerProtocol:
			member.Assignment = m.AssignedPartitions()
			maps.DeleteFunc(member.Assignment, func(name string, _ []int32) bool { return !c.may(access.Describe, access.Topic, name) })
		}
		s.Members = append(s.Members, member)
		for name, indexes := range member.Assignment {
			topic := c.broker.config.Catalog.Topics.Get(c.namespace + "/" + name).Value
			for _, index := range indexes {
				if topic != nil && 0 <= index && index < topic.Partitions {
					row(name, topic.Partition(index)).Member = m.ID
				}
			}
		}
	}
	for id, i := range positions {
		rows[id] = append(rows[id], &s.Partitions[i])
	}
	return s
}

// measureCounts fills in bounds and lag, and returns the rows that are behind,
// by the first record that they have yet to read.
func (b *Broker) measureCounts(ctx context.Context, rows lagRows) map[place][]*SubscriptionPartition {
	behind := map[place][]*SubscriptionPartition{}
	ids := slices.Collect(maps.Keys(rows))
	bounds, errs := b.config.Router.BoundsAnywhere(ctx, ids)
	for i, id := range ids {
		for _, row := range rows[id] {
			if errs[i] != nil {
				row.Start, row.End, row.Error = -1, -1, errs[i].Error()
				continue
			}
			row.Start, row.End = bounds[i].Start, bounds[i].End
			if next := (place{id, max(row.Committed, row.Start)}); next.Offset < row.End {
				row.Lag = row.End - next.Offset
				behind[next] = append(behind[next], row)
			}
		}
	}
	return behind
}

func (b *Broker) measureAges(ctx context.Context, behind map[place][]*SubscriptionPartition) {
	var calls errgroup.Group
	calls.SetLimit(maxPeerCalls)
	for next, rows := range behind {
		calls.Go(func() error {
			timestamp, err := timestampCall.once(ctx, b, next.Partition, next)
			for _, row := range rows {
				if err != nil {
					row.Error = "cannot read the next record's time: " + err.Error()
				} else if timestamp >= 0 {
					row.LagSeconds = float64(max(0, time.Now().UnixMilli()-timestamp)) / 1000
				}
			}
			return nil
		})
	}
	_ = calls.Wait() // each failure is in its rows
}

// timestampAt returns the time of the first record at or after a place in a
// partition that this node leads.
func (b *Broker) timestampAt(ctx context.Context, at place) (int64, error) {
	var batches partition.Batches
	defer batches.Release()
	if _, err := b.config.Router.Read(ctx, at.Partition, at.Offset, 1, &batches); err != nil {
		return 0, err
	}
	for _, batch := range batches.List {
		if _, timestamp, found, err := batch.Search(math.MinInt64, at.Offset); found || err != nil {
			return timestamp, err
		}
	}
	return noTimestamp, nil
}
