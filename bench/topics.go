//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	topicsCreated metric = "topics created"
	createdAfter  metric = "created in, s"
	servingAfter  metric = "serving after kill -9, s"

	topicsPerRequest = 1000
)

var (
	topicCount   = flag.Int("topics", 1_000_000, "topics that the topics row creates")
	writtenCount = flag.Int("topics-written", 100_000, "how many of those it writes to")
)

func topicsRow() row {
	return row{
		name: "topics", nodes: 1, rounds: 3, servers: []server{theMillrace, theCeiling}, measure: measureTopics,
		what: fmt.Sprintf("%d topics; %d B messages to %d of them in turn", *topicCount, spreadMessageBytes, *writtenCount),
		targets: []target{
			within(createdAfter, 120), within(peakMemory, 2048), within(servingAfter, 15), atLeast(messageRate, 0.5, theCeiling),
		},
	}
}

// topicName scatters names, so that they are not created in their own order.
func topicName(i int) string { return fmt.Sprintf("device-%016x", uint64(i+1)*0x9e3779b97f4a7c15) }

func measureTopics(ctx context.Context, l *lab, s server) (got sample, err error) {
	if *writtenCount < 1 || *writtenCount > *topicCount {
		return nil, errors.New("-topics-written must be from 1 to -topics")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // as in the other rows
	written := make([]string, *writtenCount)
	for i := range written {
		written[i] = topicName(i * (*topicCount / *writtenCount))
	}
	err = l.withCluster(ctx, s, 1, func(c *cluster) error {
		began := time.Now()
		if err := createTopics(ctx, c, *topicCount); err != nil {
			return err
		}
		got = sample{topicsCreated: float64(*topicCount), createdAfter: time.Since(began).Seconds()}
		note("%s has created its topics", s)
		stored, err := l.measureSpread(ctx, s, c, written, got)
		if err != nil || s != theMillrace {
			delete(got, createdAfter) // the ceiling does not store its topics
			return err
		}
		return measureRestart(ctx, c, written, stored, got)
	})
	return got, err
}

// createTopics sends one request at a time, as a script would.
func createTopics(ctx context.Context, c *cluster, count int) error {
	admin, err := newAdmin(c)
	if err != nil {
		return err
	}
	defer admin.Close()
	for first := 0; first < count; first += topicsPerRequest {
		names := make([]string, min(topicsPerRequest, count-first))
		for i := range names {
			names[i] = topicName(first + i)
		}
		created, err := admin.CreateTopics(ctx, 1, -1, nil, names...)
		if err = cmp.Or(err, created.Error()); err != nil {
			return fmt.Errorf("create the topics from number %d: %w", first, err)
		}
	}
	return nil
}

// measureSpread returns how many messages each topic has acknowledged.
func (l *lab) measureSpread(ctx context.Context, s server, c *cluster, topics []string, got sample) ([]int64, error) {
	const warmUp = 2 * time.Second
	duration := cmp.Or(l.duration, 16*time.Second)
	load, err := startSpread(ctx, c.addresses(), topics)
	if err != nil {
		return nil, err
	}
	defer load.close()
	note("the producers know their topics")
	if err := sleep(ctx, warmUp); err != nil {
		return nil, err
	}
	var profiling errgroup.Group
	if l.profile && s == theMillrace {
		profiling.Go(func() error { return saveProfile(ctx, c.nodes[0], duration, filepath.Join(l.outDir, l.label+".pprof")) })
	}
	before, errBefore := c.usage()
	began, ackedBefore := time.Now(), load.acked.Load()
	slept := sleep(ctx, duration)
	messages, seconds := float64(load.acked.Load()-ackedBefore), time.Since(began).Seconds()
	after, errAfter := c.usage()
	stored, err := load.finish()
	got[messageRate], got[byteRate] = messages/seconds, messages*spreadMessageBytes/1e6/seconds
	got[cpuPerGB], got[peakMemory] = (after.cpuSeconds-before.cpuSeconds)/(messages*spreadMessageBytes/1e9), after.peakMiB
	return stored, errors.Join(err, slept, profiling.Wait(), errBefore, errAfter, c.checkRunning())
}

// measureRestart kills the node, and times it until it has taken a message again.
// It then checks that no topic and no acknowledged message is missing.
func measureRestart(ctx context.Context, c *cluster, written []string, stored []int64, got sample) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	n := c.nodes[0]
	before, err := c.usage()
	if err != nil {
		return err
	}
	killed := time.Now()
	n.kill()
	if err := n.start(); err != nil {
		return err
	}
	if err := c.awaitWhole(ctx); err != nil {
		return err
	}
	client, err := newSpreadClient(c.addresses(), spreadBufferedBytes)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: written[0]}).FirstErr(); err != nil {
		return fmt.Errorf("publish after the restart: %w", err)
	}
	got[servingAfter] = time.Since(killed).Seconds()
	stored[0]++

	if err := cmp.Or(checkEnds(ctx, kadm.NewClient(client), written, stored), checkTopics(ctx, c, *topicCount)); err != nil {
		return err
	}
	after, err := c.usage()
	got[peakMemory] = max(before.peakMiB, after.peakMiB)
	return err
}

func checkEnds(ctx context.Context, admin *kadm.Client, topics []string, stored []int64) error {
	for some := range slices.Chunk(topics, 10*topicsPerRequest) {
		ends, err := admin.ListEndOffsets(ctx, some...)
		if err = cmp.Or(err, ends.Error()); err != nil {
			return fmt.Errorf("list end offsets after the restart: %w", err)
		}
		for i, topic := range some {
			if end, _ := ends.Lookup(topic, 0); end.Offset != stored[i] {
				return fmt.Errorf("topic %s acknowledged %d messages, and ends at %d after the restart", topic, stored[i], end.Offset)
			}
		}
		stored = stored[len(some):]
	}
	return nil
}

// checkTopics asks for all topics in one request, as many tools do.
func checkTopics(ctx context.Context, c *cluster, count int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.addresses()...), kgo.DisableClientMetrics(),
		kgo.BrokerMaxReadBytes(1<<30), kgo.RequestTimeoutOverhead(time.Minute))
	if err != nil {
		return err
	}
	defer client.Close()
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return fmt.Errorf("list all topics after the restart: %w", err)
	}
	listed := make(map[string]bool, count)
	for _, topic := range response.Topics {
		listed[*topic.Topic] = kerr.ErrorForCode(topic.ErrorCode) == nil && len(topic.Partitions) == 1
	}
	for i := range count {
		if !listed[topicName(i)] {
			return fmt.Errorf("topic %s is missing after the restart", topicName(i))
		}
	}
	return nil
}
