package quotas_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// These check only that work takes at least as long as its quota demands, which
// holds however slow the machine is, so long as one broker does the work. The
// benchmark checks that it takes no longer.
const (
	perSecond = 100
	// total is a second's saved up, the part that must be waited for, and a last
	// batch, which is paid for afterwards.
	total        = 300
	least        = 1200 * time.Millisecond
	metadataAge  = 100 * time.Millisecond
	messageBytes = 1000
)

// slowed fails unless work takes as long as passing total messages must.
func (r *rig) slowed(work func()) {
	r.Helper()
	began := time.Now()
	if work(); time.Since(began) < least {
		r.Fatalf("%d messages passed in %v, with a quota of %d a second", total, time.Since(began), perSecond)
	}
}

// throttles records what a Kafka client is told.
type throttles struct{ before, after atomic.Int64 }

func (t *throttles) OnBrokerThrottle(_ kgo.BrokerMetadata, _ time.Duration, afterResponse bool) {
	if afterResponse {
		t.after.Add(1)
	} else {
		t.before.Add(1)
	}
}

// produce sends small batches to every partition, and so to every broker.
func (r *rig) produce(client *kgo.Client, topic string, n int) error {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Key: fmt.Append(nil, i), Value: make([]byte, messageBytes)}
	}
	for len(records) > 0 {
		some := records[:min(len(records), 20)]
		if err := client.ProduceSync(r.ctx, some...).FirstErr(); err != nil {
			return err
		}
		records = records[len(some):]
	}
	return nil
}

func (r *rig) consume(client *kgo.Client, n int) {
	r.Helper()
	for n > 0 {
		fetches := client.PollFetches(r.ctx)
		r.check(fetches.Err())
		n -= fetches.NumRecords()
	}
}

func producerIsThrottled(r *rig) {
	r.createTopic("orders", 1)
	r.limit("tenant", r.tenant, "bytesIn", perSecond*messageBytes)
	var told throttles
	client := r.kafka(kgo.WithHooks(&told))
	r.slowed(func() { r.check(r.produce(client, "orders", total)) })
	if told.after.Load() == 0 || told.before.Load() > 0 {
		r.Fatalf("the client was told %d times to wait, and %d times that it had", told.after.Load(), told.before.Load())
	}
	proc.Eventually(r, func() error {
		r.check(r.produce(client, "orders", 1))
		if used := r.used("tenant", r.tenant, "bytesIn"); used <= 0 {
			return fmt.Errorf("a use of %d is shown", used)
		}
		return nil
	})
}

// Until they have heard from each other, each broker allows the whole rate.
func brokersShareARate(r *rig) {
	r.createTopic("orders", 12)
	r.limit("tenant", r.tenant, "messagesIn", perSecond)
	client := r.kafka()
	proc.Eventually(r, func() error {
		began := time.Now()
		r.check(r.produce(client, "orders", total))
		if took := time.Since(began); took < 2*least {
			return fmt.Errorf("%d messages passed in %v, with a quota of %d a second", total, took, perSecond)
		}
		return nil
	})
}

// An old client never waits of its own accord, so only the server can have slowed it.
func oldClientIsMuted(r *rig) {
	r.createTopic("orders", 1)
	r.limit("user", r.user, "messagesIn", perSecond)
	r.limit("user", r.user, "messagesOut", perSecond)
	var told throttles
	old := kgo.MaxVersions(kversion.V1_1_0())
	r.slowed(func() { r.check(r.produce(r.kafka(kgo.WithHooks(&told), old), "orders", total)) })
	r.slowed(func() { r.consume(r.kafka(kgo.WithHooks(&told), old, kgo.ConsumeTopics("orders")), total) })
	if told.before.Load() == 0 || told.after.Load() > 0 {
		r.Fatalf("the client was told %d times that it had waited, and %d times to wait", told.before.Load(), told.after.Load())
	}
}

func consumerIsThrottled(r *rig) {
	r.createTopic("orders", 1)
	r.check(r.produce(r.kafka(), "orders", total))
	r.limit("namespace", r.namespace, "bytesOut", perSecond*messageBytes)
	var told throttles
	r.slowed(func() { r.consume(r.kafka(kgo.WithHooks(&told), kgo.ConsumeTopics("orders")), total) })
	if told.after.Load() == 0 {
		r.Fatal("the client was never told to wait")
	}
}

var jobs = api.Source{Queue: "jobs"}

// fillQueue leaves total messages waiting, and limits their delivery.
func (r *rig) fillQueue(terms api.Terms) {
	_, err := r.client.CreateQueue(r.ctx, api.NewQueue{NewTopic: api.NewTopic{Name: jobs.Queue}, Terms: terms})
	r.check(err)
	r.limit("tenant", r.tenant, "messagesOut", perSecond)
	r.check(r.produce(r.kafka(), "queue.jobs", total))
}

func shareFetchCounts(r *rig) {
	r.fillQueue(api.Terms{})
	r.slowed(func() { r.consume(r.kafka(kgo.ShareGroup("jobs"), kgo.ConsumeTopics("queue.jobs")), total) })
}

func receiveCounts(r *rig) {
	r.fillQueue(api.Terms{})
	r.slowed(func() {
		for n := 0; n < total; {
			got, err := r.client.Receive(r.ctx, jobs, api.Receive{Max: total, Wait: api.Duration(api.MaxWait)})
			r.check(err)
			n += len(got)
		}
	})
}

func streamHoldsCredit(r *rig) {
	r.fillQueue(api.Terms{})
	r.slowed(func() {
		stream, err := r.client.Stream(r.ctx, jobs, api.StreamOptions{Credit: total})
		r.check(err)
		defer stream.Close()
		for range total {
			_, err := stream.Next(r.ctx)
			r.check(err)
		}
	})
}

func webhookCounts(r *rig) {
	var pushed atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { pushed.Add(1) }))
	defer receiver.Close()
	r.slowed(func() {
		r.fillQueue(api.Terms{Webhook: &api.Webhook{URL: receiver.URL}})
		proc.Eventually(r, func() error {
			if pushed.Load() < total {
				return fmt.Errorf("%d messages were pushed", pushed.Load())
			}
			return nil
		})
	})
}

func httpSaysWhenToRetry(r *rig) {
	r.createTopic("orders", 1)
	r.limit("tenant", r.tenant, "bytesIn", 10)
	path := "/v1/namespaces/" + r.namespace + "/topics/orders/messages"
	if status, _, body := r.curl(http.MethodPost, path, strings.Repeat("x", 10_000)); status != http.StatusCreated {
		r.Fatalf("the first message got %d %s", status, body)
	}
	status, header, body := r.curl(http.MethodPost, path, "x")
	if retry, _ := time.ParseDuration(header.Get("Retry-After") + "s"); status != http.StatusTooManyRequests || retry < 900*time.Second || retry > 1000*time.Second ||
		!strings.Contains(body, `"throttled"`) || !strings.Contains(body, "may publish 10 B a second") {
		r.Fatalf("the next got %d, Retry-After %q: %s", status, header.Get("Retry-After"), body)
	}

	// The Go client gives up on so long a wait, and hears of it however much it was sending.
	large := api.Batch{Messages: make([]api.NewMessage, 1)}
	large.Messages[0].Value = make(api.Bytes, 8<<20)
	if _, err := r.client.Publish(r.ctx, api.Source{Topic: "orders"}, large); !api.HasCode(err, api.Throttled) {
		r.Fatalf("a large message got %v", err)
	}

	// It sits out a short one.
	r.limit("tenant", r.tenant, "bytesIn", 1e9)
	r.limit("tenant", r.tenant, "messagesIn", perSecond)
	r.slowed(func() {
		for range 5 {
			_, err := r.client.Publish(r.ctx, api.Source{Topic: "orders"}, api.Batch{Messages: make([]api.NewMessage, total/5)})
			r.check(err)
		}
	})
}
