//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/bench"
)

var catchUpGigabytes = flag.Float64("catch-up-gb", 10, "the backlog in catch-up; its variants scale with it")

const (
	calmP50      metric = "undisturbed publish p50, ms"
	calmP99      metric = "undisturbed publish p99, ms"
	coldRate     metric = "cold read, MB/s"
	unsortedRate metric = "cold read before repack, MB/s"
	diskOwnRate  metric = "the disk's own rate, MB/s"
	copyRate     metric = "copying, MB/s"
	amplified    metric = "bytes written for each one published"

	repackedCounter = "millrace_repack_copied_bytes_total"
	// passes is how often a turn repeats what it measures, since storing the backlog
	// anew for each round would take too long.
	passes = 3
	// calmTime is the length of one pass of undisturbed publishing.
	calmTime = 3 * time.Second
)

// bystanders is the load whose latency the other work must leave alone.
func bystanders() bench.Workload {
	return bench.Workload{MessageBytes: 1024, Partitions: 16, Rate: 20_000}
}

func catchUpRows() []row {
	both, alone := []server{theMillrace, kafkaDefault}, []server{theMillrace}
	unhurt := relative(publishP99, false, 2, calmP99)
	return []row{{
		name: "catch-up", what: "a cold backlog of 100 partitions is drained; " + bystanders().String(),
		nodes: 1, rounds: 1, servers: both, measure: measureCatchUp, targets: []target{unhurt},
	}, {
		name: "catch-up-interleaved", what: "one partition among 1,000 others is read cold, and repacked under " + bystanders().String(),
		nodes: 1, rounds: 1, servers: both, measure: measureInterleaved,
		targets: []target{relative(coldRate, true, 0.5, diskOwnRate), unhurt, within(amplified, 2.1)},
	}, {
		name: "catch-up-expiry", what: "two thirds of each ledger expire, and the rest is repacked; " + bystanders().String(),
		nodes: 1, rounds: 1, servers: alone, measure: measureExpiry, targets: []target{unhurt, within(amplified, 2.1)},
	}, {
		name: "catch-up-repair", what: "a node's sealed ledgers are lost and repaired; " + steady().String(),
		nodes: 3, rounds: 1, servers: alone, measure: measureRepair, targets: []target{unhurt},
	}}
}

// relative holds one of Millrace's figures above or below a multiple of another.
func relative(m metric, above bool, factor float64, base metric) target {
	return func(t *table) verdict {
		got, bound := t.median(theMillrace, m), factor*t.median(theMillrace, base)
		if above {
			return verdict{m, fmt.Sprintf("at least %s × %s", figure(factor), base), got, bound, got >= bound}
		}
		return verdict{m, fmt.Sprintf("at most %s × %s", figure(factor), base), got, bound, got <= bound}
	}
}

// share returns the bytes in a part of -catch-up-gb.
func share(part float64) (int64, error) {
	if !(*catchUpGigabytes >= 1 && *catchUpGigabytes <= 1e6) {
		return 0, errors.New("-catch-up-gb is from 1 to a million")
	}
	return int64(*catchUpGigabytes * part * 1e9), nil
}

// medians runs the passes of a turn, and reports each.
func medians(pass func(sample) error) (sample, error) {
	t := table{samples: map[server][]sample{}}
	for i := range passes {
		got := sample{}
		if err := pass(got); err != nil {
			return nil, err
		}
		note("  pass %d: %s", i+1, got)
		t.samples[""] = append(t.samples[""], got)
	}
	all := sample{}
	for m := range t.samples[""][0] {
		all[m] = t.median("", m)
	}
	return all, nil
}

// publishDuring measures a load for as long as an event takes.
func (l *lab) publishDuring(ctx context.Context, cfg bench.Config, c *cluster, got sample, event func(context.Context) error) error {
	var profiling errgroup.Group
	result, err := underLoad(ctx, cfg, func(running context.Context, _ string) error {
		l.profileBriefly(ctx, c, &profiling)
		return event(running)
	})
	got[publishP50], got[publishP99], got[publishP999] = result.Publish.P50, result.Publish.P99, result.Publish.P999
	return errors.Join(err, profiling.Wait())
}

func (l *lab) profileBriefly(ctx context.Context, c *cluster, tasks *errgroup.Group) {
	if l.profile && c.product == l.millrace {
		tasks.Go(func() error {
			return saveProfile(ctx, c.nodes[0], time.Second, filepath.Join(l.outDir, l.label+".pprof"))
		})
	}
}

// publishCalmly measures a load alone. Copying meanwhile would flatter what it is
// compared with, so that is an error.
func (l *lab) publishCalmly(ctx context.Context, cfg bench.Config, c *cluster, got sample) error {
	copied := func() (float64, error) {
		if c.product != l.millrace {
			return 0, nil
		}
		repacked, err := counter(ctx, c.nodes, repackedCounter)
		repaired, failure := counter(ctx, c.nodes, copiedCounter)
		return repacked + repaired, errors.Join(err, failure)
	}
	before, err := copied()
	if err != nil {
		return err
	}
	cfg.WarmUp, cfg.Duration = time.Second/2, calmTime
	result, err := bench.Run(ctx, cfg)
	if err != nil {
		return err
	}
	got[calmP50], got[calmP99] = result.Publish.P50, result.Publish.P99
	after, err := copied()
	if err == nil && after-before > 1e6 {
		err = fmt.Errorf("%.0f MB were copied while publishers were to be undisturbed", (after-before)/1e6)
	}
	return err
}

func storeBacklog(ctx context.Context, s server, c *cluster, part float64) (topic string, err error) {
	size, err := share(part)
	if err != nil {
		return "", err
	}
	note("%s: storing %s GB", s, figure(float64(size)/1e9))
	cfg := s.load(c, workload("replicated"))
	cfg.Messages = size / int64(cfg.MessageBytes)
	stored, err := bench.Run(ctx, cfg)
	return stored.Topic, err
}

func measureCatchUp(ctx context.Context, l *lab, s server) (got sample, err error) {
	reader, err := l.buildDrainer(ctx)
	if err != nil {
		return nil, err
	}
	err = l.withCluster(ctx, s, 1, func(c *cluster) error {
		topic, err := storeBacklog(ctx, s, c, 1)
		if err != nil {
			return err
		}
		load := s.load(c, bystanders())
		got, err = medians(func(got sample) error {
			if err := errors.Join(chill(c.nodes[0]), l.publishCalmly(ctx, load, c, got)); err != nil {
				return err
			}
			return l.publishDuring(ctx, load, c, got, func(ctx context.Context) (err error) {
				got[held], got[coldRate], err = reader.read(ctx, c.nodes[0], topic, -1)
				return err
			})
		})
		return err
	})
	return got, err
}

// whileCopying measures a load from when a counter of bytes starts to rise until it
// reaches goalBytes.
func (l *lab) whileCopying(ctx context.Context, load bench.Config, c *cluster, name string, goalBytes float64, got sample) error {
	var copied float64
	reach := func(ctx context.Context, bytes float64) error {
		limit := time.Minute + time.Duration(bytes/1e7)*time.Second
		return await(ctx, fmt.Sprintf("%s to reach %s", name, figure(bytes)), limit, 250*time.Millisecond, func() (_ bool, err error) {
			copied, err = counter(ctx, c.nodes, name)
			return copied >= bytes, err
		})
	}
	if err := reach(ctx, 1e6); err != nil {
		return err
	}
	return l.publishDuring(ctx, load, c, got, func(ctx context.Context) error {
		if err := reach(ctx, 0); err != nil {
			return err
		}
		began, before := time.Now(), copied
		if before >= goalBytes {
			return errors.New("the copying was over before publishers were measured: raise -catch-up-gb")
		}
		err := reach(ctx, goalBytes)
		got[copyRate] = (copied - before) / 1e6 / time.Since(began).Seconds()
		return err
	})
}

func measureRepair(ctx context.Context, l *lab, s server) (got sample, err error) {
	err = l.withCluster(ctx, s, 3, func(c *cluster) error {
		// Enough for each of the three shards to fill a ledger.
		if _, err := storeBacklog(ctx, s, c, 0.2); err != nil {
			return err
		}
		load := s.load(c, steady())
		if got, err = medians(func(got sample) error { return l.publishCalmly(ctx, load, c, got) }); err != nil {
			return err
		}
		victim, lostBytes := c.nodes[2], 0.0
		victim.kill()
		paths, err := filesOf(victim, ".sealed")
		for _, path := range paths {
			if info, failure := os.Stat(path); failure == nil {
				lostBytes += float64(info.Size())
			}
			err = errors.Join(err, os.Remove(path))
		}
		if err := errors.Join(err, victim.start(), c.awaitWhole(ctx)); err != nil {
			return err
		}
		if lostBytes < 100e6 {
			return errors.New("no ledger of messages was sealed, so there is nothing to repair: raise -catch-up-gb")
		}
		got[held] = lostBytes / 1e9
		// Some of what was lost, such as an old checkpoint, is no longer needed.
		return l.whileCopying(ctx, load, c, copiedCounter, 0.9*lostBytes, got)
	})
	return got, err
}
