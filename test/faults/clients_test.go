//go:build root && linux

package faults

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The clients here behave as applications do: they find leaders and retry.

func (r *run) newClient(opts ...kgo.Opt) *kgo.Client {
	var seeds []string
	for id := 1; id <= nodes; id++ {
		seeds = append(seeds, kafkaAddress(id))
	}
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(seeds...),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(time.Second),
		kgo.RequestTimeoutOverhead(2 * time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.MetadataMinAge(50 * time.Millisecond),
	}, opts...)...)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(client.Close)
	return client
}

// pause waits, and says whether to carry on.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (r *run) newProducer() *kgo.Client {
	return r.newClient(
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(2*time.Millisecond),
		kgo.ProduceRequestTimeout(2*time.Second),
		// By default the client would hide a lost sequence by taking a new epoch.
		kgo.StopProducerOnDataLossDetected(),
	)
}

// produce writes to every partition until ctx ends. It retries without limit,
// so any error is the server's.
func (r *run) produce(ctx context.Context, client *kgo.Client, writer int32) {
	const mostBuffered = 10_000
	for number := int64(0); pause(ctx, 20*time.Millisecond); {
		if client.BufferedProduceRecords() > mostBuffered {
			continue
		}
		for partition := range int32(partitions) {
			w := Write{Message: Message{writer, number}, Place: Place{Partition: partition}, Span: Span{Sent: r.now()}}
			number++
			record := &kgo.Record{Topic: topic, Partition: partition, Value: payload(w.Message)}
			client.Produce(context.Background(), record, func(record *kgo.Record, err error) {
				w.Done, w.Offset, w.Acknowledged = r.now(), record.Offset, err == nil
				r.wrote(w)
				if err != nil && !errors.Is(err, kgo.ErrClientClosed) {
					r.complain("an idempotent producer was refused: %v", err)
				}
			})
		}
	}
}

func (r *run) newConsumer(opts ...kgo.Opt) *kgo.Client {
	return r.newClient(append(opts,
		kgo.ConsumeTopics(topic),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
	)...)
}

func (r *run) newGroupMember() *kgo.Client {
	return r.newConsumer(
		kgo.ConsumerGroup("readers"),
		kgo.SessionTimeout(6*time.Second),
		kgo.RebalanceTimeout(6*time.Second),
		kgo.HeartbeatInterval(500*time.Millisecond),
		kgo.AutoCommitInterval(200*time.Millisecond),
	)
}

// poll passes on one fetch's records. Errors that say the log has shrunk fail
// the test; the client recovers from the rest.
func (r *run) poll(ctx context.Context, client *kgo.Client, receive func(Read)) {
	fetches := client.PollFetches(ctx)
	fetches.EachError(func(_ string, partition int32, err error) {
		var truncated *kgo.ErrDataLoss
		if errors.As(err, &truncated) || errors.Is(err, kerr.OffsetOutOfRange) {
			r.complain("a consumer of partition %d: %v", partition, err)
		}
	})
	fetches.EachRecord(func(record *kgo.Record) { receive(decode(record)) })
}

func (r *run) consume(ctx context.Context, client *kgo.Client, reader string) {
	for ctx.Err() == nil {
		r.poll(ctx, client, func(read Read) { r.read(reader, read) })
	}
}

// readFinal reads the whole topic with a new client.
func (r *run) readFinal() (final []Read) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 4*patience)
	defer cancel()
	client := r.newConsumer()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	for err != nil || ends.Error() != nil {
		if !pause(ctx, 100*time.Millisecond) {
			r.t.Fatalf("list the final end offsets: %v", errors.Join(err, ends.Error()))
		}
		ends, err = kadm.NewClient(client).ListEndOffsets(ctx, topic)
	}
	var next [partitions]int64
	for partition := range int32(partitions) {
		for next[partition] < ends[topic][partition].Offset {
			if ctx.Err() != nil {
				r.t.Fatalf("the final read of partition %d stopped at %d of %d", partition, next[partition], ends[topic][partition].Offset)
			}
			r.poll(ctx, client, func(read Read) { final, next[read.Partition] = append(final, read), read.Offset+1 })
		}
	}
	return final
}
