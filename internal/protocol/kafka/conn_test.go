package kafka_test

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/millracetest"
)

const (
	smallBudget = 32 << 20
	stalled     = `millrace_kafka_dropped_connections_total{reason="stalled"}`
)

func resize(frame []byte, size int) []byte {
	frame = slices.Clone(frame)
	binary.BigEndian.PutUint32(frame, uint32(size))
	return frame
}

func TestBadFrameClosesOnlyItsOwnConnection(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 2)
	good := frame(c.produceRequest("t", seal(batch("x")), 0, 1), 1)
	cut := good[:len(good)-10] // its first batch is whole
	for name, bad := range map[string][]byte{
		"HTTP":                []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		"negative size":       resize(good, -1),
		"no header":           resize(good, 0),
		"oversized Produce":   resize(good, 101<<20+1),
		"oversized Metadata":  resize(frame(&kmsg.MetadataRequest{}, 1), 8<<20+1),
		"unknown request":     frame(&kmsg.LeaderAndISRRequest{}, 1),
		"unknown version":     frame(&kmsg.MetadataRequest{Version: 99}, 1),
		"cut short":           resize(cut, len(cut)-4),
		"long client id":      {0, 0, 0, 10, 0, 3, 0, 0, 0, 0, 0, 1, 0x7f, 0},
		"lying array":         {0, 0, 0, 14, 0, 3, 0, 0, 0, 0, 0, 1, 0, 0, 0x7f, 0xff, 0xff, 0xff},
		"too many partitions": frame(c.produceRequest("t", nil, make([]int32, 100_001)...), 1),
	} {
		other := c.another()
		other.write(bad)
		c.equal(name+": bytes answered", other.awaitClose(name), 0)
	}
	c.equal("the first record stored", c.produce("t", 0, batch("x")), 0)
}

func TestProducersAreHeldBackNotRefusedUnderASmallBudget(t *testing.T) {
	c := start(t, millrace.Config{MemoryBytes: smallBudget})
	const producers, each = 8, 12
	c.create("t", 1, "max.message.bytes=30000000")
	value := make([]byte, 900_000)
	var running sync.WaitGroup
	for range producers {
		franz := c.franz(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.DefaultProduceTopic("t"))
		running.Go(func() {
			var records []*kgo.Record
			for range each {
				records = append(records, &kgo.Record{Value: value})
			}
			if err := franz.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	c.equal("a batch larger than the budget for requests", c.produce("t", 0, batch(strings.Repeat("x", 20<<20))), producers*each)
	c.equal("is read back", c.contents(c.fetch(c.fetchRequest("t", producers*each))), "[0:[96=xxxxxxxx]]")
}

func TestClientsThatStallInAFrameStarveNobody(t *testing.T) {
	c := start(t, millrace.Config{MemoryBytes: smallBudget})
	c.create("t", 1)
	beginning := frame(c.produceRequest("t", make([]byte, 10_000), 0), 1)
	// Each kind alone would take the whole budget many times over.
	for range 3 {
		c.another().write(resize(beginning, 100<<20))
	}
	for range 20 {
		c.another().write(resize(beginning, 1<<20))
	}
	c.eventually("stalled clients are dropped", func() bool {
		c.produce("t", 0, batch(strings.Repeat("x", 900_000)))
		return c.metric(stalled) > 0
	})
	c.produce("t", 0, batch("x"))
}

func TestClientsThatNeverReadStarveNobody(t *testing.T) {
	c := start(t, millrace.Config{MemoryBytes: smallBudget})
	c.create("t", 1)
	const batches = 40
	for range batches {
		c.produce("t", 0, batch(strings.Repeat("x", 900_000)))
	}
	for range 8 {
		deaf := c.another()
		must(t, deaf.socket.(*net.TCPConn).SetReadBuffer(4096))
		for offset := range int64(10) {
			deaf.send(c.fetchRequest("t", offset))
		}
	}
	for offset := range int64(batches) {
		req := c.fetchRequest("t", offset)
		req.MaxBytes = 1
		c.eventually("a consumer is served", func() bool { return len(c.fetch(req).Topics[0].Partitions[0].RecordBatches) > 0 })
		c.produce("t", 0, batch("x"))
	}
}

func TestCloseDoesNotWaitForClients(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 1)
	req := c.fetchRequest("t", 0)
	req.MaxWaitMillis = 60_000
	c.send(req)
	c.another().write([]byte{0, 0})
	c.eventually("the fetch waits", func() bool { return c.metric(sessionPartitions) == 1 })
	must(t, c.server.Close())
	c.awaitClose("after Close")
}

// FuzzConnection sends any bytes to a server, which must go on serving.
func FuzzConnection(f *testing.F) {
	server := millracetest.StartWith(f, millrace.Config{NoAutoCreateTopics: true})
	var seeds client
	fetch := seeds.fetchRequest("t", 0, 0)
	fetch.Version, fetch.SessionEpoch = 12, 0
	create := &kmsg.CreateTopicsRequest{Version: 5, Topics: []kmsg.CreateTopicsRequestTopic{topicRequest("t", 2, 1, "retention.ms=5")}}
	f.Add(slices.Concat(frame(create, 1), frame(seeds.produceRequest("t", seal(batch("x")), 0, 1), 2), frame(fetch, 3)))
	for _, key := range []kmsg.Key{kmsg.Metadata, kmsg.ListOffsets, kmsg.ApiVersions, kmsg.DescribeConfigs, kmsg.InitProducerID} {
		req := key.Request()
		req.SetVersion(3)
		f.Add(frame(req, 1))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c := dial(t, server)
		c.write(data[:min(len(data), 16<<10)])
		_ = c.socket.(*net.TCPConn).CloseWrite() // the server may have closed already
		must(t, c.socket.SetReadDeadline(time.Now().Add(time.Second)))
		_, _ = io.Copy(io.Discard, c.socket)
		c.code("afterwards", call[*kmsg.ApiVersionsResponse](c.another(), &kmsg.ApiVersionsRequest{}).ErrorCode, nil)
	})
}
