// Command drain reads a topic from its start to where it ends now, checks that no
// offset is missing, and prints the bytes of its messages and the seconds taken.
// It is a process of its own so that its garbage does not delay a publisher.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const patience = time.Minute

func main() {
	broker := flag.String("broker", "", "the address of a Kafka listener")
	topic := flag.String("topic", "", "the topic to read")
	only := flag.Int("partition", -1, "read this partition alone")
	flag.Parse()
	// As in the load generator, this leaves more of a shared machine to the server.
	debug.SetGCPercent(400)
	if err := run(*broker, *topic, int32(*only)); err != nil {
		fmt.Fprintln(os.Stderr, "drain:", err)
		os.Exit(1)
	}
}

func run(broker, topic string, only int32) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.DisableClientMetrics(), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stalled := time.AfterFunc(patience, cancel)
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return err
	}
	var left, bytes int64
	starts, next := map[int32]kgo.Offset{}, make([]int64, len(ends[topic]))
	for partition, end := range ends[topic] {
		if only < 0 || partition == only {
			starts[partition], left = kgo.NoResetOffset().At(0), left+end.Offset
		}
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts})
	began := time.Now()
	for left > 0 && err == nil {
		fetches := client.PollFetches(ctx)
		stalled.Reset(patience)
		err = fetches.Err()
		fetches.EachRecord(func(r *kgo.Record) {
			if r.Offset != next[r.Partition] {
				err = fmt.Errorf("partition %d gave offset %d in place of %d", r.Partition, r.Offset, next[r.Partition])
			}
			next[r.Partition]++
			left, bytes = left-1, bytes+int64(len(r.Value))
		})
	}
	if err != nil {
		return fmt.Errorf("with %d messages to come: %w", left, err)
	}
	fmt.Println(bytes, time.Since(began).Seconds())
	return nil
}
