package groups_test

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

const accept, release, reject, renew = 1, 2, 3, 4

// sharer is a member of a share group that reads partition 0 of a topic, played
// request by request.
type sharer struct {
	wire
	group, id    string
	topicID      [16]byte
	sessionEpoch int32
}

func (r *rig) sharer(addr, group, id, topic string) *sharer {
	s := &sharer{wire: r.wire(addr, 10), group: group, id: id}
	joined := s.beat(0, topic)
	wantCode(r.t, joined.ErrorCode, nil)
	s.topicID = joined.Assignment.TopicPartitions[0].TopicID
	return s
}

func (s *sharer) beat(epoch int32, topics ...string) *kmsg.ShareGroupHeartbeatResponse {
	return send[*kmsg.ShareGroupHeartbeatResponse](s.wire, &kmsg.ShareGroupHeartbeatRequest{
		GroupID: s.group, MemberID: s.id, MemberEpoch: epoch, SubscribedTopicNames: topics,
	})
}

func (s *sharer) fetchRequest(records int32) *kmsg.ShareFetchRequest {
	s.sessionEpoch++
	return &kmsg.ShareFetchRequest{
		GroupID: &s.group, MemberID: &s.id, ShareSessionEpoch: s.sessionEpoch - 1,
		MaxBytes: 1 << 20, MaxRecords: records, ShareAcquireMode: 1,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: s.topicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	}
}

// acquire returns what a request was given, as "first-last xdeliveries".
func (s *sharer) acquire(req *kmsg.ShareFetchRequest) (runs []string) {
	s.t.Helper()
	resp := send[*kmsg.ShareFetchResponse](s.wire, req)
	wantCode(s.t, resp.ErrorCode, nil)
	for _, topic := range resp.Topics {
		p := topic.Partitions[0]
		wantCode(s.t, p.ErrorCode, nil)
		wantCode(s.t, p.AcknowledgeErrorCode, nil)
		for _, run := range p.AcquiredRecords {
			runs = append(runs, fmt.Sprintf("%d-%d x%d", run.FirstOffset, run.LastOffset, run.DeliveryCount))
		}
	}
	return runs
}

func (s *sharer) want(records int32, runs ...string) {
	s.t.Helper()
	req := s.fetchRequest(records)
	if len(runs) > 0 {
		req.MaxWaitMillis = 30_000
	}
	wantEqual(s.t, s.id+"'s records", s.acquire(req), runs)
}

func (s *sharer) ack(err error, first int64, types ...int8) {
	s.t.Helper()
	s.sessionEpoch++
	resp := send[*kmsg.ShareAcknowledgeResponse](s.wire, &kmsg.ShareAcknowledgeRequest{
		GroupID: &s.group, MemberID: &s.id, ShareSessionEpoch: s.sessionEpoch - 1, IsRenewAck: slices.Contains(types, renew),
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: s.topicID, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{
			AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{
				{FirstOffset: first, LastOffset: first + int64(len(types)) - 1, AcknowledgeTypes: types},
			},
		}}}},
	})
	wantCode(s.t, resp.ErrorCode, nil)
	wantCode(s.t, resp.Topics[0].Partitions[0].ErrorCode, err)
}

// position returns the start offset and the lag in each topic that a share group reads.
func (w wire) position(group string) (positions []string) {
	described := send[*kmsg.DescribeShareGroupOffsetsResponse](w, &kmsg.DescribeShareGroupOffsetsRequest{
		Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}},
	}).Groups[0]
	wantCode(w.t, described.ErrorCode, nil)
	for _, t := range described.Topics {
		positions = append(positions, fmt.Sprint(t.Topic, " ", t.Partitions[0].StartOffset, " ", t.Partitions[0].Lag))
	}
	return positions
}

func (w wire) moveStart(group, topic string, offset int64) int16 {
	resp := send[*kmsg.AlterShareGroupOffsetsResponse](w, &kmsg.AlterShareGroupOffsetsRequest{
		GroupID: group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
			Topic: topic, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: offset}},
		}},
	})
	if resp.ErrorCode != 0 {
		return resp.ErrorCode
	}
	return resp.Topics[0].Partitions[0].ErrorCode
}

// produceBatch adds one batch of n records to partition 0.
func (r *rig) produceBatch(topic string, n int) {
	producer := r.client(kgo.ManualFlushing(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer producer.Close()
	first := kgo.AbortingFirstErrPromise(producer)
	for i := range n {
		producer.Produce(patient(r.t), &kgo.Record{Topic: topic, Value: []byte(strconv.Itoa(i))}, first.Promise())
	}
	wantError(r.t, producer.Flush(patient(r.t)), nil)
	wantError(r.t, first.Err(), nil)
}

func TestShareGroupSettlesEachRecordByItselfAndRemembersThat(t *testing.T) {
	t.Parallel()
	r := start(t)
	w := r.wire(r.seeds[0], 10)
	for name, value := range map[string]string{
		"share.delivery.count.limit": "3", "share.record.lock.duration.ms": "600000", "errors.deadletterqueue.topic.name": "failures",
	} {
		wantCode(t, w.configure(name, value), nil)
	}
	r.produceBatch(orders, 2) // before the group, which starts at the end
	a, b := r.sharer(r.seeds[0], billing, "a", orders), r.sharer(r.seeds[0], billing, "b", orders)
	a.want(10)
	r.produceBatch(orders, 8)
	a.want(4, "2-5 x1")
	whole := b.fetchRequest(1)
	whole.ShareAcquireMode = 0
	wantEqual(t, "the rest of the batch", b.acquire(whole), []string{"6-9 x1"})

	b.ack(kerr.InvalidRecordState, 5, accept, accept)
	a.ack(kerr.InvalidRequest, 2, 9)
	a.ack(nil, 2, accept, release, reject, renew)
	a.ack(kerr.InvalidRecordState, 2, accept)
	b.want(10, "3-3 x2")
	accepting := b.fetchRequest(10)
	accepting.Topics[0].Partitions[0].AcknowledgementBatches = []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{
		{FirstOffset: 3, LastOffset: 3, AcknowledgeTypes: []int8{release}}, {FirstOffset: 7, LastOffset: 9, AcknowledgeTypes: []int8{accept}},
	}
	wantEqual(t, "records", b.acquire(accepting), []string{"3-3 x3"})
	b.ack(nil, 3, release) // for the last time
	closing := b.fetchRequest(0)
	closing.ShareSessionEpoch = -1
	b.acquire(closing)
	a.want(10, "6-6 x2")
	a.ack(nil, 6, accept)
	dead := &consumer{Client: r.client(kgo.ConsumeTopics("failures")), t: t}
	wantEqual(t, "dead letters", slices.Sorted(slices.Values(dead.take(2))), []int{1, 2})

	r.restart()
	wantCode(t, send[*kmsg.ShareFetchResponse](r.wire(r.seeds[0], 10), a.fetchRequest(1)).ErrorCode, kerr.ShareSessionNotFound)
	w = r.wire(r.seeds[0], 10)
	proc.Eventually(t, func() error {
		if position := w.position(billing); !slices.Equal(position, []string{"orders 5 1"}) {
			return fmt.Errorf("the position is %q", position)
		}
		return nil
	})
	wantEqual(t, "groups", w.list(nil, []string{"share"}), []string{"billing share Stable"})

	// A lease that runs out, and a connection that closes, each give a record back.
	wantCode(t, w.configure("share.delivery.count.limit", "10"), nil)
	leaving := r.client()
	a.wire, a.sessionEpoch = wire{t, leaving.SeedBrokers()[0]}, 0
	b.wire, b.sessionEpoch = w, 0
	a.want(10, "5-5 x2")
	wantCode(t, w.configure("share.record.lock.duration.ms", "100"), nil)
	leaving.Close()
	b.want(10, "5-5 x3")
	b.want(10, "5-5 x4")
}

func TestShareGroupIsAdministeredWhileItHasNoMembers(t *testing.T) {
	t.Parallel()
	r := start(t)
	w := r.wire(r.seeds[0], 10)
	r.produceBatch(orders, 10)
	wantCode(t, w.configure("share.auto.offset.reset", "yesterday"), kerr.InvalidConfig)
	wantCode(t, w.configure("share.auto.offset.reset", "by_duration:P1DT1H"), nil)
	member := r.sharer(r.seeds[0], billing, "a", orders)
	wantEqual(t, "position", w.position(billing), []string{"orders 0 10"})
	described := send[*kmsg.ShareGroupDescribeResponse](w, &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{billing}}).Groups[0]
	wantEqual(t, "partitions", described.Members[0].Assignment.TopicPartitions[0].Partitions, []int32{0, 1, 2, 3})

	_, err := r.admin.UpdatePartitions(patient(t), partitions+1, orders)
	wantError(t, err, nil)
	wantEqual(t, "partitions", len(member.beat(described.GroupEpoch).Assignment.TopicPartitions[0].Partitions), partitions+1)
	wantCode(t, member.beat(99).ErrorCode, kerr.FencedMemberEpoch)
	member.want(1, "0-0 x1")
	closing := member.fetchRequest(0)
	closing.ShareSessionEpoch, member.sessionEpoch = -1, 0
	closing.Topics[0].Partitions[0].AcknowledgementBatches = []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{{AcknowledgeTypes: []int8{release}}}
	member.acquire(closing)
	member.want(1, "0-0 x1") // handed back on closing, which is no delivery
	member.sessionEpoch++
	wantCode(t, send[*kmsg.ShareFetchResponse](member.wire, member.fetchRequest(1)).ErrorCode, kerr.InvalidShareSessionEpoch)

	administrator := life{wire: w, group: billing}
	administrator.delete(kerr.NonEmptyGroup)
	wantCode(t, w.moveStart(billing, orders, 7), kerr.NonEmptyGroup)
	wantCode(t, member.beat(-1).ErrorCode, nil)
	wantCode(t, w.moveStart(billing, orders, 7), nil)
	wantEqual(t, "position", w.position(billing), []string{"orders 7 3"})

	// A name belongs to one kind of group at a time.
	r.beater(r.seeds[0], "consumer").beat(kerr.GroupIDNotFound)
	wantError(t, r.admin.CommitAllOffsets(patient(t), billing, kadm.Offsets{orders: {0: {Topic: orders}}}), kerr.GroupIDNotFound)
	administrator.delete(nil)
	wantEqual(t, "position", w.position(billing), nil)
	r.commit(1)
	wantCode(t, member.beat(0, orders).ErrorCode, kerr.GroupIDNotFound)
}

func TestShareGroupsCompeteForAQueueAndPinNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	const jobs = "queue.jobs"
	_, err := r.http.CreateQueue(patient(t), api.NewQueue{NewTopic: api.NewTopic{Name: "jobs"}})
	wantError(t, err, nil)
	r.produceBatch(jobs, 4)
	a, b := r.sharer(r.seeds[0], "one", "a", jobs), r.sharer(r.seeds[0], "another", "b", jobs)
	a.want(2, "0-1 x1")
	b.want(10, "2-3 x1")
	a.ack(nil, 0, accept, accept)
	b.ack(nil, 2, accept, accept)
	proc.Eventually(t, func() error {
		starts, err := r.admin.ListStartOffsets(patient(t), jobs)
		if start := starts[jobs][0].Offset; err == nil && start != 4 {
			err = fmt.Errorf("the queue still starts at %d", start)
		}
		return err
	})
	wantCode(t, a.moveStart("idle", jobs, 0), kerr.InvalidRequest)
}

func TestMoreMembersThanPartitionsEachGetRecordsAndNoneTwice(t *testing.T) {
	t.Parallel()
	r := start(t)
	w := r.wire(r.seeds[0], 10)
	wantCode(t, w.configure("share.auto.offset.reset", "earliest"), nil)
	wantCode(t, w.configure("share.record.lock.duration.ms", "600000"), nil)
	const members, total = 2 * partitions, 2000
	r.produce(0, total)

	// Each holds its first records until all have some.
	var holding, running sync.WaitGroup
	holding.Add(members)
	numbers := make(chan int, 2*total)
	clients := make([]*kgo.Client, members)
	for i := range clients {
		client := r.client(kgo.ShareGroup(billing), kgo.ConsumeTopics(orders), kgo.ShareMaxRecords(10), kgo.ShareMaxRecordsStrict(), kgo.FetchMaxWait(100*time.Millisecond))
		clients[i] = client
		running.Go(func() {
			first := sync.OnceFunc(func() {
				holding.Done()
				holding.Wait()
			})
			defer first()
			for ctx := patient(t); ; {
				fetches := client.PollFetches(ctx)
				if fetches.IsClientClosed() || ctx.Err() != nil {
					return
				}
				for _, record := range fetches.Records() {
					first()
					number, _ := strconv.Atoi(string(record.Value))
					numbers <- number
				}
			}
		})
	}
	var got []int
	proc.Eventually(t, func() error {
		for len(numbers) > 0 {
			got = append(got, <-numbers)
		}
		if len(got) < total {
			return fmt.Errorf("%d records have arrived", len(got))
		}
		return nil
	})
	for _, client := range clients {
		client.Close()
	}
	running.Wait()
	wantRange(t, got, 0, total)
}
