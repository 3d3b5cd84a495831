//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/bench"
)

// loadRow is a row that runs one workload and nothing else.
func loadRow(name string, w bench.Workload, rounds int, warmUp, duration time.Duration, servers []server, targets ...target) row {
	r := row{name: name, what: w.String(), nodes: max(1, int(w.Replicas)), rounds: rounds, servers: servers, targets: targets}
	r.measure = func(ctx context.Context, l *lab, s server) (got sample, err error) {
		err = l.withCluster(ctx, s, r.nodes, func(c *cluster) error {
			if s.isKafka() && w.Transaction > 0 {
				if err := l.readyForTransactions(ctx, s, c); err != nil {
					return err
				}
			}
			cfg := s.load(c, w)
			cfg.WarmUp, cfg.Duration = warmUp, cmp.Or(l.duration, duration)
			got, err = l.measureLoad(ctx, s, c, cfg)
			return err
		})
		return got, err
	}
	return r
}

func (l *lab) measureLoad(ctx context.Context, s server, c *cluster, cfg bench.Config) (sample, error) {
	for _, n := range c.nodes {
		if err := n.forgetPeak(); err != nil {
			return nil, err
		}
	}
	var (
		before, after       usage
		errBefore, errAfter error
		profiling           errgroup.Group
	)
	cfg.OnMeasure = func(string) {
		before, errBefore = c.usage()
		if l.profile && s == theMillrace {
			profiling.Go(func() error {
				return saveProfile(ctx, c.nodes[0], cfg.Duration, filepath.Join(l.outDir, l.label+".pprof"))
			})
		}
	}
	cfg.OnDone = func() { after, errAfter = c.usage() }
	result, err := bench.Run(ctx, cfg)
	if err := errors.Join(err, profiling.Wait(), errBefore, errAfter, c.checkRunning()); err != nil {
		return nil, err
	}

	got := sample{
		messageRate: result.MessagesPerSecond,
		byteRate:    result.MegabytesPerSecond,
		cpuPerGB:    (after.cpuSeconds - before.cpuSeconds) / (float64(result.Messages) * float64(cfg.MessageBytes) / 1e9),
		peakMemory:  after.peakMiB,
	}
	// A server that never got past the warm-up's messages has no latency, not one of 0.
	if p := result.Publish; p.Max > 0 {
		got[publishP50], got[publishP99], got[publishP999] = p.P50, p.P99, p.P999
	}
	if e := result.EndToEnd; e != nil && e.Max > 0 {
		got[endToEndP50], got[endToEndP99], got[endToEndP999] = e.P50, e.P99, e.P999
	}
	if c := result.Commit; c != nil {
		got[transactionRate], got[commitP50], got[commitP99] = float64(result.Transactions)/result.Seconds, c.P50, c.P99
	}
	if d := result.Drain; d != nil {
		got[drainRate] = d.MegabytesPerSecond
	}
	if cfg.Rate > 0 {
		got[unsent] = float64(result.Unsent)
	}
	return got, nil
}

// measureStart times a node from its launch until it is ready. Kafka's storage
// is formatted beforehand, off the clock.
func measureStart(ctx context.Context, l *lab, s server) (sample, error) {
	c, err := l.found(ctx, s, 1)
	if err != nil {
		return nil, err
	}
	defer c.destroy()
	took := time.Since(c.nodes[0].started)
	// Memory that is taken just after being ready counts too.
	if err := sleep(ctx, time.Second); err != nil {
		return nil, err
	}
	used, err := c.usage()
	return sample{readyAfter: took.Seconds(), peakMemory: used.peakMiB}, err
}

// underLoad runs a load for as long as an event takes, which starts when the
// warm-up ends.
func underLoad(ctx context.Context, cfg bench.Config, event func(ctx context.Context, topic string) error) (result bench.Result, err error) {
	tasks, ctx := errgroup.WithContext(ctx)
	stop := make(chan struct{})
	cfg.WarmUp, cfg.Duration, cfg.Stop = time.Second, time.Hour, stop
	cfg.OnMeasure = func(topic string) {
		tasks.Go(func() error {
			defer close(stop)
			return event(ctx, topic)
		})
	}
	tasks.Go(func() (err error) {
		result, err = bench.Run(ctx, cfg)
		return err
	})
	err = tasks.Wait()
	return result, err
}
