package kafka_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace"
)

func TestFranzGoReadsBackWhatItWroteWithEveryCodecAndAcks(t *testing.T) {
	c := start(t, millrace.Config{DefaultPartitions: 3})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for topic, options := range map[string][]kgo.Opt{
		"none":   {kgo.ProducerBatchCompression(kgo.NoCompression())},
		"gzip":   {kgo.ProducerBatchCompression(kgo.GzipCompression())},
		"snappy": {kgo.ProducerBatchCompression(kgo.SnappyCompression())},
		"lz4":    {kgo.ProducerBatchCompression(kgo.Lz4Compression())},
		"zstd":   {kgo.ProducerBatchCompression(kgo.ZstdCompression())},
		"acks-1": {kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()},
		"acks-0": {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
	} {
		c.create(topic, -1)
		franz := c.franz(append(options, kgo.ConsumeTopics(topic), kgo.ProducerBatchMaxBytes(16<<10), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
		var records []*kgo.Record
		for i := range int32(3000) {
			records = append(records, &kgo.Record{
				Topic: topic, Partition: i % 3, Key: fmt.Append(nil, i), Value: fmt.Appendf(nil, "%0100d", i),
				Headers: []kgo.RecordHeader{{Key: "ünï", Value: fmt.Append(nil, i)}}[:i%2],
			})
		}
		must(t, franz.ProduceSync(ctx, records...).FirstErr())
		var next [3]int64
		for n := 0; n < len(records); {
			fetches := franz.PollFetches(ctx)
			must(t, fetches.Err())
			for got := range fetches.RecordsAll() {
				want := records[3*next[got.Partition]+int64(got.Partition)]
				c.equal(topic, []any{got.Offset, got.Key, got.Value, got.Headers, got.Timestamp.UnixMilli()},
					[]any{next[got.Partition], want.Key, want.Value, want.Headers, want.Timestamp.UnixMilli()})
				next[got.Partition]++
				n++
			}
		}
	}
	c.equal("published", c.metric("millrace_published_messages_total"), 21000)
}

func TestEveryVersionOfProduceAndFetchWorks(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 1)
	var want []string
	for version := range int16(14) {
		req := c.produceRequest("t", seal(batch(fmt.Sprint("v", version))), 0, 5)
		req.Version = version
		results := call[*kmsg.ProduceResponse](c, req).Topics[0].Partitions
		c.equal("offsets", []int64{results[0].BaseOffset, results[1].BaseOffset}, []int16{version, -1})
		c.code("missing partition", results[1].ErrorCode, kerr.UnknownTopicOrPartition)
		want = append(want, fmt.Sprintf("%d=v%[1]d", version))
	}
	for version := int16(4); version <= 18; version++ {
		req := c.fetchRequest("t", 0, 0)
		req.Version, req.IsolationLevel = version, int8(version%2)
		resp := c.fetch(req)
		c.equal("records", c.contents(resp), fmt.Sprintf("[0:%v 1:UNKNOWN_TOPIC_OR_PARTITION]", want))
		p := resp.Topics[0].Partitions[0]
		c.equal("ends", []int64{p.HighWatermark, p.LastStableOffset}, "[14 14]")
		c.equal("has a list of aborted transactions", p.AbortedTransactions != nil, req.IsolationLevel == 1)
	}
}

func TestPipelinedRequestsTakeEffectAndAreAnsweredInOrder(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 1)
	req := c.produceRequest("t", seal(batch("x")), 0)
	for range 200 {
		c.send(req)
	}
	fetch := c.fetchRequest("t", 199)
	c.send(fetch)
	for i := range 200 {
		c.equal("offset", receive[*kmsg.ProduceResponse](c, req).Topics[0].Partitions[0].BaseOffset, i)
	}
	c.equal("the fetch behind them", c.contents(receive[*kmsg.FetchResponse](c, fetch)), "[0:[199=x]]")
}

func TestAcksZeroGetsNoAnswerAndAFailureClosesTheConnection(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 1)
	req := c.produceRequest("t", seal(batch("x")), 0)
	req.Acks = 0
	c.write(frame(req, 999))
	c.equal("end", c.end("t"), 1)

	req.Topics[0].Topic = "missing"
	c.write(frame(req, 999))
	c.equal("bytes answered", c.awaitClose("after a failure"), 0)
}

func (c *client) producerID() int64 {
	resp := call[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{Version: 5, ProducerID: -1, ProducerEpoch: -1})
	c.code("producer id", resp.ErrorCode, nil)
	return resp.ProducerID
}

func TestIdempotentProducerIsStoredOnceAndInOrder(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 2)
	wrapping := c.producerID()
	c.equal("an unknown producer starts anywhere", c.produce("t", 1, sequenced(wrapping, 0, math.MaxInt32, "a", "b")), 0)
	c.equal("sequences wrap", c.produce("t", 1, sequenced(wrapping, 0, 1, "c")), 2)

	id := c.producerID()
	c.equal("ids differ", id != wrapping, true)
	c.equal("first", c.produce("t", 0, sequenced(id, 0, 0, "a", "b")), 0)
	c.equal("second", c.produce("t", 0, sequenced(id, 0, 2, "c")), 2)
	c.equal("first again", c.produce("t", 0, sequenced(id, 0, 0, "a", "b")), 0)
	c.code("a gap", c.tryProduce("t", 0, seal(sequenced(id, 0, 9, "z"))).ErrorCode, kerr.OutOfOrderSequenceNumber)
	c.equal("a new epoch", c.produce("t", 0, sequenced(id, 1, 0, "d")), 3)
	c.code("the old epoch", c.tryProduce("t", 0, seal(sequenced(id, 0, 3, "z"))).ErrorCode, kerr.InvalidProducerEpoch)
	c.equal("stored", c.contents(c.fetch(c.fetchRequest("t", 0))), "[0:[0=a 1=b 2=c 3=d]]")
}

func TestABatchCannotOvertakeTheRetryOfAFailedFirstOne(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 1)
	id := c.producerID()
	damaged := seal(sequenced(id, 0, 0, "a"))
	damaged[len(damaged)-2]++
	c.code("first", c.tryProduce("t", 0, damaged).ErrorCode, kerr.CorruptMessage)
	c.code("second", c.tryProduce("t", 0, seal(sequenced(id, 0, 1, "b"))).ErrorCode, kerr.OutOfOrderSequenceNumber)
	c.equal("first again", c.produce("t", 0, sequenced(id, 0, 0, "a")), 0)
	c.equal("second again", c.produce("t", 0, sequenced(id, 0, 1, "b")), 1)
}

func TestBadBatchIsExplainedAndNothingOfItIsStored(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 2, "max.message.bytes=20000")
	with := func(change func(*kmsg.RecordBatch)) []byte {
		b := batch("a", "b")
		change(b)
		return seal(b)
	}
	flipped := seal(batch("a"))
	flipped[len(flipped)-2]++
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	must(t, err)
	bomb := bytes.Repeat(encoder.EncodeAll(make([]byte, 1<<20), nil), 129)

	for i, bad := range []struct {
		records []byte
		code    error
		cause   string
	}{
		{nil, kerr.InvalidRecord, "too few"},
		{flipped, kerr.CorruptMessage, "CRC"},
		{with(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }), kerr.InvalidRecord, "3 records and has 2"},
		{with(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 1000 }), kerr.InvalidRecord, "1001 offsets"},
		{with(func(b *kmsg.RecordBatch) { b.Attributes = 1 }), kerr.InvalidRecord, "gzip"},
		{with(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }), kerr.InvalidRecord, "control"},
		{with(func(b *kmsg.RecordBatch) { b.Attributes = 0x10 }), kerr.InvalidRecord, "transaction"},
		{with(func(b *kmsg.RecordBatch) { b.Magic = 1 }), kerr.UnsupportedForMessageFormat, "format 1"},
		{with(func(b *kmsg.RecordBatch) { b.Attributes, b.Records = 4, bomb }), kerr.MessageTooLarge, "expands"},
		{seal(batch(strings.Repeat("x", 20000))), kerr.MessageTooLarge, "max.message.bytes"},
	} {
		req := c.produceRequest("t", seal(batch("good")), 0, 1)
		req.Topics[0].Partitions[0].Records = bad.records
		results := call[*kmsg.ProduceResponse](c, req).Topics[0].Partitions
		c.code(bad.cause, results[0].ErrorCode, bad.code)
		if results[0].BaseOffset != -1 || !strings.Contains(*results[0].ErrorMessage, bad.cause) {
			t.Errorf("%s: offset %d, message %q", bad.cause, results[0].BaseOffset, *results[0].ErrorMessage)
		}
		c.equal("the good batch beside it", results[1].BaseOffset, i)
	}
	req := c.produceRequest("t", seal(batch("a")), 0)
	req.Acks = 2
	c.code("acks=2", call[*kmsg.ProduceResponse](c, req).Topics[0].Partitions[0].ErrorCode, kerr.InvalidRequiredAcks)
	c.equal("end", c.end("t"), 0)
}
