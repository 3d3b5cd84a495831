//go:build linux

package main

import (
	"context"
	"fmt"
	"syscall"
	"time"
)

// measureFailover ends each node in turn, so whichever leads the metadata
// quorum is among them, and reports the worst wait for each signal.
func measureFailover(ctx context.Context, l *lab, s server) (sample, error) {
	got := sample{nodesEnded: float64(l.victims)}
	return got, l.withCluster(ctx, s, 3, func(c *cluster) error {
		for _, way := range []struct {
			signal syscall.Signal
			metric metric
		}{{syscall.SIGTERM, waitOnTerm}, {syscall.SIGKILL, waitOnKill}} {
			for _, victim := range c.nodes[:l.victims] {
				wait, err := failOver(ctx, s, c, victim, way.signal)
				if err != nil {
					return fmt.Errorf("node %d %s: %w", victim.id, way.signal, err)
				}
				note("%s node %d %s: longest wait %.0f ms", s, victim.id, way.signal, wait)
				got[way.metric] = max(got[way.metric], wait)
			}
		}
		return nil
	})
}

// failOver ends one node under load, and brings it back afterwards. It returns
// the longest wait for an acknowledgement, in milliseconds.
func failOver(ctx context.Context, s server, c *cluster, victim *node, signal syscall.Signal) (float64, error) {
	const poll = 100 * time.Millisecond
	witness := c.nodes[victim.id%len(c.nodes)]
	cfg := s.load(c, consuming(steady()))
	cfg.Keep = false // or the victim would catch up while the next is measured
	result, err := underLoad(ctx, cfg, func(ctx context.Context, topic string) error {
		// Ending a node that leads nothing would prove nothing.
		if err := await(ctx, "the node to lead its share", 2*time.Minute, poll, func() (bool, error) {
			return witness.leaders(ctx, topic)[victim.ip] >= int(cfg.Partitions)/2/len(c.nodes), nil
		}); err != nil {
			return err
		}
		if err := victim.cmd.Process.Signal(signal); err != nil {
			return err
		}
		if err := await(ctx, "the node to exit and others to lead", 2*time.Minute, poll, func() (bool, error) {
			leaders := witness.leaders(ctx, topic)
			return leaders != nil && leaders[victim.ip]+leaders[""] == 0 && !victim.running(), nil
		}); err != nil {
			return err
		}
		return sleep(ctx, time.Second)
	})
	if err != nil {
		return 0, err
	}
	if err := victim.start(); err != nil {
		return 0, err
	}
	return result.Publish.Max, c.awaitWhole(ctx)
}
