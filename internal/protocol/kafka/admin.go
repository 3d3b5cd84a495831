package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// adminContext bounds a change to topics by the request's timeout. One of zero
// asks Kafka not to wait; changes here are quick, so it gets the shortest wait.
func (c *conn) adminContext(timeoutMillis int32) (context.Context, context.CancelFunc) {
	const shortest, longest = 5 * time.Second, time.Minute
	return context.WithTimeout(c.ctx, min(max(time.Duration(timeoutMillis)*time.Millisecond, shortest), longest))
}

// errRepeatedAgain lets a response name a topic only once, as clients expect.
var errRepeatedAgain = fmt.Errorf("%w", errRepeated)

// refuseRepeats returns an error for each item that shares its key, since such
// changes have no order: errRepeated for the first, and errRepeatedAgain for the rest.
func refuseRepeats[Item any, Key comparable](items []Item, key func(Item) Key) []error {
	named := map[Key]int{}
	for _, item := range items {
		named[key(item)]++
	}
	errs := make([]error, len(items))
	for i, item := range items {
		switch n := named[key(item)]; {
		case n == 0:
			errs[i] = errRepeatedAgain
		case n > 1:
			errs[i], named[key(item)] = errRepeated, 0
		}
	}
	return errs
}

// changeAll makes a request's changes several at a time, so that they share
// transactions, and returns each one's error. It refuses repeats.
func changeAll[Item any, Key comparable](c *conn, timeoutMillis int32, items []Item, key func(Item) Key, change func(ctx context.Context, i int) error) []error {
	const atOnce = 128
	ctx, cancel := c.adminContext(timeoutMillis)
	defer cancel()
	errs := refuseRepeats(items, key)
	var changes errgroup.Group
	changes.SetLimit(atOnce)
	for i := range items {
		if errs[i] == nil {
			changes.Go(func() error {
				errs[i] = change(ctx, i)
				return nil
			})
		}
	}
	_ = changes.Wait() // the errors are in errs
	return errs
}

func adminAPIs() []api {
	return []api{
		raw(kmsg.Metadata, 0, 13, 8*mib, (*request).metadata),
		handle(0, 2, 4*kib, (*request).describeCluster),
		handle(0, 0, mib, (*request).describeTopicPartitions),
		handle(0, 7, mib, (*request).createTopics),
		handle(0, 6, mib, (*request).deleteTopics),
		handle(0, 3, mib, (*request).createPartitions),
		handle(0, 4, mib, (*request).describeConfigs),
		handle(0, 2, mib, (*request).alterConfigs),
		handle(0, 1, mib, (*request).incrementalAlterConfigs),
		handle(0, 1, 4*kib, (*request).listConfigResources),
		handle(0, 2, mib, (*request).deleteRecords),
		handle(0, 5, mib, (*request).describeLogDirs),
		handle(0, 2, 4*kib, (*request).describeQuorum),
		handle(0, 2, 256*kib, (*request).electLeaders),
		handle(0, 1, 256*kib, (*request).alterPartitionReassignments),
		handle(0, 0, mib, (*request).listPartitionReassignments),
		handle(0, 1, 4*kib, (*request).describeClientQuotas),
		handle(0, 1, 64*kib, (*request).alterClientQuotas),
		handle(0, 3, 4*kib, (*request).describeACLs),
		handle(0, 3, 256*kib, (*request).createACLs),
		handle(0, 3, 256*kib, (*request).deleteACLs),
	}
}
