// Package admin tests Kafka's administrative requests, and large messages, on
// three real nodes. The slow half of the latter is behind a tag:
//
//	go test -tags long ./test/admin
package admin

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

// A cluster is three nodes and a client of them.
type cluster struct {
	*testing.T
	nodes []*proc.Node
	franz *kgo.Client
	admin *kadm.Client
}

func start(t *testing.T, args ...string) cluster {
	c := cluster{T: t, nodes: proc.Start(proc.NewCluster(t, 3, args...)...)}
	c.franz = c.connect()
	c.admin = kadm.NewClient(c.franz)
	return c
}

// run is t.Run, on the same cluster.
func (c cluster) run(name string, test func(cluster)) {
	c.Run(name, func(t *testing.T) {
		c.T = t
		test(c)
	})
}

func (c cluster) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(proc.Seeds(c.nodes...)...), kgo.MetadataMinAge(10 * time.Millisecond), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.UnknownTopicRetries(-1),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0),
	}, options...)...)
	c.must(err)
	c.Cleanup(client.Close)
	return client
}

func (c cluster) patient() context.Context {
	ctx, cancel := context.WithTimeout(c.Context(), proc.Patience)
	c.Cleanup(cancel)
	return ctx
}

func (c cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func differs(what string, got, want any) error {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func (c cluster) equal(what string, got, want any) {
	c.Helper()
	c.must(differs(what, got, want))
}

func (c cluster) create(topic string, partitions int32, replicas int16, settings ...string) {
	c.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := c.admin.CreateTopic(c.patient(), partitions, replicas, configs, topic)
	c.must(err)
}

func (c cluster) produce(topic string, partition int32, value string) {
	c.Helper()
	c.must(c.franz.ProduceSync(c.patient(), &kgo.Record{Topic: topic, Partition: partition, Key: []byte("k"), Value: []byte(value)}).FirstErr())
}

func ask[Resp kmsg.Response](c cluster, req kmsg.Request) Resp {
	c.Helper()
	resp, err := c.franz.Request(c.patient(), req)
	c.must(err)
	return resp.(Resp)
}

func (c cluster) metadata(topic string) (*kmsg.MetadataResponse, []kmsg.MetadataResponseTopicPartition) {
	c.Helper()
	resp := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	return resp, resp.Topics[0].Partitions
}

// leader returns the node that leads a topic's first partition, and the others.
func (c cluster) leader(topic string) (leader *proc.Node, others []*proc.Node) {
	proc.Eventually(c, func() error {
		resp, partitions := c.metadata(topic)
		for _, b := range resp.Brokers {
			for i, n := range c.nodes {
				if len(partitions) > 0 && b.NodeID == partitions[0].Leader && n.Kafka == fmt.Sprint(b.Host, ":", b.Port) {
					leader, others = n, []*proc.Node{c.nodes[(i+1)%3], c.nodes[(i+2)%3]}
					return nil
				}
			}
		}
		return fmt.Errorf("%s has no leader", topic)
	})
	return leader, others
}

// metric adds up, over nodes, the series that start with name. There must be one.
func (c cluster) metric(name string, nodes ...*proc.Node) (sum int64) {
	c.Helper()
	found := false
	for _, n := range nodes {
		_, text, err := n.Get("/metrics")
		c.must(err)
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, name) {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
				c.must(err)
				sum, found = sum+int64(value), true
			}
		}
	}
	if !found {
		c.Fatalf("there is no metric %s", name)
	}
	return sum
}
