package scale_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/api"
)

// soak has the loads. Each runs until stop is closed, checks what became of its
// messages, and returns how many there were.
type soak struct {
	*rig
	ctx  context.Context
	stop <-chan struct{}
}

const soakTick = 100 * time.Millisecond

func numbered(n, size int) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, size), uint64(n))[:size]
}

func numberOf(value []byte) int { return int(binary.BigEndian.Uint64(value)) }

func (s soak) client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(s.node.Kafka), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchMaxWait(soakTick), kgo.MetadataMinAge(soakTick))...)
}

func (s soak) create(name string, partitions int32, settings map[string]string) error {
	_, err := s.http.CreateTopic(s.ctx, api.NewTopic{Name: name, Partitions: &partitions, Settings: settings})
	return err
}

// every calls step until the soak stops.
func (s soak) every(interval time.Duration, step func() error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if err := step(); err != nil {
			return err
		}
		select {
		case <-s.stop:
			return nil
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-ticker.C:
		}
	}
}

// trickle publishes so many records a tick, and returns how many in all.
func (s soak) trickle(client *kgo.Client, each int, record func(n int) *kgo.Record) (sent int, err error) {
	err = s.every(soakTick, func() error {
		records := make([]*kgo.Record, each)
		for i := range records {
			records[i] = record(sent + i)
		}
		sent += each
		return client.ProduceSync(s.ctx, records...).FirstErr()
	})
	return sent, err
}

// exchange publishes while workers consume, until they have taken all. A worker
// is called again and again, and returns how many more messages it has finished.
func (s soak) exchange(publish func() (int, error), workers ...func(context.Context) (int, error)) (int, error) {
	var (
		mu          sync.Mutex
		sent, taken int
	)
	tasks, ctx := errgroup.WithContext(s.ctx)
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	count := func(published, finished int) (done bool) {
		mu.Lock()
		defer mu.Unlock()
		sent, taken = sent+published, taken+finished
		if done = sent > 0 && taken >= sent; done {
			finish()
		}
		return done
	}
	tasks.Go(func() error {
		n, err := publish()
		count(n, 0)
		return err
	})
	for _, work := range workers {
		tasks.Go(func() error {
			for {
				n, err := work(ctx)
				if done := count(0, n); done && ctx.Err() != nil && (err == nil || n == 0) {
					return nil
				} else if err != nil {
					return err
				}
			}
		})
	}
	if err := tasks.Wait(); err != nil || sent != taken {
		return 0, fmt.Errorf("%d of %d messages were consumed: %w", taken, sent, err)
	}
	return sent, nil
}

// stream is a topic that expires, read by a group that commits its offsets.
func (s soak) stream() (int, error) {
	const name, partitions = "events", 8
	if err := s.create(name, partitions, map[string]string{"retention.ms": "40000"}); err != nil {
		return 0, err
	}
	client, err := s.client(kgo.ConsumeTopics(name), kgo.ConsumerGroup("readers"), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	var next [partitions]int
	return s.exchange(func() (int, error) {
		return s.trickle(client, 80, func(n int) *kgo.Record {
			return &kgo.Record{Topic: name, Partition: int32(n % partitions), Value: numbered(n/partitions, 2<<10)}
		})
	}, func(ctx context.Context) (int, error) {
		fetches := client.PollFetches(ctx)
		for record := range fetches.RecordsAll() {
			if got, want := numberOf(record.Value), next[record.Partition]; got != want {
				return 0, fmt.Errorf("partition %d gave message %d in place of %d", record.Partition, got, want)
			}
			next[record.Partition]++
		}
		return fetches.NumRecords(), fetches.Err()
	})
}

// table is a compacted topic. Its cold keys outlive their neighbours, which is
// what makes work for repack.
func (s soak) table() (int, error) {
	const name, hotKeys, coldKeys = "accounts", 500, 2000
	if err := s.create(name, 1, map[string]string{"cleanup.policy": "compact", "segment.ms": "1000", "delete.retention.ms": "5000"}); err != nil {
		return 0, err
	}
	client, err := s.client()
	if err != nil {
		return 0, err
	}
	defer client.Close()
	want := map[string]int{}
	sent, err := s.trickle(client, 20, func(n int) *kgo.Record {
		key := fmt.Sprint("hot", n%hotKeys)
		if n%10 == 0 {
			key = fmt.Sprint("cold", n/10%coldKeys)
		}
		if n%97 == 0 {
			delete(want, key)
			return &kgo.Record{Topic: name, Key: []byte(key)}
		}
		want[key] = n
		return &kgo.Record{Topic: name, Key: []byte(key), Value: numbered(n, 512)}
	})
	if err = cmp.Or(err, client.ProduceSync(s.ctx, &kgo.Record{Topic: name, Key: []byte("end"), Value: numbered(0, 8)}).FirstErr()); err != nil {
		return 0, err
	}
	want["end"] = 0

	client.AddConsumeTopics(name)
	got := map[string]int{}
	for last := ""; last != "end"; {
		fetches := client.PollFetches(s.ctx)
		if err := fetches.Err(); err != nil {
			return 0, err
		}
		for record := range fetches.RecordsAll() {
			if last = string(record.Key); record.Value == nil {
				delete(got, last)
			} else {
				got[last] = numberOf(record.Value)
			}
		}
	}
	if !maps.Equal(got, want) {
		return 0, fmt.Errorf("the %d keys that were read are not the latest of the %d that were written", len(got), len(want))
	}
	return sent, nil
}

// queue has some messages delayed and some released once, and a worker on each protocol.
func (s soak) queue() (int, error) {
	client, err := s.client(kgo.ConsumeTopics(topic), kgo.ShareGroup("workers"))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	var accepted sync.Map
	// decide reports whether to accept a delivery.
	decide := func(n, deliveries int) (bool, error) {
		if n%50 == 0 && deliveries == 1 {
			return false, nil
		}
		if _, again := accepted.LoadOrStore(n, true); again {
			return false, fmt.Errorf("message %d came again after it was accepted", n)
		}
		return true, nil
	}
	sent, err := s.exchange(func() (int, error) {
		return s.trickle(client, 30, func(n int) *kgo.Record {
			record := &kgo.Record{Topic: topic, Value: numbered(n, 2<<10)}
			if n%20 == 1 {
				record.Headers = header("millrace.deliver-at", strconv.FormatInt(time.Now().Add(sized(soakTick, 5*time.Second)).UnixMilli(), 10))
			}
			return record
		})
	}, func(ctx context.Context) (n int, err error) {
		fetches := client.PollFetches(ctx)
		for record := range fetches.RecordsAll() {
			switch accept, err := decide(numberOf(record.Value), int(record.DeliveryCount())); {
			case err != nil:
				return 0, err
			case accept:
				record.Ack(kgo.AckAccept)
				n++
			default:
				record.Ack(kgo.AckRelease)
			}
		}
		return n, cmp.Or(fetches.Err(), client.FlushAcks(s.ctx))
	}, func(ctx context.Context) (n int, err error) {
		got, err := s.http.Receive(ctx, jobs, api.Receive{Max: 20, Wait: long})
		if len(got) == 0 {
			return 0, err
		}
		verdicts := make([]api.Verdict, len(got))
		for i, d := range got {
			verdicts[i] = api.Verdict{Receipt: d.Receipt, Outcome: api.Release, Delay: new(api.Duration(soakTick))}
			if accept, err := decide(numberOf(d.Value), d.Deliveries); err != nil {
				return 0, err
			} else if accept {
				verdicts[i] = api.Verdict{Receipt: d.Receipt}
				n++
			}
		}
		settled, err := s.http.Settle(s.ctx, verdicts...)
		return n, cmp.Or(err, settled.Err())
	})
	if err != nil {
		return 0, err
	}
	q, err := s.http.Queue(s.ctx, jobs)
	if err == nil && q.Backlog != 0 {
		err = fmt.Errorf("%d messages are left", q.Backlog)
	}
	return sent, err
}

// visitors come and go, each with connections, a topic, a group and a
// transaction of its own. Nothing of them may stay.
func (s soak) visitors() (sent int, err error) {
	err = s.every(2*time.Second, func() error {
		name := fmt.Sprint("visit-", sent)
		sent++
		if err := s.create(name, 4, nil); err != nil {
			return err
		}
		client, err := s.client(kgo.TransactionalID("visitor"), kgo.ConsumeTopics(name), kgo.ConsumerGroup(name),
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableAutoCommit())
		if err != nil {
			return err
		}
		defer client.Close()
		if err := cmp.Or(client.BeginTransaction(), client.ProduceSync(s.ctx, &kgo.Record{Topic: name, Value: []byte(name)}).FirstErr(),
			client.EndTransaction(s.ctx, kgo.TryCommit)); err != nil {
			return err
		}
		fetches := client.PollFetches(s.ctx)
		if got := fetches.Records(); len(got) != 1 || string(got[0].Value) != name {
			return fmt.Errorf("%s gave %d messages: %w", name, len(got), fetches.Err())
		}
		if err := cmp.Or(client.CommitUncommittedOffsets(s.ctx), client.LeaveGroupContext(s.ctx)); err != nil {
			return err
		}
		_, groupErr := kadm.NewClient(client).DeleteGroup(s.ctx, name)
		_, topicErr := s.http.DeleteTopic(s.ctx, name, false)
		return cmp.Or(groupErr, topicErr)
	})
	return sent, err
}
