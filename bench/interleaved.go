//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	keptTopic, otherTopic = "millrace-bench-kept", "millrace-bench-others"
	otherPartitions       = 1000
	// smallBatchBytes is the Java producer's default.
	smallBatchBytes = 16 << 10
)

// interleave stores keptBytes in a topic of one partition. After each of its messages
// come two for another topic, whose 1,000 partitions take turns.
func interleave(ctx context.Context, c *cluster, keptBytes int64) error {
	const messageBytes, variety = 1024, 1 << 14
	client, err := kgo.NewClient(kgo.SeedBrokers(c.addresses()...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(50*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(smallBatchBytes), kgo.MaxBufferedRecords(variety))
	if err != nil {
		return err
	}
	defer client.Close()
	for topic, partitions := range map[string]int32{keptTopic: 1, otherTopic: otherPartitions} {
		if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic); err != nil {
			return err
		}
	}
	payloads := make([]byte, variety*messageBytes)
	_, _ = rand.Read(payloads) // never fails
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	done := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	for i := int64(0); i < 3*(keptBytes/messageBytes) && ctx.Err() == nil; i++ {
		r := &kgo.Record{Topic: keptTopic, Value: payloads[i%variety*messageBytes:][:messageBytes]}
		if i%3 != 0 {
			r.Topic, r.Partition = otherTopic, int32((i-i/3)%otherPartitions)
		}
		client.Produce(ctx, r, done)
	}
	err = client.Flush(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

// writing is a node's counters of bytes, once it has stored a backlog.
type writing struct{ published, appended, repacked float64 }

func writtenBy(ctx context.Context, c *cluster) (w writing, err error) {
	for name, value := range map[string]*float64{
		"millrace_published_bytes_total": &w.published, "millrace_disk_appended_bytes_total": &w.appended, repackedCounter: &w.repacked,
	} {
		if *value, err = counter(ctx, c.nodes, name); err != nil {
			break
		}
	}
	return w, err
}

// awaitRest returns what repack has copied, once that has not risen for a while.
func awaitRest(ctx context.Context, c *cluster) (copied float64, err error) {
	err = await(ctx, "repack to end", 5*time.Minute, 3*time.Second, func() (_ bool, err error) {
		last := copied
		copied, err = counter(ctx, c.nodes, repackedCounter)
		return copied == last, err
	})
	return copied, err
}

func measureInterleaved(ctx context.Context, l *lab, s server) (sample, error) {
	reader, err := l.buildDrainer(ctx)
	keptBytes, failure := share(0.1)
	if err := errors.Join(err, failure); err != nil {
		return nil, err
	}
	got := sample{}
	return got, l.withCluster(ctx, s, 1, func(c *cluster) error {
		n := c.nodes[0]
		readCold := func(got sample) (err error) {
			if err = chill(n); err == nil {
				got[held], got[coldRate], err = reader.read(ctx, n, keptTopic, 0)
			}
			return err
		}
		if err := interleave(ctx, c, keptBytes); err != nil {
			return err
		}
		if s == theMillrace {
			stored, err := writtenBy(ctx, c)
			if err != nil {
				return err
			}
			// A restart seals the last ledger, as more traffic would in time.
			n.kill()
			if err := cmp.Or(n.start(), c.awaitWhole(ctx), readCold(got)); err != nil {
				return err
			}
			got[unsortedRate] = got[coldRate]
			goalBytes := stored.published - stored.repacked
			stored.repacked = 0
			if err := l.measureRepack(ctx, c, stored, 0.95*goalBytes, got); err != nil {
				return err
			}
		}
		var profiling errgroup.Group
		l.profileBriefly(ctx, c, &profiling)
		reads, err := medians(func(got sample) (err error) {
			if err = readCold(got); err == nil && s == theMillrace {
				got[diskOwnRate], err = diskRate(n, keptBytes)
			}
			return err
		})
		maps.Copy(got, reads)
		return errors.Join(err, profiling.Wait())
	})
}

// measureRepack publishes until repack has copied goalBytes, and again once it is at
// rest. What is published then is left out of the bytes written, which it would dilute.
func (l *lab) measureRepack(ctx context.Context, c *cluster, stored writing, goalBytes float64, got sample) error {
	if err := l.whileCopying(ctx, theMillrace.load(c, bystanders()), c, repackedCounter, goalBytes, got); err != nil {
		return err
	}
	repacked, err := awaitRest(ctx, c)
	if err != nil {
		return err
	}
	got[amplified] = (stored.appended + repacked - stored.repacked) / stored.published
	calm, err := medians(func(got sample) error { return l.publishCalmly(ctx, theMillrace.load(c, bystanders()), c, got) })
	maps.Copy(got, calm)
	return err
}

func measureExpiry(ctx context.Context, l *lab, s server) (sample, error) {
	keptBytes, err := share(0.05)
	if err != nil {
		return nil, err
	}
	got := sample{}
	return got, l.withCluster(ctx, s, 1, func(c *cluster) error {
		if err := interleave(ctx, c, keptBytes); err != nil {
			return err
		}
		stored, err := writtenBy(ctx, c)
		if err != nil {
			return err
		}
		admin, err := newAdmin(c)
		if err != nil {
			return err
		}
		defer admin.Close()
		altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("1000")}}, otherTopic)
		if err == nil {
			_, err = altered.On(otherTopic, func(r *kadm.AlterConfigsResponse) error { return r.Err })
		}
		if err != nil {
			return err
		}
		got[held] = float64(keptBytes) / 1e9
		return l.measureRepack(ctx, c, stored, float64(keptBytes), got)
	})
}
