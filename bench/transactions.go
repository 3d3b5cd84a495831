//go:build linux

package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/millrace-io/millrace/internal/bench"
)

const transactionLog = "__transaction_state"

// smallTransactions is the load whose commits are timed. Each has ten partitions.
func smallTransactions() bench.Workload {
	w := workload("transactions")
	w.Transaction, w.Scatter, w.Rate, w.Linger = 10, true, 250, 0
	return w
}

// readyForTransactions warms Kafka's transaction code, once, and has its log of
// decisions synced or not as the server's topics are.
func (l *lab) readyForTransactions(ctx context.Context, s server, c *cluster) error {
	if !c.hasTransacted {
		note("warming up Kafka's transactions for %s", l.warmUp)
		backToBack := smallTransactions()
		backToBack.Rate = 0
		for _, step := range []struct {
			server   server
			workload bench.Workload
		}{{kafkaDefault, backToBack}, {kafkaSynced, workload("transactions")}, {kafkaSynced, backToBack}} {
			cfg := step.server.load(c, step.workload)
			// Even the shortest run makes Kafka create the log.
			cfg.Duration = max(l.warmUp/3, time.Second)
			if _, err := bench.Run(ctx, cfg); err != nil {
				return fmt.Errorf("warm up: %w", err)
			}
		}
		if err := emptyKafka(ctx, c); err != nil {
			return err
		}
		syscall.Sync()
		c.hasTransacted = true
	}
	return syncInternalLog(ctx, c, transactionLog, s == kafkaSynced)
}
