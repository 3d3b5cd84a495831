package kafka_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/millracetest"
)

// patience is how long a test waits for what should happen.
const patience = 30 * time.Second

// A client speaks the protocol one frame at a time.
type client struct {
	*testing.T
	server         *millrace.Server
	socket         net.Conn
	sent, received int32
	ids            map[string][16]byte
}

func start(t *testing.T, config millrace.Config) *client {
	t.Parallel()
	return dial(t, millracetest.StartWith(t, config))
}

func dial(t *testing.T, server *millrace.Server) *client {
	socket, err := net.Dial("tcp", server.KafkaAddr())
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	return &client{T: t, server: server, socket: socket, ids: map[string][16]byte{}}
}

// another opens a second connection.
func (c *client) another() *client {
	other := dial(c.T, c.server)
	other.ids = c.ids
	return other
}

func (c *client) franz(options ...kgo.Opt) *kgo.Client {
	franz, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.server.KafkaAddr()))...)
	must(c.T, err)
	c.Cleanup(franz.Close)
	return franz
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *client) equal(what string, got, want any) {
	c.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		c.Fatalf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (c *client) code(what string, got int16, want error) {
	c.Helper()
	c.equal(what, kerr.ErrorForCode(got), want)
}

func (c *client) eventually(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("never happened: %s", what)
		}
	}
}

func frame(req kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, correlationID)
}

func (c *client) write(b []byte) {
	c.Helper()
	must(c.T, c.socket.SetWriteDeadline(time.Now().Add(patience)))
	_, err := c.socket.Write(b)
	must(c.T, err)
}

func (c *client) send(req kmsg.Request) {
	c.Helper()
	c.sent++
	c.write(frame(req, c.sent))
}

// receive reads the next response, which must be the one to req, in exactly the
// bytes that kmsg would write.
func receive[Resp kmsg.Response](c *client, req kmsg.Request) Resp {
	c.Helper()
	must(c.T, c.socket.SetReadDeadline(time.Now().Add(patience)))
	var head [8]byte
	_, err := io.ReadFull(c.socket, head[:])
	must(c.T, err)
	c.received++
	c.equal("correlation id", binary.BigEndian.Uint32(head[4:]), c.received)
	body := make([]byte, binary.BigEndian.Uint32(head[:])-4)
	_, err = io.ReadFull(c.socket, body)
	must(c.T, err)
	resp := req.ResponseKind()
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	must(c.T, resp.ReadFrom(body))
	if resp.Key() <= kmsg.Fetch.Int16() && !reflect.DeepEqual(resp.AppendTo(nil), body) {
		c.Fatalf("%T v%d is encoded differently from kmsg's", resp, resp.GetVersion())
	}
	return resp.(Resp)
}

func call[Resp kmsg.Response](c *client, req kmsg.Request) Resp {
	c.Helper()
	c.send(req)
	return receive[Resp](c, req)
}

// awaitClose discards what the server sends until it closes the connection.
func (c *client) awaitClose(what string) (discarded int64) {
	c.Helper()
	must(c.T, c.socket.SetReadDeadline(time.Now().Add(patience)))
	n, err := io.Copy(io.Discard, c.socket)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.Fatalf("%s: the connection stayed open", what)
	}
	return n
}

// metric returns the value of the series that is written as name, or 0.
func (c *client) metric(name string) float64 {
	resp, err := http.Get(c.server.HTTPURL() + "/metrics")
	must(c.T, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(c.T, err)
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			n, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
			must(c.T, err)
			return n
		}
	}
	return 0
}

func topicRequest(name string, partitions int32, replicas int16, settings ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return topic
}

func (c *client) tryCreate(topics ...kmsg.CreateTopicsRequestTopic) kmsg.CreateTopicsResponseTopic {
	c.Helper()
	return call[*kmsg.CreateTopicsResponse](c, &kmsg.CreateTopicsRequest{Version: 7, Topics: topics}).Topics[0]
}

// create makes a topic, and waits until its shard is open.
func (c *client) create(name string, partitions int32, settings ...string) {
	c.Helper()
	topic := c.tryCreate(topicRequest(name, partitions, -1, settings...))
	c.code("create "+name, topic.ErrorCode, nil)
	c.ids[name] = topic.TopicID
	c.eventually("the shard opens", func() bool { return c.listOffset(name, 0, -1).ErrorCode == 0 })
}

func (c *client) delete(name string) {
	c.Helper()
	c.code("delete "+name, call[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{TopicNames: []string{name}}).Topics[0].ErrorCode, nil)
}

func (c *client) listOffset(topic string, partition int32, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	c.Helper()
	return call[*kmsg.ListOffsetsResponse](c, &kmsg.ListOffsetsRequest{Version: 10, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}).Topics[0].Partitions[0]
}

func (c *client) start(topic string) int64 { return c.listOffset(topic, 0, -2).Offset }
func (c *client) end(topic string) int64   { return c.listOffset(topic, 0, -1).Offset }

// batch holds values with timestamps 1000, 1010 and so on.
func batch(values ...string) *kmsg.RecordBatch {
	b := &kmsg.RecordBatch{
		Magic: 2, LastOffsetDelta: int32(len(values) - 1), NumRecords: int32(len(values)),
		FirstTimestamp: 1000, MaxTimestamp: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: 10 * int64(i), Value: []byte(value)}
		fields := record.AppendTo(nil)[1:] // less a length of zero
		b.Records = append(binary.AppendVarint(b.Records, int64(len(fields))), fields...)
	}
	return b
}

func sequenced(id int64, epoch int16, sequence int32, values ...string) *kmsg.RecordBatch {
	b := batch(values...)
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, epoch, sequence
	return b
}

func seal(b *kmsg.RecordBatch) []byte {
	out := b.AppendTo(nil)
	binary.BigEndian.PutUint32(out[8:], uint32(len(out)-12))
	binary.BigEndian.PutUint32(out[17:], crc32.Checksum(out[21:], crc32.MakeTable(crc32.Castagnoli)))
	return out
}

func (c *client) produceRequest(topic string, records []byte, partitions ...int32) *kmsg.ProduceRequest {
	t := kmsg.ProduceRequestTopic{Topic: topic, TopicID: c.ids[topic]}
	for _, p := range partitions {
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p, Records: records})
	}
	return &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{t}}
}

func (c *client) tryProduce(topic string, partition int32, records []byte) kmsg.ProduceResponseTopicPartition {
	c.Helper()
	return call[*kmsg.ProduceResponse](c, c.produceRequest(topic, records, partition)).Topics[0].Partitions[0]
}

func (c *client) produce(topic string, partition int32, b *kmsg.RecordBatch) int64 {
	c.Helper()
	result := c.tryProduce(topic, partition, seal(b))
	c.code("produce", result.ErrorCode, nil)
	return result.BaseOffset
}

// fetchRequest asks for partitions 0, 1 and so on from offsets, without waiting.
func (c *client) fetchRequest(topic string, offsets ...int64) *kmsg.FetchRequest {
	t := kmsg.FetchRequestTopic{Topic: topic, TopicID: c.ids[topic]}
	for i, offset := range offsets {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = int32(i), offset, 16<<20
		t.Partitions = append(t.Partitions, p)
	}
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MinBytes, req.Topics = 18, 1, []kmsg.FetchRequestTopic{t}
	return req
}

func (c *client) fetch(req *kmsg.FetchRequest) *kmsg.FetchResponse {
	c.Helper()
	return call[*kmsg.FetchResponse](c, req)
}

// contents shows each partition of a response as "index:[offset=value ...]", or
// with its error's name.
func (c *client) contents(resp *kmsg.FetchResponse) (all []string) {
	c.Helper()
	c.code("fetch", resp.ErrorCode, nil)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				all = append(all, fmt.Sprintf("%d:%s", p.Partition, kerr.TypedErrorForCode(p.ErrorCode).Message))
				continue
			}
			fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &p, kgo.DefaultDecompressor(), nil)
			must(c.T, fetched.Err)
			var records []string
			for _, r := range fetched.Records {
				records = append(records, fmt.Sprintf("%d=%.8s", r.Offset, r.Value))
			}
			all = append(all, fmt.Sprintf("%d:%v", p.Partition, records))
		}
	}
	return all
}
