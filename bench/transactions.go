//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-io/millrace/internal/bench"
)

const (
	transactionLog = "__transaction_state"
	flushSetting   = "flush.messages"
)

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
	return syncTransactionLog(ctx, c, s == kafkaSynced)
}

// syncTransactionLog returns once a broker reports the change.
func syncTransactionLog(ctx context.Context, c *cluster, synced bool) error {
	admin, err := newAdmin(c)
	if err != nil {
		return err
	}
	defer admin.Close()
	change := kadm.AlterConfig{Op: kadm.DeleteConfig, Name: flushSetting}
	if synced {
		change.Op, change.Value = kadm.SetConfig, new("1")
	}
	altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{change}, transactionLog)
	if err == nil {
		_, err = altered.On(transactionLog, func(r *kadm.AlterConfigsResponse) error { return r.Err })
	}
	if err != nil {
		return fmt.Errorf("set %s on %s: %w", flushSetting, transactionLog, err)
	}
	return await(ctx, "Kafka to change "+flushSetting, 20*time.Second, 100*time.Millisecond, func() (bool, error) {
		described, err := admin.DescribeTopicConfigs(ctx, transactionLog)
		log, missing := described.On(transactionLog, nil)
		for _, setting := range log.Configs {
			if setting.Key == flushSetting {
				return (setting.MaybeValue() == "1") == synced, nil
			}
		}
		return false, cmp.Or(err, missing, log.Err)
	})
}
