// Package groups_test checks consumer groups and subscriptions from outside, with
// a Kafka client and the HTTP API.
package groups_test

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/millracetest"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

const (
	namespace  = "public/default"
	orders     = "orders"
	partitions = 4
	billing    = "billing"
)

// rig is a server with the topic orders, and shorthand for the group billing.
type rig struct {
	t     *testing.T
	seeds []string
	kafka *kgo.Client
	admin *kadm.Client
	http  *api.Client
	// born is the time of record 0. Each later one is a minute younger.
	born time.Time
	// owners, if set, fails the test when two consumers have a partition at once.
	owners *sync.Map

	// These are set for a server in this process.
	server  *millrace.Server
	dataDir string
}

func start(t *testing.T) *rig { return startWith(t, millrace.Config{}) }

func startWith(t *testing.T, config millrace.Config) *rig {
	config.DataDir = t.TempDir()
	server := millracetest.StartWith(t, config)
	r := connect(t, server.HTTPURL(), server.KafkaAddr())
	r.server, r.dataDir = server, config.DataDir
	return r
}

func connect(t *testing.T, httpAddr string, seeds ...string) *rig {
	r := &rig{t: t, seeds: seeds, http: httpClient(t, httpAddr), born: time.Now().Add(-24 * time.Hour)}
	r.kafka = r.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	r.admin = kadm.NewClient(r.kafka)
	r.createOrders()
	return r
}

func httpClient(t *testing.T, addr string) *api.Client {
	client, err := api.NewClient(addr, namespace)
	wantError(t, err, nil)
	return client
}

// restart brings the server back at the same Kafka address.
func (r *rig) restart() {
	wantError(r.t, r.server.Close(), nil)
	r.server = millracetest.StartWith(r.t, millrace.Config{DataDir: r.dataDir, KafkaAddr: r.seeds[0]})
	r.http = httpClient(r.t, r.server.HTTPURL())
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(r.seeds...), kgo.AlwaysRetryEOF(), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.RequestRetries(1000), kgo.RetryTimeout(proc.Patience),
		// Ending the context spares a member from trying to leave a server that is gone.
		kgo.WithContext(r.t.Context()),
	}, options...)...)
	wantError(r.t, err, nil)
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) createOrders() {
	_, err := r.admin.CreateTopic(patient(r.t), partitions, -1, nil, orders)
	wantError(r.t, err, nil)
}

func (r *rig) timeOf(number int) time.Time { return r.born.Add(time.Duration(number) * time.Minute) }

// produce deals numbered records round the partitions.
func (r *rig) produce(from, to int) {
	r.t.Helper()
	var records []*kgo.Record
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Topic: orders, Partition: int32(n % partitions), Value: []byte(strconv.Itoa(n)), Timestamp: r.timeOf(n)})
	}
	wantError(r.t, r.kafka.ProduceSync(patient(r.t), records...).FirstErr(), nil)
}

// commit sets an offset for each partition, from outside the group.
func (r *rig) commit(byPartition ...int64) {
	r.t.Helper()
	var offsets kadm.Offsets
	for p, offset := range byPartition {
		offsets.AddOffset(orders, int32(p), offset, -1)
	}
	wantError(r.t, r.admin.CommitAllOffsets(patient(r.t), billing, offsets), nil)
}

func (r *rig) committed() []int64 {
	r.t.Helper()
	var offsets kadm.OffsetResponses
	// For this call the client neither retries a dead connection nor forgets a
	// coordinator that has died, so each try has its own.
	proc.Eventually(r.t, func() (err error) {
		admin := kadm.NewClient(r.client())
		defer admin.Close()
		offsets, err = admin.FetchOffsets(patient(r.t), billing)
		return err
	})
	wantError(r.t, offsets.Error(), nil)
	byPartition := []int64{-1, -1, -1, -1}
	offsets.Each(func(o kadm.OffsetResponse) { byPartition[o.Partition] = o.At })
	return byPartition
}

func (r *rig) subscription() api.SubscriptionDetail {
	r.t.Helper()
	detail, err := r.http.Subscription(patient(r.t), billing)
	wantError(r.t, err, nil)
	return detail
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), proc.Patience)
	t.Cleanup(cancel)
	return ctx
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
