//go:build long && linux

package differential

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

const logAppendTime, transactional, control = 0x08, 0x10, 0x20

// latestRecord asks ListOffsets for the record with the largest timestamp.
const latestRecord = -3

// A batch is a record batch that can still be spoiled.
type batch struct {
	kmsg.RecordBatch
	records []kmsg.Record
}

// past returns one of a thousand times, a little before the test began.
func (s *session) past() int64 { return s.began.Add(-time.Minute).UnixMilli() + s.dice.Int64N(1000) }

func (s *session) batch(count int) *batch {
	b := &batch{RecordBatch: kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(count - 1), NumRecords: int32(count),
		FirstTimestamp: s.past(), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}}
	b.MaxTimestamp = b.FirstTimestamp
	for i := range count {
		r := kmsg.Record{OffsetDelta: int32(i), Key: fmt.Append(nil, "k", s.dice.IntN(5)), Value: fmt.Append(nil, "v", s.dice.IntN(1000))}
		if i > 0 {
			r.TimestampDelta64 = s.dice.Int64N(100) - 30
		}
		b.records, b.MaxTimestamp = append(b.records, r), max(b.MaxTimestamp, b.FirstTimestamp+r.TimestampDelta64)
	}
	return b
}

func (b *batch) from(p producer, sequence int32) *batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, sequence
	return b
}

// seal compresses the records as the attributes say.
func (b *batch) seal() []byte {
	b.Records = nil
	for _, r := range b.records {
		fields := r.AppendTo(nil)[1:] // less a length of zero
		b.Records = append(binary.AppendVarint(b.Records, int64(len(fields))), fields...)
	}
	codecs := []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	if codec := int(b.Attributes & 7); codec >= 1 && codec <= len(codecs) {
		compressor, _ := kgo.DefaultCompressor(codecs[codec-1]) // it fails only for an unknown codec
		b.Records, _ = compressor.Compress(new(bytes.Buffer), b.Records)
	}
	return checksum(b.AppendTo(nil))
}

func checksum(raw []byte) []byte {
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], castagnoli))
	return raw
}

type producer struct {
	id    int64
	epoch int16
}

func (s *session) newProducer() producer {
	resp := s.ask(&kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1}).(*kmsg.InitProducerIDResponse)
	return producer{resp.ProducerID, resp.ProducerEpoch}
}

func (s *session) produceRequest(topic string, index int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: s.id(topic), Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: index, Records: records}},
	}}}
}

// produce returns the first offset of the records, or -1.
func (s *session) produce(lowest, highest int16, req *kmsg.ProduceRequest) int64 {
	for _, t := range s.askAt(max(lowest, 3), highest, req).(*kmsg.ProduceResponse).Topics {
		if p := t.Partitions[0]; p.ErrorCode == 0 {
			return p.BaseOffset
		}
	}
	return -1
}

func (s *session) fetchRequest(topic string, index int32, offset int64) *kmsg.FetchRequest {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = index, offset, 1<<20
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.Topics = -1, []kmsg.FetchRequestTopic{{Topic: topic, TopicID: s.id(topic), Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

func listOffsetsRequest(topic string, index int32, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: index, CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}
}

func epochRequest(topic string, index, current, epoch int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: index, CurrentLeaderEpoch: current, LeaderEpoch: epoch}},
	}}}
}

func trimRequest(topic string, index int32, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: index, Offset: offset}},
	}}}
}

func producersRequest(topic string, index int32) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: []int32{index}}}}
}

// logSequence writes, reads, searches and trims one partition.
func logSequence(s *session) {
	clock := pick(s, "CreateTime", "CreateTime", "LogAppendTime")
	topic := s.topic("t", 1, "message.timestamp.type="+clock)
	epoch := s.leader(topic, 0).LeaderEpoch
	type writer struct {
		producer
		next int32
		sent [][]byte
	}
	writers := []*writer{{producer: s.newProducer()}, {producer: s.newProducer()}}
	var start, end int64
	write := func(records []byte, count int) bool {
		req := s.produceRequest(topic, 0, records)
		req.Acks = pick[int16](s, -1, 1)
		stored := s.produce(7, newest, req) == end
		if stored {
			end += int64(count)
		}
		return stored
	}
	write(s.batch(1).seal(), 1)
	for range 80 {
		count, w := 1+s.dice.IntN(4), pick(s, writers...)
		b := s.batch(count)
		b.Attributes = pick[int16](s, 0, 0, 0, 1, 2, 3, 4)
		offset, current := s.dice.Int64N(end+3)-1, pick(s, -1, epoch, epoch, epoch+1)
		switch s.dice.IntN(14) {
		case 0, 1:
			write(b.seal(), count)
		case 2, 3, 4:
			if records := b.from(w.producer, w.next).seal(); write(records, count) {
				w.next, w.sent = w.next+int32(count), append(w.sent, records)
			}
		case 5:
			if len(w.sent) > 0 {
				s.as("again").produce(7, newest, s.produceRequest(topic, 0, pick(s, w.sent...)))
			}
		case 6:
			// A wrong sequence, a new epoch or an old one.
			p, sequence := producer{w.id, max(0, w.epoch+pick[int16](s, -1, 0, 1))}, pick(s, 0, w.next+1)
			if records := b.from(p, sequence).seal(); len(w.sent) > 0 && write(records, count) {
				w.producer, w.next, w.sent = p, sequence+int32(count), append(w.sent, records)
			}
		case 7, 8, 9:
			req := s.fetchRequest(topic, 0, offset)
			p := &req.Topics[0].Partitions[0]
			req.IsolationLevel, req.MaxBytes = pick[int8](s, 0, 1), pick[int32](s, 1, 300, 1<<20, 1<<20)
			p.CurrentLeaderEpoch, p.PartitionMaxBytes = current, pick[int32](s, 1, 200, 1<<20, 1<<20)
			s.askAt(10, newest, req)
		case 10, 11:
			req := listOffsetsRequest(topic, 0, pick(s, -1, -2, -3, -4, -5, 0, s.past(), s.past(), s.past(), math.MaxInt64))
			req.IsolationLevel, req.Topics[0].Partitions[0].CurrentLeaderEpoch = pick[int8](s, 0, 1), current
			if req.Topics[0].Partitions[0].Timestamp == latestRecord {
				if clock != "CreateTime" {
					continue // which record that is depends on the server's clock
				}
				if start > 0 {
					s.as("after a trim")
				}
			}
			s.ask(req)
		case 12:
			s.ask(epochRequest(topic, 0, current, pick(s, -1, epoch, epoch+1)))
			s.ask(producersRequest(topic, 0))
		case 13:
			trimmed := s.ask(trimRequest(topic, 0, pick(s, offset/2, offset/2, offset, -2))).(*kmsg.DeleteRecordsResponse)
			start = max(start, trimmed.Topics[0].Partitions[0].LowWatermark)
		}
	}
}

func recordCases(s *session) {
	topic, missing := s.topic("t", 1, "max.message.bytes=1000"), s.name("missing")
	// Whatever only one of the two stores goes here, and is not read back.
	sink := s.topic("sink", 1, "max.message.bytes=1000", "message.timestamp.before.max.ms=86400000", "message.timestamp.after.max.ms=60000")
	send := func(label string, records []byte) {
		s.as(label)
		req := s.produceRequest(sink, 0, records)
		req.Version = 12
		resp, err := s.deliver(req)
		if err == nil && resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset > 0 {
			resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset = 0
		}
		s.note(req, resp, err)
	}
	for _, c := range []struct {
		label string
		spoil func(*batch)
	}{
		{"too large", func(b *batch) { b.records[0].Value = make([]byte, 1000) }},
		{"too few records", func(b *batch) { b.records = b.records[:1] }},
		{"too many records", func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }},
		{"no records", func(b *batch) { b.NumRecords, b.LastOffsetDelta, b.records = 0, -1, nil }},
		{"wrong last offset", func(b *batch) { b.LastOffsetDelta = 5 }},
		{"offsets out of order", func(b *batch) { b.records[1].OffsetDelta = 0 }},
		{"first offset not 0", func(b *batch) { b.FirstOffset = 7 }},
		{"control", func(b *batch) { b.Attributes = control }},
		{"unknown codec", func(b *batch) { b.Attributes = 6 }},
		{"claims the server's time", func(b *batch) { b.Attributes = logAppendTime }},
		{"transactional with no id", func(b *batch) { b.Attributes = transactional; b.from(producer{5, 0}, 0) }},
		{"no sequence", func(b *batch) { b.from(producer{5, 0}, -1) }},
		{"no epoch", func(b *batch) { b.from(producer{6, -1}, 0) }},
		{"stranger in mid-sequence", func(b *batch) { b.from(producer{7, 0}, 9) }},
		{"too late", func(b *batch) { b.FirstTimestamp += 2 * time.Hour.Milliseconds() }},
		{"too early", func(b *batch) { b.FirstTimestamp = 1000 }},
		{"no timestamp", func(b *batch) { b.FirstTimestamp, b.MaxTimestamp, b.records[1].TimestampDelta64 = -1, -1, 0 }},
		{"format 1", func(b *batch) { b.Magic = 1 }},
		{"format 3", func(b *batch) { b.Magic = 3 }},
	} {
		b := s.batch(2)
		c.spoil(b)
		send(c.label, b.seal())
	}
	good := s.batch(2).seal()
	flipped, notGzip := slices.Clone(good), slices.Clone(good)
	flipped[len(good)-1]++
	notGzip[22] = 1
	send("wrong CRC", flipped)
	send("not gzip", checksum(notGzip))
	send("cut short", good[:len(good)-3])
	send("no batch", []byte{})
	send("two batches", slices.Concat(good, good))
	old := s.batch(1)
	old.Attributes = 4
	s.as("zstd too soon").produce(3, 6, s.produceRequest(sink, 0, old.seal()))
	acks := s.produceRequest(topic, 0, good)
	acks.Acks = 2
	s.as("acks=2").produce(3, newest, acks)

	misstated := s.batch(3)
	misstated.MaxTimestamp = 5
	s.as("wrong largest timestamp").produce(3, newest, s.produceRequest(topic, 0, misstated.seal()))
	for _, c := range s.nodes {
		c.close() // one on which a batch has failed is held to a stricter rule
	}
	wraps := s.newProducer()
	for _, sequence := range []int32{math.MaxInt32 - 1, 1, 0} {
		s.as("wrap").produce(3, newest, s.produceRequest(topic, 0, s.batch(3).from(wraps, sequence).seal()))
	}
	for version := int16(4); version <= s.versions[kmsg.Fetch.Int16()][1]; version++ {
		s.askAt(version, version, s.fetchRequest(topic, 0, 1))
	}
	for _, place := range []struct {
		topic string
		index int32
	}{{topic, 1}, {topic, -1}, {missing, 0}, {"a b", 0}} {
		for _, version := range []int16{12, newest} {
			s.as("nowhere").produce(version, version, s.produceRequest(place.topic, place.index, good))
			s.as("nowhere").askAt(version, version, s.fetchRequest(place.topic, place.index, 0))
		}
		s.as("nowhere").ask(listOffsetsRequest(place.topic, place.index, -1))
		s.as("nowhere").ask(epochRequest(place.topic, place.index, -1, 0))
		s.as("nowhere").ask(trimRequest(place.topic, place.index, 0))
		s.as("nowhere").ask(producersRequest(place.topic, place.index))
	}
	for _, timestamp := range []int64{-3, -4, -5, -6, -7} {
		s.as(fmt.Sprint("time ", timestamp)).askAt(newest, newest, listOffsetsRequest(topic, 0, timestamp))
		s.as(fmt.Sprint("time ", timestamp, " too soon")).askAt(6, 6, listOffsetsRequest(topic, 0, timestamp))
	}
	twice := listOffsetsRequest(topic, 0, -1)
	twice.Topics[0].Partitions = slices.Repeat(twice.Topics[0].Partitions, 2)
	s.as("twice").ask(twice)
	fetchSessionCases(s, topic)
	s.ask(trimRequest(topic, 0, -1))
	s.as("after a trim").askAt(7, newest, listOffsetsRequest(topic, 0, latestRecord))

	compacted := s.topic("compacted", 1, "cleanup.policy=compact")
	keyless := s.batch(2)
	keyless.records[1].Key = nil
	s.as("no key").produce(8, newest, s.produceRequest(compacted, 0, keyless.seal()))
	s.as("compacted").ask(trimRequest(compacted, 0, 0))
	s.as("empty").ask(listOffsetsRequest(compacted, 0, -2))
	s.as("empty").askAt(7, newest, listOffsetsRequest(compacted, 0, -3))
	s.as("empty").ask(epochRequest(compacted, 0, -1, s.leader(compacted, 0).LeaderEpoch))
	future := s.batch(1)
	future.FirstTimestamp += 2 * time.Hour.Milliseconds()
	s.as("too late by default").produce(3, newest, s.produceRequest(compacted, 0, future.seal()))
	s.as("zstd too soon").askAt(4, 9, s.fetchRequest(s.topic("zstd", 1, "compression.type=zstd"), 0, 0))
	gzipped := s.topic("gzipped", 1, "compression.type=gzip")
	once := s.batch(1).from(wraps, 0).seal()
	for range 2 {
		s.produce(3, newest, s.produceRequest(gzipped, 0, once))
	}
	s.as("compression.type").ask(s.fetchRequest(gzipped, 0, 0))
}

func fetchSessionCases(s *session, topic string) {
	fetch := func(label string, id, epoch int32, offset int64) int32 {
		req := s.fetchRequest(topic, 0, offset)
		req.SessionID, req.SessionEpoch = id, epoch
		return s.as(label).askAt(newest, newest, req).(*kmsg.FetchResponse).SessionID
	}
	id := fetch("open a session", 0, 0, 0)
	fetch("nothing new", id, 1, 9)
	fetch("go back", id, 2, 3)
	fetch("wrong session epoch", id, 7, 0)
	fetch("unknown session", id^1, 1, 0)
	fetch("close the session", id, -1, 0)
}
