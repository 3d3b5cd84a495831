//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-io/millrace/bench/kafka"
	"github.com/millrace-io/millrace/internal/bench"
)

const (
	copiedCounter = "millrace_repair_copied_bytes_total"
	// A new node has its share once it leads this much of an even one.
	enoughShare = 0.8
	// copyWatch is how long Millrace is watched for copying after it has grown.
	copyWatch = 10 * time.Second
	growLimit = 10 * time.Minute
)

// growth is one node joining a cluster that holds a topic.
type growth struct {
	*cluster
	newcomer *node
	topic    string
	share    int
	got      sample
}

func measureGrow(ctx context.Context, l *lab, s server) (sample, error) {
	got := sample{}
	return got, l.withCluster(ctx, s, 3, func(c *cluster) error {
		fill := s.load(c, workload("replicated"))
		fill.Messages = max(1, int64(l.growGigabytes*1e9)/int64(fill.MessageBytes))
		note("%s: storing %g GB", s, l.growGigabytes)
		stored, err := bench.Run(ctx, fill)
		if err != nil {
			return err
		}
		got[held] = float64(stored.Messages) * float64(fill.MessageBytes) / 1e9

		g := growth{cluster: c, topic: stored.Topic, got: got}
		if g.newcomer, err = c.add(); err != nil {
			return err
		}
		if err := c.prepare(ctx, g.newcomer); err != nil {
			return err
		}
		g.share = int(enoughShare * float64(fill.Partitions) / float64(len(c.nodes)))
		result, err := underLoad(ctx, s.load(c, steady()), func(ctx context.Context, _ string) error {
			if s.isKafka() {
				return g.reassign(ctx)
			}
			return g.join(ctx)
		})
		got[longestWait] = result.Publish.Max
		return err
	})
}

// awaitShare records when the newcomer leads its share.
func (g growth) awaitShare(ctx context.Context, interval time.Duration) error {
	err := await(ctx, "the new node to lead its share", growLimit, interval, func() (bool, error) {
		if g.nodes[0].leaders(ctx, g.topic)[g.newcomer.ip] >= g.share {
			return true, nil
		}
		return false, g.checkRunning()
	})
	g.got[shareAfter] = time.Since(g.newcomer.started).Seconds()
	return err
}

// ledgerFile matches a replica in any state, and captures its ledger's id.
var ledgerFile = regexp.MustCompile(`^(\d{12})\.[a-z]+$`)

// join grows Millrace, which needs nothing but the new process.
func (g growth) join(ctx context.Context) error {
	founders, old := g.nodes[:g.founders], map[string]bool{}
	for _, n := range founders {
		if err := eachFile(n.dir, ledgerFile, func(id string, _ int64) { old[id] = true }); err != nil {
			return err
		}
	}
	if len(old) == 0 {
		return errors.New("found no ledger files, so copying could not be seen")
	}
	before, err := counter(ctx, founders, copiedCounter)
	if err != nil {
		return err
	}
	if err := g.newcomer.start(); err != nil {
		return err
	}
	if err := g.awaitShare(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	if err := sleep(ctx, copyWatch); err != nil {
		return err
	}
	after, err := counter(ctx, g.nodes, copiedCounter)
	if err != nil {
		return err
	}
	g.got[copiedByCounter], g.got[copiedOnDisk] = (after-before)/1e6, 0
	g.got[ledAtEnd] = float64(g.nodes[0].leaders(ctx, g.topic)[g.newcomer.ip])
	return eachFile(g.newcomer.dir, ledgerFile, func(id string, size int64) {
		if old[id] {
			g.got[copiedOnDisk] += float64(size) / 1e6
		}
	})
}

// reassign grows Kafka as an operator would, unthrottled: the new broker takes
// an even share of the replicas, and is elected as soon as it has caught up.
func (g growth) reassign(ctx context.Context) error {
	admin, err := newAdmin(g.cluster)
	if err != nil {
		return err
	}
	defer admin.Close()
	if err := g.newcomer.start(); err != nil {
		return err
	}
	if err := g.awaitWhole(ctx); err != nil {
		return err
	}
	topics, err := admin.ListTopics(ctx, g.topic)
	if err != nil {
		return err
	}
	var moves kadm.AlterPartitionAssignmentsReq
	for _, p := range topics[g.topic].Partitions {
		if position := int(p.Partition) % len(g.nodes); position < len(p.Replicas) {
			if position == 0 {
				// The present leader is the replica that makes way.
				leader := max(0, slices.Index(p.Replicas, p.Leader))
				p.Replicas[0], p.Replicas[leader] = p.Replicas[leader], p.Replicas[0]
			}
			p.Replicas[position] = int32(g.newcomer.id)
			moves.Assign(g.topic, p.Partition, p.Replicas)
		}
	}
	moved, err := admin.AlterPartitionAssignments(ctx, moves)
	if err = cmp.Or(err, moved.Error()); err != nil {
		return fmt.Errorf("reassign partitions: %w", err)
	}
	// Each move that replaces a leader elects the new broker when it completes.
	if err := g.awaitShare(ctx, 200*time.Millisecond); err != nil {
		return err
	}
	if err := await(ctx, "the reassignment to end", growLimit, 500*time.Millisecond, func() (bool, error) {
		moving, err := admin.ListPartitionReassignments(ctx, topics.TopicsSet())
		return len(moving[g.topic]) == 0, err
	}); err != nil {
		return err
	}
	g.got[ledAtEnd] = float64(g.nodes[0].leaders(ctx, g.topic)[g.newcomer.ip])
	dirs, err := filepath.Glob(filepath.Join(kafka.LogDir(g.newcomer.dir), g.topic+"-*"))
	for _, dir := range dirs {
		err = errors.Join(err, eachFile(dir, segmentFile, func(_ string, size int64) { g.got[copiedOnDisk] += float64(size) / 1e6 }))
	}
	return err
}

var segmentFile = regexp.MustCompile(`^(\d+)\.log$`)

// eachFile visits the files under dir whose names match, with what the pattern
// captures. Files may vanish meanwhile, since the server is running.
func eachFile(dir string, pattern *regexp.Regexp, visit func(captured string, size int64)) error {
	return filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil {
			if match := pattern.FindStringSubmatch(info.Name()); match != nil {
				visit(match[1], info.Size())
			}
		}
		return err
	})
}
