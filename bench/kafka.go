//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/bench/kafka"
)

// realKafka runs in KRaft mode. Each founder is a broker and a controller.
type realKafka struct {
	jars string
	heap string
}

func (realKafka) name() string { return "kafka" }

func (k realKafka) prepare(ctx context.Context, c *cluster, n *node) ([]string, error) {
	var controllers []string
	for _, founder := range c.nodes[:c.founders] {
		controllers = append(controllers, founder.ip+":9093")
	}
	return kafka.Node{
		Jars: k.jars, Dir: n.dir, ID: n.id, Address: n.address(), Controllers: controllers, Heap: k.heap,
		Settings: []string{
			"auto.create.topics.enable=false",
			// The kernel sizes socket buffers, as it does for the other servers.
			"socket.send.buffer.bytes=-1",
			"socket.receive.buffer.bytes=-1",
			"replica.socket.receive.buffer.bytes=-1",
			// A deleted topic leaves the disk before the next round.
			"log.segment.delete.delay.ms=200",
			"log.initial.task.delay.ms=1000",
			// A new group waits for no more members, as in Kafka's sample settings.
			"group.initial.rebalance.delay.ms=0",
			// Share groups may have as many messages out as the other queues.
			"group.share.max.partition.max.record.locks=10000",
			"group.share.partition.max.record.locks=10000",
			fmt.Sprint("share.coordinator.state.topic.replication.factor=", c.founders),
			fmt.Sprint("share.coordinator.state.topic.min.isr=", min(2, c.founders)),
			// A new member is assigned at its second heartbeat, which would be in 5 s.
			"group.share.min.heartbeat.interval.ms=500",
			"group.share.heartbeat.interval.ms=500",
		},
	}.Prepare(ctx)
}

// ready is true because Kafka answers no client before it is ready.
func (realKafka) ready(context.Context, *node) bool { return true }

func newAdmin(c *cluster) (*kadm.Client, error) {
	return kadm.NewOptClient(kgo.SeedBrokers(c.addresses()...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(50*time.Millisecond))
}

// emptyKafka deletes every topic, and waits until its files are gone.
func emptyKafka(ctx context.Context, c *cluster) error {
	admin, err := newAdmin(c)
	if err != nil {
		return err
	}
	defer admin.Close()
	topics, err := admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	deleted, err := admin.DeleteTopics(ctx, topics.Names()...)
	if err = cmp.Or(err, deleted.Error()); err != nil {
		return fmt.Errorf("delete Kafka's topics: %w", err)
	}
	return await(ctx, "Kafka to delete its files", 20*time.Second, 100*time.Millisecond, func() (bool, error) {
		left, err := filepath.Glob(filepath.Join(c.dir, "*", "logs", "millrace-bench-*"))
		// Kafka sets aside, for good, what was deleted while it was down.
		for _, dir := range left {
			if strings.HasSuffix(dir, "-stray") {
				err = cmp.Or(err, os.RemoveAll(dir))
			}
		}
		return len(left) == 0, err
	})
}

// syncInternalLog has one of Kafka's own topics synced or not, and returns once a
// broker reports the change.
func syncInternalLog(ctx context.Context, c *cluster, topic string, synced bool) error {
	const flushSetting = "flush.messages"
	admin, err := newAdmin(c)
	if err != nil {
		return err
	}
	defer admin.Close()
	change := kadm.AlterConfig{Op: kadm.DeleteConfig, Name: flushSetting}
	if synced {
		change.Op, change.Value = kadm.SetConfig, new("1")
	}
	altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{change}, topic)
	if err == nil {
		_, err = altered.On(topic, func(r *kadm.AlterConfigsResponse) error { return r.Err })
	}
	if err != nil {
		return fmt.Errorf("set %s on %s: %w", flushSetting, topic, err)
	}
	return await(ctx, "Kafka to change "+flushSetting, 20*time.Second, 100*time.Millisecond, func() (bool, error) {
		described, err := admin.DescribeTopicConfigs(ctx, topic)
		log, missing := described.On(topic, nil)
		for _, setting := range log.Configs {
			if setting.Key == flushSetting {
				return (setting.MaybeValue() == "1") == synced, nil
			}
		}
		return false, cmp.Or(err, missing, log.Err)
	})
}
