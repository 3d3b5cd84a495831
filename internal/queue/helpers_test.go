package queue_test

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/config"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/node"
	"github.com/millrace-io/millrace/internal/queue"
)

const (
	// patience is how long to wait for what must come.
	patience = 30 * time.Second
)

func start(t testing.TB, dataDir string) *node.Node {
	settings := config.Config{DataDir: dataDir}
	must(t, cmp.Or(settings.Set("listen", "peer=0 http=0 kafka=0"), settings.Resolve()))
	n, err := node.Start(t.Context(), settings, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return n
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// fixture is a topic and one of its subscriptions.
type fixture struct {
	t testing.TB
	b *broker.Caller
	q broker.Queues
	broker.Sub
}

func newTopic(t testing.TB, b *broker.Caller, name string, partitions int32) fixture {
	t.Helper()
	_, err := b.CreateTopic(t.Context(), broker.TopicSpec{Name: name, Partitions: partitions})
	must(t, err)
	return fixture{t, b, b.Queues(), broker.Sub{TopicName: name}}
}

func newQueue(t testing.TB, b *broker.Caller, name string, terms catalog.Terms) fixture {
	t.Helper()
	sub, err := b.Queues().CreateQueue(t.Context(), broker.TopicSpec{Name: name}, terms)
	must(t, err)
	return fixture{t, b, b.Queues(), sub}
}

func (f fixture) subscribe(name string, terms catalog.Terms) fixture {
	f.t.Helper()
	var err error
	f.Sub, err = f.q.Create(f.t.Context(), f.TopicName, name, terms)
	must(f.t, err)
	return f
}

func (f fixture) topic() *catalog.Topic {
	topic, err := f.b.Topic(f.t.Context(), f.TopicName)
	must(f.t, err)
	return topic
}

// messages makes one of each word, with what precedes a colon as its key.
func messages(words string) (list []message.Message) {
	for word := range strings.FieldsSeq(words) {
		m := message.Message{Value: []byte(word)}
		if key, _, keyed := strings.Cut(word, ":"); keyed {
			m.Key = []byte(key)
		}
		list = append(list, m)
	}
	return list
}

func (f fixture) publish(words string) { f.send(messages(words)...) }

func (f fixture) send(list ...message.Message) {
	f.t.Helper()
	sent, err := f.b.Send(f.t.Context(), f.topic(), broker.AnyPartition, list)
	must(f.t, err)
	for _, s := range sent {
		must(f.t, s.Err)
	}
}

func (f fixture) source() broker.Source { return broker.Source{Topic: f.TopicName, Name: f.Name} }

func (f fixture) attach(who queue.Consumer) *broker.Link {
	f.t.Helper()
	link, err := f.q.Attach(f.t.Context(), f.source(), who)
	must(f.t, err)
	f.t.Cleanup(link.Detach)
	return link
}

// expect receives exactly these words, in this order.
func (f fixture) expect(words string) []queue.Delivery {
	f.t.Helper()
	return f.expectFrom(func(want queue.Want, wait time.Duration) ([]queue.Delivery, error) {
		return f.q.Receive(f.t.Context(), f.source(), queue.Consumer{}, want, wait)
	}, words)
}

func (f fixture) expectOn(link *broker.Link, words string) []queue.Delivery {
	f.t.Helper()
	return f.expectFrom(func(want queue.Want, wait time.Duration) ([]queue.Delivery, error) {
		return link.Receive(f.t.Context(), want, wait)
	}, words)
}

func (f fixture) expectFrom(receive func(queue.Want, time.Duration) ([]queue.Delivery, error), words string) (all []queue.Delivery) {
	f.t.Helper()
	want := strings.Fields(words)
	var got []string
	for first := true; first || len(all) < len(want); first = false {
		deliveries, err := receive(queue.Want{Messages: len(want) - len(all)}, time.Duration(min(1, len(want)))*patience)
		if must(f.t, err); len(deliveries) == 0 {
			break
		}
		for _, d := range deliveries {
			all, got = append(all, d), append(got, string(d.Value))
		}
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("received %q, want %q", got, want)
	}
	return all
}

func verdicts(outcome queue.Outcome, deliveries []queue.Delivery) (list []queue.Verdict) {
	for _, d := range deliveries {
		list = append(list, queue.Verdict{Receipt: d.Receipt, Outcome: outcome})
	}
	return list
}

func (f fixture) settle(outcome queue.Outcome, deliveries ...queue.Delivery) {
	f.t.Helper()
	must(f.t, f.q.Settle(f.t.Context(), verdicts(outcome, deliveries))...)
}

func (f fixture) status() queue.Status {
	f.t.Helper()
	status, err := f.q.Describe(f.t.Context(), f.Sub)
	if must(f.t, err); status.Partial {
		f.t.Fatalf("the status is partial: %+v", status)
	}
	return status
}

func (f fixture) wantCounts(want queue.Counts) {
	f.t.Helper()
	if got := f.status().Counts; got != want {
		f.t.Fatalf("the counts are %+v, want %+v", got, want)
	}
}

func (f fixture) awaitDeadLetters(n int) (letters []broker.DeadLetter) {
	f.t.Helper()
	eventually(f.t, "the dead letters arrived", func() bool {
		var err error
		letters, _, err = f.q.DeadLetters(f.t.Context(), f.Sub, queue.Browse{})
		must(f.t, err)
		return len(letters) == n
	})
	return letters
}
