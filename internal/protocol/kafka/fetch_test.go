package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/millracetest"
)

const sessionPartitions = "millrace_kafka_fetch_session_partitions"

// next turns req into its session's next incremental fetch, of no partitions.
func next(req *kmsg.FetchRequest, sessionID int32) *kmsg.FetchRequest {
	req.SessionID, req.SessionEpoch, req.Topics, req.ForgottenTopics = sessionID, req.SessionEpoch+1, nil, nil
	return req
}

// advance has req move one partition of topic t to an offset.
func (c *client) advance(req *kmsg.FetchRequest, partition int32, offset int64) *kmsg.FetchRequest {
	req.Topics = c.fetchRequest("t", offset).Topics
	req.Topics[0].Partitions[0].Partition = partition
	return req
}

func TestLongPollWaitsForEnoughBytesOrItsTime(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 2)
	req := c.fetchRequest("t", 0, 0)
	req.MaxWaitMillis = 100
	began := time.Now()
	c.equal("nothing", c.contents(c.fetch(req)), "[0:[] 1:[]]")
	c.equal("it waited", time.Since(began) >= 100*time.Millisecond, true)

	req.MaxWaitMillis, req.MinBytes = 60_000, 1000
	c.send(req)
	producer := c.another()
	producer.produce("t", 1, batch("small"))
	producer.produce("t", 0, batch(strings.Repeat("x", 1000)))
	c.equal("both", c.contents(receive[*kmsg.FetchResponse](c, req)), "[0:[0=xxxxxxxx] 1:[0=small]]")
}

func TestIncrementalFetchReportsOnlyPartitionsWithNews(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 3)
	producer := c.another()
	req := c.fetchRequest("t", 0, 0, 0)
	req.SessionEpoch = 0
	resp := c.fetch(req)
	id := resp.SessionID
	c.equal("the full fetch", c.contents(resp), "[0:[] 1:[] 2:[]]")
	c.equal("no news", c.contents(c.fetch(next(req, id))), "[]")

	req.MaxWaitMillis = 60_000
	c.send(next(req, id))
	producer.produce("t", 2, batch("a"))
	c.equal("a fetch that names nothing still waits", c.contents(receive[*kmsg.FetchResponse](c, req)), "[2:[0=a]]")
	req.MaxWaitMillis = 0
	c.equal("until the client moves on", c.contents(c.fetch(next(req, id))), "[2:[0=a]]")
	c.equal("once it has", c.contents(c.fetch(c.advance(next(req, id), 2, 1))), "[]")

	next(req, id).ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{TopicID: c.ids["t"], Partitions: []int32{1}}}
	producer.produce("t", 1, batch("b"))
	c.equal("a forgotten partition", c.contents(c.fetch(req)), "[]")
	c.equal("held", c.metric(sessionPartitions), 2)

	c.code("a repeated epoch", c.fetch(req).ErrorCode, kerr.InvalidFetchSessionEpoch)
	c.code("another connection", producer.fetch(next(req, id)).ErrorCode, kerr.FetchSessionIDNotFound)
	c.socket.Close()
	c.eventually("the session ends with its connection", func() bool { return c.metric(sessionPartitions) == 0 })
}

func TestFetchKeepsToItsLimitsAndStarvesNoPartition(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 3)
	for p := range int32(3) {
		for range 3 {
			c.produce("t", p, batch(strings.Repeat("x", 1000)))
		}
	}
	req := c.fetchRequest("t", 0, 0, 0)
	req.Topics[0].Partitions[0].PartitionMaxBytes = 1
	req.Topics[0].Partitions[1].PartitionMaxBytes = 1
	req.Topics[0].Partitions[2].PartitionMaxBytes = 2500
	c.equal("only the first batch may exceed a limit", c.contents(c.fetch(req)), "[0:[0=xxxxxxxx] 1:[] 2:[0=xxxxxxxx 1=xxxxxxxx]]")

	req = c.fetchRequest("t", 0, 0, 0)
	req.SessionEpoch, req.MaxBytes = 0, 1500
	resp := c.fetch(req)
	c.equal("one batch fits", c.contents(resp), "[0:[0=xxxxxxxx] 1:[] 2:[]]")
	for turn := range int64(8) {
		got := c.contents(c.fetch(c.advance(next(req, resp.SessionID), int32(turn%3), turn/3+1)))
		c.equal("in turn", got, fmt.Sprintf("[%d:[%d=xxxxxxxx]]", (turn+1)%3, (turn+1)/3))
	}
}

func TestFetchListsATopicOnce(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 2)
	c.create("u", 1)
	req := c.fetchRequest("t", 0)
	req.Topics = append(req.Topics, c.fetchRequest("u", 0).Topics[0], c.fetchRequest("t", 0, 0).Topics[0])
	resp := c.fetch(req)
	c.equal("topics", len(resp.Topics), 2)
	c.equal("partitions", c.contents(resp), "[0:[] 1:[] 0:[]]")
}

func TestFetchFailsAtOnceOnWhatIsNotThere(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 2)
	req := c.fetchRequest("t", 1, -1)
	req.MaxWaitMillis = 60_000
	c.equal("offsets", c.contents(c.fetch(req)), "[0:OFFSET_OUT_OF_RANGE 1:OFFSET_OUT_OF_RANGE]")
	req.Topics[0].TopicID[0]++
	c.equal("another cluster's topic", c.contents(c.fetch(req)), "[0:UNKNOWN_TOPIC_ID 1:UNKNOWN_TOPIC_ID]")
	req.Topics[0].TopicID[0]--
	req.Topics[0].TopicID[15] = 3
	c.equal("a system topic that does not exist", c.contents(c.fetch(req)), "[0:UNKNOWN_TOPIC_ID 1:UNKNOWN_TOPIC_ID]")

	waiting := c.another()
	req = c.fetchRequest("t", 0)
	req.MaxWaitMillis = 60_000
	waiting.send(req)
	c.eventually("the fetch waits", func() bool { return c.metric(sessionPartitions) == 3 })
	c.delete("t")
	c.equal("a deleted topic", c.contents(receive[*kmsg.FetchResponse](waiting, req)), "[0:UNKNOWN_TOPIC_ID]")
}

func TestListOffsetsFindsEndsAndTimes(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 1)
	c.equal("a new partition", []int64{c.start("t"), c.end("t"), c.listOffset("t", 0, 0).Offset, c.listOffset("t", 0, -3).Offset}, "[0 0 -1 -1]")
	for _, first := range []int64{1000, 3000, 2000} {
		b := batch("a", "b", "c")
		b.FirstTimestamp = first
		c.produce("t", 0, b)
	}
	for timestamp, want := range map[int64]string{
		-1: "[9 -1]", -2: "[0 -1]", -3: "[5 3020]", -4: "[0 -1]", -5: "[-1 -1]",
		0: "[0 1000]", 1010: "[1 1010]", 1011: "[2 1020]", 2000: "[3 3000]", 3021: "[-1 -1]",
	} {
		got := c.listOffset("t", 0, timestamp)
		c.code("error", got.ErrorCode, nil)
		c.equal(fmt.Sprint("timestamp ", timestamp), []int64{got.Offset, got.Timestamp}, want)
	}
	c.code("no topic", c.listOffset("none", 0, -1).ErrorCode, kerr.UnknownTopicOrPartition)
}

func (c *client) epochEnd(current, epoch int32) kmsg.OffsetForLeaderEpochResponseTopicPartition {
	return call[*kmsg.OffsetForLeaderEpochResponse](c, &kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: current, LeaderEpoch: epoch}},
	}}}).Topics[0].Partitions[0]
}

func TestRestartKeepsEverythingAndBeginsAnEpoch(t *testing.T) {
	config := millrace.Config{DataDir: t.TempDir()}
	c := start(t, config)
	c.create("t", 1, "retention.ms=-1")
	id := c.producerID()
	c.produce("t", 0, sequenced(id, 0, 0, "a", "b"))
	old, ids := c.listOffset("t", 0, -1).LeaderEpoch, c.ids
	must(t, c.server.Close())

	c = dial(t, millracetest.StartWith(t, config))
	c.ids = ids
	c.eventually("the shard opens", func() bool { return c.end("t") == 2 })
	c.equal("settings", c.settings("t"), "[retention.ms=-1]")
	c.equal("a new producer id", c.producerID() > id, true)
	c.equal("a retry", c.produce("t", 0, sequenced(id, 0, 0, "a", "b")), 0)
	c.equal("the next", c.produce("t", 0, sequenced(id, 0, 2, "c")), 2)
	c.equal("records", c.contents(c.fetch(c.fetchRequest("t", 0))), "[0:[0=a 1=b 2=c]]")

	now := c.metadata(13, false, "t").Topics[0].Partitions[0].LeaderEpoch
	c.equal("the epoch rose", now > old, true)
	for epoch, want := range map[int32]any{old: []any{old, 2}, now: []any{now, 3}, now + 1: "[-1 -1]"} {
		end := c.epochEnd(now, epoch)
		c.equal(fmt.Sprint("end of epoch ", epoch), []any{end.LeaderEpoch, end.EndOffset}, want)
	}
	c.code("a client ahead", c.epochEnd(now+1, old).ErrorCode, kerr.UnknownLeaderEpoch)

	req := c.fetchRequest("t", 0)
	req.Topics[0].Partitions[0].CurrentLeaderEpoch = old
	resp := c.fetch(req)
	c.equal("a client behind", c.contents(resp), "[0:FENCED_LEADER_EPOCH]")
	leader, node := resp.Topics[0].Partitions[0].CurrentLeader, resp.Brokers[0]
	c.equal("is told the leader", []any{leader.LeaderID, leader.LeaderEpoch, fmt.Sprint(node.Host, ":", node.Port)}, []any{node.NodeID, now, c.server.KafkaAddr()})
}

func TestRetentionMovesTheStartAndKeepsTheEnd(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("time", 1, "retention.ms=1")
	c.create("size", 1, "retention.bytes=1000000")
	c.create("kept", 1) // though its records are stamped 1970
	for range 10 {
		for _, topic := range []string{"time", "size", "kept"} {
			c.produce(topic, 0, batch(strings.Repeat("x", 400_000)))
		}
	}
	c.eventually("old records go", func() bool { return c.start("time") == 10 })
	c.eventually("surplus records go", func() bool { return c.start("size") >= 5 })
	start := c.start("size")
	c.equal("what fits is kept", start <= 8, true)
	c.equal("a time lookup stops at the start", c.listOffset("size", 0, 0).Offset, start)
	c.equal("below the start", c.contents(c.fetch(c.fetchRequest("time", 9))), "[0:OFFSET_OUT_OF_RANGE]")
	c.equal("the next offset", c.produce("time", 0, batch("x")), 10)
	c.equal("the other topic", c.start("kept"), 0)
}
