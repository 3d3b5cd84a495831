package admin

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	mib           = 1 << 20
	maxBatchBytes = 100 * mib

	readFromMemory = `millrace_read_bytes_total{source="memory"}`
	readFromDisk   = `millrace_read_bytes_total{source="disk"}`
)

var largeSetting = fmt.Sprint("max.message.bytes=", maxBatchBytes)

func noise(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // it never fails
	return value
}

func (c cluster) connectLarge(options ...kgo.Opt) *kgo.Client {
	return c.connect(append(options, kgo.ProducerBatchMaxBytes(101*mib), kgo.BrokerMaxWriteBytes(102*mib), kgo.BrokerMaxReadBytes(128*mib))...)
}

// verify reads count records from an offset of a partition. Each must hold value.
func (c cluster) verify(topic string, partition int32, offset int64, count int, value []byte) error {
	reader := c.connectLarge(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(offset)}}))
	defer reader.Close()
	for ctx, end := c.patient(), offset+int64(count); offset < end; {
		fetches := reader.PollRecords(ctx, 1)
		if err := fetches.Err(); err != nil {
			return err
		}
		for _, r := range fetches.Records() {
			if r.Offset != offset || !bytes.Equal(r.Value, value) {
				return fmt.Errorf("%s has %d other bytes at offset %d, in place of offset %d", topic, len(r.Value), r.Offset, offset)
			}
			offset++
		}
	}
	return nil
}

func TestLargeMessageIsServedFromMemoryAndOutlivesItsLeader(t *testing.T) {
	t.Parallel()
	c := start(t, "--memory", "1GiB")
	_, err := c.admin.CreateTopic(c.patient(), 1, 3, map[string]*string{"max.message.bytes": new(fmt.Sprint(maxBatchBytes + 1))}, "larger")
	c.equal("a setting above the limit", errors.Is(err, kerr.InvalidConfig), true)

	c.create("large", 1, 3, largeSetting)
	value := noise(64 * mib)
	c.must(c.connectLarge().ProduceSync(c.patient(), &kgo.Record{Topic: "large", Value: value}).FirstErr())
	c.must(c.verify("large", 0, 0, 1, value))
	leader, others := c.leader("large")
	c.equal("read from memory, and not from disk", []any{c.metric(readFromMemory, leader) > 64*mib, c.metric(readFromDisk, leader)}, "[true 0]")

	leader.Kill()
	c.must(c.verify("large", 0, 0, 1, value))
	c.equal("read from disk", c.metric(readFromDisk, others...) > 64*mib, true)
}
