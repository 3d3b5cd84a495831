//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	manyGroups      = 1000
	messageInterval = 250 * time.Millisecond
)

// member is the only one of its group. As a client does, it fetches on one
// connection and talks to its coordinator on another.
type member struct {
	leader, coordinator *wire
	topic, group, id    string
	generation          int32
}

func (m *member) join(ctx context.Context, address string) (err error) {
	if m.leader, err = dialWire(ctx, address); err != nil {
		return err
	}
	if m.coordinator, err = dialWire(ctx, address); err != nil {
		return err
	}
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{m.topic}}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: m.topic, Partitions: []int32{0}}}}
	join := func() error {
		joined, err := ask[*kmsg.JoinGroupResponse](m.coordinator, &kmsg.JoinGroupRequest{
			Group: m.group, MemberID: m.id, SessionTimeoutMillis: 45_000, RebalanceTimeoutMillis: 45_000, ProtocolType: "consumer",
			Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
		})
		if err != nil {
			return err
		}
		m.id, m.generation = joined.MemberID, joined.Generation
		return kerr.ErrorForCode(joined.ErrorCode)
	}
	return settled(ctx, func() error {
		// This is what has Kafka create its topic of offsets.
		if _, err := ask[*kmsg.FindCoordinatorResponse](m.coordinator, &kmsg.FindCoordinatorRequest{CoordinatorKey: m.group}); err != nil {
			return err
		}
		err := join()
		if errors.Is(err, kerr.MemberIDRequired) {
			err = join()
		}
		if err != nil {
			return err
		}
		synced, err := ask[*kmsg.SyncGroupResponse](m.coordinator, &kmsg.SyncGroupRequest{
			Group: m.group, MemberID: m.id, Generation: m.generation, ProtocolType: new("consumer"), Protocol: new("range"),
			GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: assignment.AppendTo(nil)}},
		})
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(synced.ErrorCode)
	})
}

func (m *member) leave() {
	if m.id != "" {
		// Failing that, its session ends.
		_, _ = ask[*kmsg.LeaveGroupResponse](m.coordinator, &kmsg.LeaveGroupRequest{Group: m.group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}})
	}
	m.leader.close()
	m.coordinator.close()
}

// fetch returns how many batches there are from offset on. Each has one record.
func (m *member) fetch(offset int64) (n int64, err error) {
	request, part := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	part.FetchOffset, part.PartitionMaxBytes = offset, 1<<20
	request.ReplicaID, request.MinBytes, request.MaxWaitMillis = -1, 1, 500
	request.Topics = []kmsg.FetchRequestTopic{{Topic: m.topic, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	response, err := ask[*kmsg.FetchResponse](m.leader, request)
	if err != nil {
		return 0, err
	}
	got := response.Topics[0].Partitions[0]
	for rest := got.RecordBatches; len(rest) > 0; rest, n = rest[12+binary.BigEndian.Uint32(rest[8:]):], n+1 {
		if base := int64(binary.BigEndian.Uint64(rest)); base != offset+n {
			return 0, fmt.Errorf("group %s got offset %d in place of %d", m.group, base, offset+n)
		}
	}
	return n, kerr.ErrorForCode(got.ErrorCode)
}

func (m *member) commit(offset int64) error {
	response, err := ask[*kmsg.OffsetCommitResponse](m.coordinator, &kmsg.OffsetCommitRequest{
		Group: m.group, MemberID: m.id, Generation: m.generation,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: m.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// measureGroups sends no heartbeats, since a commit counts as one.
func measureGroups(ctx context.Context, l *lab, s server) (got sample, err error) {
	err = l.withCluster(ctx, s, 1, func(c *cluster) error {
		topic, err := createTopic(ctx, s, c, 1)
		if err != nil {
			return err
		}
		address, members := c.nodes[0].address(), make([]member, manyGroups)
		defer forEach(context.WithoutCancel(ctx), manyGroups, atOnce, func(_ context.Context, i int) error { //nolint:errcheck // no task fails
			members[i].leave()
			return nil
		})
		if err := forEach(ctx, manyGroups, atOnce, func(ctx context.Context, i int) error {
			members[i].topic, members[i].group = topic, fmt.Sprint(topic, "-", i)
			return members[i].join(ctx, address)
		}); err != nil {
			return err
		}
		producer, err := newSender(ctx, address, topic, 0)
		defer producer.close()
		if err != nil {
			return err
		}

		var arrivals, commits timings
		w := l.newWindow()
		due := func(offset int64) time.Time { return w.from.Add(time.Duration(offset)*messageInterval - crowdWarmUp) }
		messages := int64(w.to.Sub(due(0)) / messageInterval)
		tasks, ctx := errgroup.WithContext(ctx)
		tasks.Go(func() (err error) {
			for offset := int64(0); offset < messages && err == nil; offset++ {
				err = cmp.Or(sleep(ctx, time.Until(due(offset))), producer.send(make([]byte, smallBytes)))
			}
			return err
		})
		for i := range members {
			tasks.Go(func() error {
				for offset := int64(0); offset < messages; {
					n, err := members[i].fetch(offset)
					if err = cmp.Or(err, ctx.Err()); err != nil {
						return err
					}
					for ; n > 0; n, offset = n-1, offset+1 {
						if !due(offset).Before(w.from) {
							arrivals.since(due(offset))
						}
					}
					began := time.Now()
					if err := members[i].commit(offset); err != nil {
						return err
					}
					if w.requests.Add(2); began.After(w.from) {
						commits.since(began)
					}
				}
				return nil
			})
		}
		// The load's end ends its context, but not the window.
		got, _, err = l.measureWindow(context.WithoutCancel(ctx), s, c, w, tasks.Wait)
		arrivals.report(got, endToEndP50, endToEndP99)
		commits.report(got, commitP50, commitP99)
		return err
	})
	return got, err
}
