//go:build root && linux

package faults

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The clients here behave as applications do: they find leaders and retry.

func clientOptions(more ...[]kgo.Opt) []kgo.Opt {
	var seeds []string
	for id := 1; id <= nodes; id++ {
		seeds = append(seeds, kafkaAddress(id))
	}
	return append([]kgo.Opt{
		kgo.SeedBrokers(seeds...),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(time.Second),
		kgo.RequestTimeoutOverhead(2 * time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.MetadataMinAge(50 * time.Millisecond),
	}, slices.Concat(more...)...)
}

func (r *run) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(clientOptions(opts)...)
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

var producerOptions = []kgo.Opt{
	kgo.RecordPartitioner(kgo.ManualPartitioner()),
	kgo.ProducerLinger(2 * time.Millisecond),
	kgo.ProduceRequestTimeout(2 * time.Second),
	// By default the client would hide a lost sequence by taking a new epoch.
	kgo.StopProducerOnDataLossDetected(),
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
			record := &kgo.Record{Topic: plainTopic, Partition: partition, Value: payload(w.Message)}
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

func consumerOptions(topic string) []kgo.Opt {
	options := []kgo.Opt{
		kgo.ConsumeTopics(topic),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
	}
	if topic != plainTopic {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	return options
}

func memberOptions(group, topic string) []kgo.Opt {
	return append(consumerOptions(topic),
		kgo.ConsumerGroup(group),
		kgo.SessionTimeout(6*time.Second),
		kgo.RebalanceTimeout(6*time.Second),
		kgo.HeartbeatInterval(500*time.Millisecond),
	)
}

func (r *run) newGroupMember() *kgo.Client {
	return r.newClient(append(memberOptions("readers", plainTopic), kgo.AutoCommitInterval(200*time.Millisecond))...)
}

// poll passes on one fetch's records. Errors that say the log has shrunk fail
// the test; the client recovers from the rest.
func (r *run) poll(ctx context.Context, client *kgo.Client, receive func(*kgo.Record)) {
	fetches := client.PollFetches(ctx)
	fetches.EachError(func(_ string, partition int32, err error) {
		var truncated *kgo.ErrDataLoss
		if errors.As(err, &truncated) || errors.Is(err, kerr.OffsetOutOfRange) {
			r.complain("a consumer of partition %d: %v", partition, err)
		}
	})
	fetches.EachRecord(receive)
}

func (r *run) consume(ctx context.Context, client *kgo.Client, receive func(Read)) {
	for ctx.Err() == nil {
		r.poll(ctx, client, func(record *kgo.Record) { receive(decode(record)) })
	}
}

// extents asks for a topic's offsets until it gets them all.
func (r *run) extents(admin *kadm.Client, topic string) (extents []Extent) {
	r.await("the offsets of "+topic, func() error {
		stable, stableErr := admin.ListCommittedOffsets(r.t.Context(), topic)
		ends, endsErr := admin.ListEndOffsets(r.t.Context(), topic)
		err := errors.Join(stableErr, endsErr, stable.Error(), ends.Error())
		for p := int32(0); err == nil && p < partitions; p++ {
			extents = append(extents, Extent{topic, p, stable[topic][p].Offset, ends[topic][p].Offset})
		}
		return err
	})
	return extents
}

// readAll reads a topic, as far as it is stable, with a new client.
func (r *run) readAll(topic string) (all []Read) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 4*patience)
	defer cancel()
	// Markers show how far a reader has come where no record does.
	client := r.newClient(append(consumerOptions(topic), kgo.KeepControlRecords())...)
	defer client.Close()
	var next [partitions]int64
	for _, e := range r.extents(kadm.NewClient(client), topic) {
		for next[e.Partition] < e.Stable {
			if ctx.Err() != nil {
				r.t.Fatalf("a read stopped at %d of %+v", next[e.Partition], e)
			}
			r.poll(ctx, client, func(record *kgo.Record) {
				if next[record.Partition] = record.Offset + 1; !record.Attrs.IsControl() {
					all = append(all, decode(record))
				}
			})
		}
	}
	return all
}
