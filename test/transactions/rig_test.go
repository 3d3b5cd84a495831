// Package transactions_test checks transactions from outside, with a Kafka client,
// under both of Kafka's protocols for them.
package transactions_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/millracetest"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

const partitions = 3

// rig is a topic, a transactional id and a group, all called name, on a server
// that other tests share.
type rig struct {
	t       *testing.T
	name    string
	version int
	seeds   []string
	kafka   *kgo.Client
	admin   *kadm.Client
}

// eachProtocol runs stories side by side, on one server for each protocol.
func eachProtocol(t *testing.T, stories map[string]func(*rig)) {
	t.Parallel()
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			server := millracetest.StartWith(t, millrace.Config{TransactionVersion: version})
			for name, story := range stories {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					story(connect(t, name, version, server.KafkaAddr()))
				})
			}
		})
	}
}

func connect(t *testing.T, name string, version int, seeds ...string) *rig {
	r := &rig{t: t, name: name, version: version, seeds: seeds}
	r.kafka = r.client()
	r.admin = kadm.NewClient(r.kafka)
	r.createTopic(name)
	return r
}

func (r *rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), proc.Patience)
	r.t.Cleanup(cancel)
	return ctx
}

func (r *rig) options(more ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.SeedBrokers(r.seeds...), kgo.AlwaysRetryEOF(), kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.RequestRetries(10_000), kgo.RetryTimeout(proc.Patience),
		kgo.FetchMaxWait(100 * time.Millisecond), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1),
		kgo.DefaultProduceTopic(r.name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.WithContext(r.t.Context()),
	}, more...)
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(r.options(options...)...)
	r.want(err, nil)
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) producer(options ...kgo.Opt) *kgo.Client {
	producer := r.client(append([]kgo.Opt{kgo.TransactionalID(r.name), kgo.TransactionTimeout(2 * proc.Patience)}, options...)...)
	// Until it has heard the server's features, the client uses the old protocol.
	_, _, err := producer.ProducerID(r.ctx())
	r.want(err, nil)
	return producer
}

func (r *rig) createTopic(name string) {
	_, err := r.admin.CreateTopic(r.ctx(), partitions, -1, nil, name)
	r.want(err, nil)
}

// write sends a value to every partition.
func (r *rig) write(producer *kgo.Client, value string) error {
	var records []*kgo.Record
	for p := range int32(partitions) {
		records = append(records, &kgo.Record{Partition: p, Value: []byte(value)})
	}
	return producer.ProduceSync(r.ctx(), records...).FirstErr()
}

// open begins a transaction with one write.
func (r *rig) open(producer *kgo.Client, value string) {
	r.t.Helper()
	r.want(producer.BeginTransaction(), nil)
	r.want(r.write(producer, value), nil)
}

func (r *rig) end(producer *kgo.Client, how kgo.TransactionEndTry) {
	r.t.Helper()
	r.want(producer.EndTransaction(r.ctx(), how), nil)
}

// read returns each partition's values, up to where all is decided and marked.
func (r *rig) read(topic string, isolation kgo.IsolationLevel) (values [partitions][]string) {
	r.t.Helper()
	var ends kadm.ListedOffsets
	proc.Eventually(r.t, func() (err error) {
		listed, listErr := r.admin.ListTransactions(r.ctx(), nil, []string{"PrepareCommit", "PrepareAbort"})
		if _, ending := listed[r.name]; ending {
			return errors.New("markers are still being written")
		}
		ends, err = r.admin.ListCommittedOffsets(r.ctx(), topic)
		return errors.Join(listErr, err, ends.Error())
	})
	reader := r.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords())
	defer reader.Close()
	var next, end [partitions]int64
	ends.Each(func(o kadm.ListedOffset) { end[o.Partition] = o.Offset })
	for ctx := r.ctx(); next != end; {
		fetches := reader.PollFetches(ctx)
		r.want(fetches.Err(), nil)
		fetches.EachRecord(func(record *kgo.Record) {
			if p := record.Partition; record.Offset < end[p] {
				if next[p] = record.Offset + 1; !record.Attrs.IsControl() {
					values[p] = append(values[p], string(record.Value))
				}
			}
		})
	}
	return values
}

// wantCommitted compares what a reader of committed messages finds in each partition.
func (r *rig) wantCommitted(values ...string) {
	r.t.Helper()
	for p, got := range r.read(r.name, kgo.ReadCommitted()) {
		if !slices.Equal(got, values) {
			r.t.Fatalf("partition %d has %q, want %q", p, got, values)
		}
	}
}

func (r *rig) describe() kadm.DescribedTransaction {
	r.t.Helper()
	described, err := r.admin.DescribeTransactions(r.ctx(), r.name)
	r.want(errors.Join(err, described[r.name].Err), nil)
	return described[r.name]
}

func (r *rig) awaitState(state string) {
	r.t.Helper()
	proc.Eventually(r.t, func() error {
		if got := r.describe().State; got != state {
			return fmt.Errorf("the transaction is %s, want %s", got, state)
		}
		return nil
	})
}

// want accepts any of several errors.
func (r *rig) want(got error, wanted ...error) {
	r.t.Helper()
	if !slices.ContainsFunc(wanted, func(want error) bool { return errors.Is(got, want) }) {
		r.t.Fatalf("got error %v, want %v", got, wanted)
	}
}

func (r *rig) equal(got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Fatalf("got %+v, want %+v", got, want)
	}
}

// byVersion picks what the server's protocol calls for.
func byVersion[T any](r *rig, v1, v2 T) T { return []T{v1, v2}[r.version-1] }
