package queue_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/config"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/queue"
	"github.com/millrace-io/millrace/internal/queue/dispatch"
	"github.com/millrace-io/millrace/internal/txn"
)

func TestOnOneNode(t *testing.T) {
	t.Parallel()
	n := start(t, t.TempDir())
	b := n.Caller()
	t.Run("an open transaction holds up nothing", func(t *testing.T) {
		t.Parallel()
		stepOverTransactions(t, b, n.Addresses()[config.Kafka])
	})
	for name, test := range map[string]func(*testing.T, *broker.Caller){
		"a queue's data goes once acknowledged":         acknowledgedDataGoes,
		"leases end, and can be extended":               leasesEnd,
		"a dead letter is redriven to one subscription": deadLettersAreRedriven,
		"traits decide what comes when":                 traitsDecide,
		"selectors choose":                              selectorsChoose,
		"exclusive and failover have one consumer":      oneConsumer,
		"a stuck key blocks only itself":                stuckKey,
		"a consumer that never settles is stopped":      neverSettles,
		"every waiting consumer is served":              manyWait,
		"at most once":                                  atMostOnce,
		"acknowledgements follow their transaction":     acknowledgeInTransaction,
		"an operator browses, skips, pauses and seeks":  operate,
		"patterns find later topics":                    patterns,
		"bad requests are refused":                      refusals,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}

func acknowledgedDataGoes(t *testing.T, b *broker.Caller) {
	f := newQueue(t, b, "jobs", catalog.Terms{})
	f.publish("a b c")
	got := f.expect("a b c")
	f.settle(queue.Accept, got[0], got[2])
	f.wantCounts(queue.Counts{Backlog: 1, Leased: 1})
	eventually(t, "the first message was deleted", func() bool { return f.status().Partitions[0].Start == 1 })

	wantError(t, cmp.Or(f.q.Settle(t.Context(), verdicts(queue.Accept, got[:1]))...), queue.ErrStale)
	wantError(t, cmp.Or(b.In("other/tenant").Queues().Settle(t.Context(), verdicts(queue.Accept, got[1:2]))...), queue.ErrStale)
	receipt, err := queue.ParseReceipt(got[1].Receipt.String())
	must(t, err)
	f.settle(queue.Accept, queue.Delivery{Receipt: receipt})
	eventually(t, "all were deleted", func() bool { return f.status().Partitions[0].Start == 3 })

	link := f.attach(queue.Consumer{})
	must(t, f.q.DeleteQueue(t.Context(), "jobs", false))
	_, err = link.Receive(t.Context(), queue.Want{}, patience)
	wantError(t, err, queue.ErrNotFound)
}

func leasesEnd(t *testing.T, b *broker.Caller) {
	f := newQueue(t, b, "leases", catalog.Terms{Backoff: time.Hour})
	f.publish("short released")
	first := f.expect("short released")
	must(t, f.q.Settle(t.Context(), []queue.Verdict{
		{Receipt: first[0].Receipt, Outcome: queue.Extend, Delay: time.Millisecond}, {Receipt: first[1].Receipt, Outcome: queue.Release},
	})...)
	if again := f.expect("short"); again[0].Deliveries != 2 {
		t.Fatalf("it came again as delivery %d", again[0].Deliveries)
	}
	wantError(t, cmp.Or(f.q.Settle(t.Context(), verdicts(queue.Accept, first[:1]))...), queue.ErrStale)
	f.wantCounts(queue.Counts{Backlog: 2, Leased: 1, Delayed: 1})
}

func deadLettersAreRedriven(t *testing.T, b *broker.Caller) {
	// The first keeps the original to deliver again, and the second needs a copy.
	for _, failing := range []fixture{
		newTopic(t, b, "kept", 1).subscribe("it's failing", catalog.Terms{MaxDeliveries: 2}), newQueue(t, b, "deleted", catalog.Terms{MaxDeliveries: 2}),
	} {
		healthy := failing.subscribe("healthy", catalog.Terms{})
		failing.send(message.Message{Value: []byte("rejected"), ID: "7"}, message.Message{Value: []byte("tired")})
		healthy.settle(queue.Accept, healthy.expect("rejected tired")...)
		got := failing.expect("rejected tired")
		must(t, failing.q.Settle(t.Context(), []queue.Verdict{{Receipt: got[0].Receipt, Outcome: queue.Reject, Reason: "no such account"}})...)
		failing.settle(queue.Release, got[1])
		failing.settle(queue.Release, failing.expect("tired")...)

		letters := failing.awaitDeadLetters(2)
		if l := letters[0]; l.Reason != "no such account" || l.ID != "7" || letters[1].Deliveries != 2 || letters[1].Offset != 1 {
			t.Fatalf("the dead letters are %+v", letters)
		}
		if n, err := failing.q.Redrive(t.Context(), failing.Sub, broker.Redrive{}); n != 2 || err != nil {
			t.Fatalf("redrove %d: %v", n, err)
		}
		failing.awaitDeadLetters(0)
		failing.settle(queue.Reject, failing.expect("rejected tired")...)
		failing.awaitDeadLetters(2)
		healthy.expect("")
	}
}

func traitsDecide(t *testing.T, b *broker.Caller) {
	f := newQueue(t, b, "traits", catalog.Terms{KeepExpired: true})
	now, list := time.Now().UnixMilli(), messages("low plain cancelled expired urgent soon")
	list[0].Priority, list[2].DeliverAt, list[3].ExpiresAt, list[4].Priority = new(0), now+3_600_000, now-1, new(9)
	list[5].Priority, list[5].DeliverAt = new(0), now+300
	f.send(list...)
	f.settle(queue.Accept, f.expect("urgent plain low soon")...)
	if early := list[5].DeliverAt - time.Now().UnixMilli(); early > 0 {
		t.Fatalf("a message came %d ms early", early)
	}
	if l := f.awaitDeadLetters(1)[0]; string(l.Value) != "expired" || l.Reason != "it expired" {
		t.Fatalf("the dead letter is %+v", l)
	}
	wantError(t, f.q.Cancel(t.Context(), f.TopicName, 0, 1), queue.ErrNotDelayed)
	must(t, f.q.Cancel(t.Context(), f.TopicName, 0, 2))
	eventually(t, "the queue emptied", func() bool { return f.status().Counts == queue.Counts{} })
}

func selectorsChoose(t *testing.T, b *broker.Caller) {
	f := newTopic(t, b, "selected", 1).subscribe("s", catalog.Terms{Selector: "key <> 'c'"})
	f.publish("a:1 b:2 c:3 a:4 b:5")
	f.expectOn(f.attach(queue.Consumer{Selector: "key = 'b'"}), "b:2 b:5")
	f.expect("a:1 a:4")
	f.wantCounts(queue.Counts{Backlog: 4, Leased: 4})
}

func oneConsumer(t *testing.T, b *broker.Caller) {
	f := newTopic(t, b, "ordered", 1).subscribe("exclusive", catalog.Terms{Type: catalog.Exclusive})
	f.publish("a b c")
	owner := f.attach(queue.Consumer{})
	_, err := f.q.Attach(t.Context(), f.source(), queue.Consumer{})
	wantError(t, err, queue.ErrExclusive)
	got := f.expectOn(owner, "a b c")
	f.settle(queue.Release, got[0])
	f.settle(queue.AcceptThrough, got[1])
	owner.Detach()
	queue.Straggle(t.Context(), owner)
	f.expectOn(f.attach(queue.Consumer{}), "c")

	f = f.subscribe("failover", catalog.Terms{Type: catalog.Failover})
	active, standby := f.attach(queue.Consumer{ID: "1"}), f.attach(queue.Consumer{ID: "2"})
	f.expectOn(active, "a")
	f.expectOn(standby, "")
	if c := f.status().Consumers; len(c) != 2 || c[0].Leased != 1 || c[0].Standby || !c[1].Standby {
		t.Fatalf("the consumers are %+v", c)
	}
	active.Detach()
	f.expectOn(standby, "a b c")
}

func stuckKey(t *testing.T, b *broker.Caller) {
	f := newQueue(t, b, "keyed", catalog.Terms{Type: catalog.KeyShared})
	f.publish("a:1 a:2 b:1 a:3 b:2")
	got := f.expect("a:1 b:1")
	f.expect("")
	f.settle(queue.Accept, got[1])
	f.expect("b:2")
	f.settle(queue.Release, got[0])
	f.settle(queue.Accept, f.expect("a:1")...)
	f.expect("a:2")
}

func atMostOnce(t *testing.T, b *broker.Caller) {
	f := newQueue(t, b, "once", catalog.Terms{AtMostOnce: true})
	f.publish("a b")
	link := f.attach(queue.Consumer{})
	f.expectOn(link, "a")
	link.Detach()
	if got := f.expect("b"); got[0].Lease != 0 {
		t.Fatalf("it has a lease of %s", got[0].Lease)
	}
	f.wantCounts(queue.Counts{})
}

func acknowledgeInTransaction(t *testing.T, b *broker.Caller) {
	f, door := newQueue(t, b, "transacted", catalog.Terms{}), b.Txn("worker")
	f.publish("a")
	var who txn.Producer
	eventually(t, "the coordinator answered", func() bool {
		_, err := door.Coordinator(t.Context())
		if err == nil {
			who, err = door.Init(t.Context(), txn.NoProducer, time.Minute)
		}
		return err == nil
	})
	for _, commit := range []bool{false, true} {
		must(t, f.q.SettleInTxn(t.Context(), "worker", who.ID, who.Epoch, verdicts(queue.Accept, f.expect("a")))...)
		if f.expect(""); f.status().InTransaction != 1 {
			t.Fatalf("the counts are %+v", f.status().Counts)
		}
		var err error
		who, err = door.End(t.Context(), who, commit, true)
		must(t, err)
		eventually(t, "the marker was written", func() bool { return f.status().InTransaction == 0 })
	}
	f.wantCounts(queue.Counts{})
}

func stepOverTransactions(t *testing.T, b *broker.Caller, address string) {
	f := newQueue(t, b, "stepped", catalog.Terms{})
	producer, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.TransactionalID("publisher"), kgo.DefaultProduceTopic(f.TopicName))
	must(t, err)
	defer producer.Close()
	for _, word := range []string{"aborted", "committed"} {
		must(t, producer.BeginTransaction(), producer.ProduceSync(t.Context(), kgo.StringRecord(word)).FirstErr())
		f.publish("plain")
		f.settle(queue.Accept, f.expect("plain")...)
		must(t, producer.EndTransaction(t.Context(), word == "committed"))
	}
	f.settle(queue.Accept, f.expect("committed")...)
	eventually(t, "the markers were passed", func() bool { return f.status().Counts == queue.Counts{} })
}

func neverSettles(t *testing.T, b *broker.Caller) {
	f, limit := newQueue(t, b, "hoarded", catalog.Terms{Lease: time.Hour}), dispatch.DefaultLimits.Leased
	f.send(make([]message.Message, limit+1)...)
	id := f.topic().Partition(0)
	request := queue.Request{Subscription: f.Subscription, Consumer: queue.Consumer{ID: "hoarder"}, Want: queue.Want{Messages: queue.MaxMessages}}
	for more := true; more; {
		a, err := f.q.Acquire(t.Context(), id, request)
		must(t, err)
		a.Release()
		more = a.Messages > 0
	}
	f.wantCounts(queue.Counts{Backlog: limit + 1, Leased: limit})
	must(t, f.q.Leave(t.Context(), id, f.ID, "hoarder"))
	f.wantCounts(queue.Counts{Backlog: limit + 1})
}

func manyWait(t *testing.T, b *broker.Caller) {
	const consumers = 20
	f, results := newTopic(t, b, "crowded", 3).subscribe("s", catalog.Terms{Lease: time.Hour}), make(chan error, consumers)
	for range consumers {
		link := f.attach(queue.Consumer{})
		go func() {
			got, err := link.Receive(t.Context(), queue.Want{}, patience)
			if err == nil && len(got) != 1 {
				err = fmt.Errorf("a consumer got %d messages", len(got))
			}
			results <- err
		}()
	}
	f.publish(strings.Repeat("a:1 b:1 c:1 d:1 ", consumers/4))
	for range consumers {
		must(t, <-results)
	}
	f.wantCounts(queue.Counts{Backlog: consumers, Leased: consumers})
}

func operate(t *testing.T, b *broker.Caller) {
	f := newTopic(t, b, "operated", 1)
	for i, m := range messages("a b c d") {
		m.Timestamp = int64(1000 * (i + 1))
		f.send(m)
	}
	late := f.subscribe("late", catalog.Terms{Start: catalog.Start{From: catalog.FromEnd}})
	f = f.subscribe("s", catalog.Terms{})
	f.publish("e")
	late.expect("e")

	f.expect("a")
	page, next, err := f.q.Browse(t.Context(), f.Sub, queue.Browse{Limit: 2})
	if must(t, err); len(page) != 2 || page[0].State != "leased" || page[1].State != "ready" || next.Offset != 2 || f.status().Age < time.Hour {
		t.Fatalf("browsed %+v, with %+v next", page, next)
	}
	if n, err := f.q.Skip(t.Context(), f.Sub, 2, false); n != 2 || err != nil {
		t.Fatalf("skipped %d: %v", n, err)
	}
	for _, paused := range []bool{true, false} {
		f.Sub, err = f.q.Alter(t.Context(), f.Sub, func(terms *catalog.Terms) { terms.Paused = paused })
		must(t, err)
		f.expect(map[bool]string{false: "c"}[paused])
	}
	for words, to := range map[string]catalog.Start{"b c d e": {From: catalog.FromTime, At: 1500}, "d e": {From: catalog.FromOffset, At: 3}} {
		_, err = f.q.Seek(t.Context(), f.Sub, queue.Seek{To: to})
		must(t, err)
		f.expect(words)
	}
	_, err = f.q.Purge(t.Context(), f.Sub, false)
	must(t, err)
	f.wantCounts(queue.Counts{})

	must(t, f.q.Delete(t.Context(), f.Sub))
	if subs, err := f.q.List(t.Context(), "operated", ""); err != nil || len(subs) != 1 || subs[0].Name != "late" {
		t.Fatalf("the subscriptions are %+v: %v", subs, err)
	}
	f.subscribe("s", catalog.Terms{}).expect("a b c d e")
}

func patterns(t *testing.T, b *broker.Caller) {
	f, fromEnd := newTopic(t, b, "logs.old", 3), catalog.Terms{Start: catalog.Start{From: catalog.FromEnd}}
	f.publish("before")
	must(t, f.q.CreatePattern(t.Context(), "audit", `logs\..*`, fromEnd))
	var links []*broker.Link
	for _, from := range []broker.Source{{Name: "audit"}, {Expression: `logs\..*`, Transient: &fromEnd}} {
		link, err := f.q.Attach(t.Context(), from, queue.Consumer{})
		must(t, err)
		defer link.Detach()
		links = append(links, link)
	}
	newTopic(t, b, "not.logs.other", 1).publish("other")
	for i, topic := range []fixture{f, newTopic(t, b, "logs.new", 1)} {
		topic.publish(fmt.Sprint("after", i))
		for _, link := range links {
			f.settle(queue.Accept, f.expectOn(link, fmt.Sprint("after", i))...)
		}
	}
	must(t, f.q.DeletePattern(t.Context(), "audit", false))
	if subs, err := f.q.List(t.Context(), "", "audit"); err != nil || len(subs) != 0 {
		t.Fatalf("the pattern left %+v: %v", subs, err)
	}
}

func refusals(t *testing.T, b *broker.Caller) {
	f := newTopic(t, b, "refused", 1).subscribe("s", catalog.Terms{})
	for says, terms := range map[string]catalog.Terms{
		"position 5": {Selector: "a = = 1"}, "round-robin": {Type: "round-robin"}, "lease": {Lease: -time.Second},
		"cannot go to": {DeadLetter: "refused"}, "per key": {PerKey: 2},
	} {
		_, err := f.q.Create(t.Context(), "refused", "bad", terms)
		if wantError(t, err, queue.ErrInvalid); !strings.Contains(err.Error(), says) {
			t.Errorf("%q does not mention %q", err, says)
		}
	}
	_, err := f.q.Create(t.Context(), "refused", "s", catalog.Terms{})
	wantError(t, err, queue.ErrExists)
	_, err = f.q.Alter(t.Context(), f.Sub, func(terms *catalog.Terms) { terms.Type = catalog.Exclusive })
	wantError(t, err, queue.ErrInvalid)
	_, err = queue.ParseReceipt("AQ")
	wantError(t, err, queue.ErrInvalid)
}

func TestAcknowledgementsCountsAndDelaysSurviveARestart(t *testing.T) {
	t.Parallel()
	dataDir := t.TempDir()
	n := start(t, dataDir)
	f, list := newQueue(t, n.Caller(), "durable", catalog.Terms{}), messages("a b c d later")
	list[4].DeliverAt = time.Now().Add(time.Hour).UnixMilli()
	f.send(list...)
	got := f.expect("a b c d")
	must(t, f.q.Settle(t.Context(), []queue.Verdict{{Receipt: got[1].Receipt}, {Receipt: got[3].Receipt, Outcome: queue.Release, Delay: time.Hour}})...)
	must(t, n.Close())

	n = start(t, dataDir)
	f.b = n.Caller()
	f.q = f.b.Queues()
	if again := f.expect("a c"); slices.ContainsFunc(again, func(d queue.Delivery) bool { return d.Deliveries != 2 }) {
		t.Fatalf("the deliveries are %+v", again)
	}
	wantError(t, cmp.Or(f.q.Settle(t.Context(), verdicts(queue.Accept, got[:1]))...), queue.ErrStale)
	f.wantCounts(queue.Counts{Backlog: 4, Leased: 2, Delayed: 2})

	response, err := http.Get("http://" + n.Addresses()[config.HTTP] + "/metrics")
	must(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	for _, line := range []string{`millrace_queue_messages_total{event="redelivered"} 2`, "millrace_queue_backlog_messages 4"} {
		if !strings.Contains(string(metrics), line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

// BenchmarkShared acquires and durably acknowledges 1 KiB messages, as a share group does.
func BenchmarkShared(b *testing.B) {
	const consumers, batch = 8, 500
	f := newTopic(b, start(b, b.TempDir()).Caller(), "bench", 1).subscribe("s", catalog.Terms{})
	list := slices.Repeat([]message.Message{{Value: make([]byte, 1024)}}, batch)
	for sent := 0; sent < b.N; sent += batch {
		f.send(list[:min(batch, b.N-sent)]...)
	}
	id, results := f.topic().Partition(0), make(chan error)
	consume := func(who queue.Consumer) error {
		for {
			a, err := f.q.Acquire(b.Context(), id, queue.Request{Subscription: f.Subscription, Consumer: who, Want: queue.Want{Messages: batch}})
			if a.Release(); err != nil || a.Messages == 0 {
				return err
			}
			s := queue.Settlement{Subscription: f.ID, Consumer: who.ID}
			for _, run := range a.Runs {
				s.Acks = append(s.Acks, queue.Ack{First: run.First, End: run.End})
			}
			settling, err := f.q.Acknowledge(b.Context(), id, s)
			if err = cmp.Or(err, cmp.Or(settling.Errs...), settling.Wait(b.Context())); err != nil {
				return err
			}
		}
	}
	b.ResetTimer()
	for i := range consumers {
		go func() { results <- consume(queue.Consumer{ID: fmt.Sprint(i)}) }()
	}
	for range consumers {
		must(b, <-results)
	}
	b.StopTimer()
	f.wantCounts(queue.Counts{})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
}
