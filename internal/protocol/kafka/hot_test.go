package kafka_test

import (
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/millracetest"
)

// hot repeats requests over a socket and decodes nothing, so that the time and
// the allocations are the server's.
type hot struct {
	testing.TB
	socket net.Conn
	answer []byte
	// produce has one batch for each partition, and fetch asks for the first depth of each.
	produce, fetch []byte
}

func newHot(t testing.TB, partitions, depth int32, values []string) *hot {
	h, server := &hot{TB: t}, millracetest.Start(t)
	franz, err := kgo.NewClient(kgo.SeedBrokers(server.KafkaAddr()))
	h.must(err)
	defer franz.Close()
	topic := topicRequest("t", partitions, -1, "retention.bytes=16000000")
	_, err = franz.Request(t.Context(), &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}})
	h.must(err)
	h.socket, err = net.Dial("tcp", server.KafkaAddr())
	h.must(err)
	t.Cleanup(func() { h.socket.Close() })

	var c client
	var all []int32
	for i := range partitions {
		all = append(all, i)
	}
	records := seal(batch(values...))
	fetch := c.fetchRequest("t", make([]int64, partitions)...)
	fetch.Version = 12 // the last with names
	for i := range fetch.Topics[0].Partitions {
		fetch.Topics[0].Partitions[i].PartitionMaxBytes = depth * int32(len(records))
	}
	h.produce, h.fetch = frame(c.produceRequest("t", records, all...), 0), frame(fetch, 0)
	// This waits for the shard to open, and proves that the requests do their work.
	h.must(franz.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
	for range depth {
		h.call(h.produce)
	}
	if h.call(h.fetch); len(h.answer) < int(partitions*depth-1)*len(records) {
		t.Fatalf("fetched %d bytes of %d batches", len(h.answer), partitions*depth)
	}
	return h
}

func (h *hot) must(err error) {
	if err != nil {
		h.Fatal(err)
	}
}

func (h *hot) call(request []byte) {
	_, err := h.socket.Write(request)
	h.must(err)
	h.read(4)
	h.read(int(binary.BigEndian.Uint32(h.answer)))
}

func (h *hot) read(n int) {
	h.answer = slices.Grow(h.answer[:0], n)[:n]
	_, err := io.ReadFull(h.socket, h.answer)
	h.must(err)
}

// allocations is the median over many calls, which leaves out warming up,
// growing slices and checkpoints.
func (h *hot) allocations(request []byte) uint64 {
	counts := make([]uint64, 21)
	for i := range counts {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		h.call(request)
		runtime.ReadMemStats(&after)
		counts[i] = after.Mallocs - before.Mallocs
	}
	slices.Sort(counts)
	return counts[len(counts)/2]
}

// It is not parallel, since it counts the whole process's allocations.
func TestAllocationsDoNotGrowWithBatchesOrRecords(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools drop what they are given")
	}
	const batches = 1000
	values := slices.Repeat([]string{"0123456789"}, 10)
	wide := newHot(t, batches, 1, values)
	if n := wide.allocations(wide.produce); n > batches/4 {
		t.Errorf("producing %d batches took %d allocations", batches, n)
	}
	deep := newHot(t, 20, batches/20, values)
	if n := deep.allocations(deep.fetch); n > batches/4 {
		t.Errorf("fetching %d batches took %d allocations", batches, n)
	}
}

// BenchmarkRequests times whole requests, from the socket to the sync or the tail.
func BenchmarkRequests(b *testing.B) {
	for _, shape := range []struct {
		name                string
		partitions          int32
		records, valueBytes int
	}{{"record", 1, 1, 100}, {"partition", 1, 8000, 100}, {"wide", 1000, 4, 1024}} {
		values := slices.Repeat([]string{strings.Repeat("x", shape.valueBytes)}, shape.records)
		run := func(name string, request func(*hot) []byte) {
			b.Run(name+"/"+shape.name, func(b *testing.B) {
				h := newHot(b, shape.partitions, 1, values)
				h.call(request(h))
				b.SetBytes(int64(max(len(request(h)), len(h.answer))))
				b.ReportAllocs()
				for b.Loop() {
					h.call(request(h))
				}
			})
		}
		run("produce", func(h *hot) []byte { return h.produce })
		if shape.partitions > 1 {
			run("fetch", func(h *hot) []byte { return h.fetch })
		}
	}
}
