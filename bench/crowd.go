//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	crowdPartitions = 16
	crowdWarmUp     = time.Second
	smallBytes      = 100
	// atOnce is how many clients connect at a time. Kafka queues only 50.
	atOnce = 32
)

func crowdRows() []row {
	servers := []server{theMillrace, kafkaSynced, kafkaDefault}
	return []row{{
		name: "connections", what: "10,000 producers, each sending one record of 100 B a second", nodes: 1, rounds: 3, servers: servers,
		measure: measureCrowd(10_000, time.Second),
		targets: []target{atMost(cpuPerRequest, 1, kafkaDefault), atMost(peakMemory, 0.5, kafkaDefault)},
	}, {
		name: "requests", what: "100 producers, each sending one record of 100 B as soon as the last is answered", nodes: 1, rounds: 3, servers: servers,
		measure: measureCrowd(100, 0),
		targets: []target{atLeast(messageRate, 1.5, kafkaSynced), atMost(cpuPerRequest, 1, kafkaDefault)},
	}, {
		name: "groups", what: "1,000 groups, each fetching and committing every one of 4 messages a second", nodes: 1, rounds: 3,
		servers: []server{theMillrace, kafkaDefault}, measure: measureGroups,
		targets: []target{atMost(cpuPerRequest, 1, kafkaDefault)},
	}}
}

// createTopic makes a topic as the server's loads would, and waits until it is served.
func createTopic(ctx context.Context, s server, c *cluster, partitions int32) (string, error) {
	cfg := s.load(c, workload("partition"))
	admin, err := newAdmin(c)
	if err != nil {
		return "", err
	}
	defer admin.Close()
	name, settings := "millrace-bench-"+strings.ToLower(rand.Text()[:10]), map[string]*string{}
	for key, value := range cfg.TopicConfig {
		settings[key] = &value
	}
	if _, err := admin.CreateTopic(ctx, partitions, cfg.Replicas, settings, name); err != nil {
		return "", err
	}
	return name, await(ctx, "the topic to be served", time.Minute, 20*time.Millisecond, func() (bool, error) {
		ends, err := admin.ListEndOffsets(ctx, name)
		return cmp.Or(err, ends.Error()) == nil && len(ends[name]) == int(partitions), nil
	})
}

// forEach runs n tasks, so many at once, or all if that is -1.
func forEach(ctx context.Context, n, atOnce int, task func(ctx context.Context, i int) error) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(atOnce)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		tasks.Go(func() error { return task(ctx, i) })
	}
	return tasks.Wait()
}

// crowd is many senders, spread over a topic's partitions.
type crowd []*sender

func gather(ctx context.Context, c *cluster, topic string, n int) (crowd, error) {
	senders := make(crowd, n)
	return senders, forEach(ctx, n, atOnce, func(ctx context.Context, i int) (err error) {
		senders[i], err = newSender(ctx, c.nodes[0].address(), topic, int32(i%crowdPartitions))
		return err
	})
}

func (senders crowd) close() {
	for _, s := range senders {
		if s != nil {
			s.close()
		}
	}
}

// checkStored fails unless the topic holds one record for each that was acknowledged.
func (senders crowd) checkStored(ctx context.Context, c *cluster, topic string) error {
	admin, err := newAdmin(c)
	if err != nil {
		return err
	}
	defer admin.Close()
	ends, err := admin.ListEndOffsets(ctx, topic)
	var stored, acknowledged int64
	for _, end := range ends[topic] {
		stored += end.Offset
	}
	for _, s := range senders {
		acknowledged += int64(s.batch.FirstSequence)
	}
	if err = cmp.Or(err, ends.Error()); err == nil && stored != acknowledged {
		return fmt.Errorf("%d records were acknowledged, and %d are stored", acknowledged, stored)
	}
	return err
}

// timings collects latencies from many goroutines.
type timings struct {
	mu     sync.Mutex
	millis []float64
}

func (t *timings) since(due time.Time) {
	elapsed := time.Since(due)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.millis = append(t.millis, elapsed.Seconds()*1000)
}

func (t *timings) report(got sample, p50, p99 metric) {
	if slices.Sort(t.millis); len(t.millis) > 0 {
		got[p50], got[p99] = t.millis[len(t.millis)/2], t.millis[len(t.millis)*99/100]
	}
}

// window is the measured part of a load that counts its requests.
type window struct {
	from, to time.Time
	requests atomic.Int64
}

func (l *lab) newWindow() *window {
	from := time.Now().Add(crowdWarmUp)
	return &window{from: from, to: from.Add(cmp.Or(l.duration, 2*time.Second))}
}

// measureWindow runs load, and returns what the window's requests cost the server.
func (l *lab) measureWindow(ctx context.Context, s server, c *cluster, w *window, load func() error) (got sample, perSecond float64, err error) {
	var tasks errgroup.Group
	tasks.Go(load)
	errWarm := cmp.Or(c.nodes[0].forgetPeak(), sleep(ctx, time.Until(w.from)))
	if l.profile && s == theMillrace {
		tasks.Go(func() error {
			return saveProfile(ctx, c.nodes[0], w.to.Sub(w.from), filepath.Join(l.outDir, l.label+".pprof"))
		})
	}
	before, errBefore := c.usage()
	began, requests := time.Now(), -w.requests.Load()
	errSleep := sleep(ctx, time.Until(w.to))
	after, errAfter := c.usage()
	requests += w.requests.Load()
	perSecond = float64(requests) / time.Since(began).Seconds()
	got = sample{cpuPerRequest: (after.cpuSeconds - before.cpuSeconds) * 1e6 / float64(requests), peakMemory: after.peakMiB}
	return got, perSecond, errors.Join(errWarm, errBefore, errSleep, errAfter, tasks.Wait())
}

// measureCrowd has each of n senders send once an interval, or without pause if that is 0.
func measureCrowd(n int, interval time.Duration) func(context.Context, *lab, server) (sample, error) {
	return func(ctx context.Context, l *lab, s server) (got sample, err error) {
		err = l.withCluster(ctx, s, 1, func(c *cluster) error {
			topic, err := createTopic(ctx, s, c, crowdPartitions)
			empty, errUsage := c.usage()
			if err = cmp.Or(err, errUsage); err != nil {
				return err
			}
			senders, err := gather(ctx, c, topic, n)
			defer senders.close()
			if err != nil {
				return err
			}
			var latency timings
			w, value := l.newWindow(), make([]byte, smallBytes)
			_, _ = rand.Read(value) // never fails
			var perSecond float64
			got, perSecond, err = l.measureWindow(ctx, s, c, w, func() error {
				return forEach(ctx, n, -1, func(ctx context.Context, i int) error {
					due := w.from.Add(interval*time.Duration(i)/time.Duration(n) - crowdWarmUp)
					for ; due.Before(w.to) && ctx.Err() == nil; due = due.Add(interval) {
						if time.Sleep(time.Until(due)); interval == 0 {
							due = time.Now()
						}
						if err := senders[i].send(value); err != nil {
							return err
						}
						if w.requests.Add(1); due.After(w.from) {
							latency.since(due)
						}
					}
					return nil
				})
			})
			latency.report(got, publishP50, publishP99)
			// Kafka's memory is a heap of a set size, whatever it holds.
			if got[messageRate] = perSecond; interval > 0 && s == theMillrace {
				got[memoryPerConnection] = (got[peakMemory] - empty.peakMiB) * 1024 / float64(n)
			}
			return cmp.Or(err, senders.checkStored(ctx, c, topic))
		})
		return got, err
	}
}
