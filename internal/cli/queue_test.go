package cli_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/millracetest"
)

// standing is the part of a queue's or subscription's JSON that these tests read.
type standing struct {
	Backlog, Delayed int64
}

func (s shell) standing(command string) standing {
	s.t.Helper()
	return decodeAll[standing](s.t, s.run(command+" -o json"))[0]
}

// values returns the values of the messages that a command prints as JSON.
func (s shell) values(command string) string {
	s.t.Helper()
	var values []string
	for _, m := range decodeAll[printedMessage](s.t, s.run(command+" -o json")) {
		values = append(values, *m.Value)
	}
	return strings.Join(values, " ")
}

func (s shell) holds(command, want string) {
	s.t.Helper()
	if got := s.values(command); got != want {
		s.t.Errorf("%s has %q, want %q", command, got, want)
	}
}

// reject makes dead letters of a subscription's next messages, as an application would.
func (s shell) reject(topic, name string, count int, reason string) {
	s.t.Helper()
	client, err := api.NewClient(s.server, "public/default")
	s.must(err)
	for range count {
		got, err := client.Receive(s.t.Context(), api.Source{Topic: topic, Name: name}, api.Receive{Wait: api.Duration(api.MaxWait / 2)})
		s.must(err)
		settled, err := client.Settle(s.t.Context(), api.Verdict{Receipt: got[0].Receipt, Outcome: api.Reject, Reason: reason})
		s.must(errors.Join(err, settled.Err()))
	}
}

func TestQueueDeliversByPriorityAndTime(t *testing.T) {
	sh := newShell(t)
	sh.run("queue create jobs --lease 1m")
	sh.fails("", "queue create jobs", 1, "exists")
	sh.pipe("low\n", "produce jobs --priority 0")
	sh.pipe("a\nb\n", "produce queue.jobs -H kind=letter")
	sh.pipe("later\n", "produce jobs --delay 1h --priority 9")
	sh.pipe("urgent\n", "produce jobs --priority 9")
	sh.fails("", "topic describe jobs", 1, "no such topic")

	sh.holds("queue browse jobs", "low a b later urgent")
	sh.holds("queue browse jobs --where kind='letter' -n 1", "a")
	wantMentions(t, sh.run("queue browse jobs"), "delayed", "urgent")
	wantMentions(t, sh.run("queue list"), "jobs")
	wantMentions(t, sh.run("queue describe jobs"), "1m0s", "BACKLOG")
	wantMentions(t, sh.run("__complete queue purge j"), "jobs\n")

	sh.prints("consume jobs --sub queue --where value='b' --until end", "b\n")
	sh.prints("consume jobs --sub workers -n 1", "urgent\n")
	sh.prints("consume queue.jobs --sub queue --until end", "a\nlow\n")
	if got := sh.standing("queue describe jobs"); got.Backlog != 1 || got.Delayed != 1 {
		t.Errorf("the queue is %+v, want only the delayed message", got)
	}
	sh.pipe("stale\n", "produce jobs --ttl 1ms")
	sh.pipe("soon\n", "produce jobs --delay 300ms")
	sh.prints("consume jobs --sub queue --where value='soon' -n 1", "soon\n")
	sh.prints("consume jobs --sub queue --until end", "")

	_, plan, _ := sh.try("", "queue purge jobs --dry-run --yes")
	wantMentions(t, plan, "would delete 1 message")
	sh.fails("y\n", "queue purge jobs", 1, "--yes")
	sh.holds("queue browse jobs", "later")
	sh.run("queue purge jobs --yes")
	sh.holds("queue browse jobs", "")
	sh.fails("y\n", "queue delete jobs", 1, "--yes")
	sh.run("queue delete jobs --dry-run")
	sh.run("queue delete jobs --yes")
	sh.prints("queue list -o json", "")
	sh.fails("", "queue describe jobs", 1, "jobs")
}

func TestSubscriptionIsPausedSkippedAndMoved(t *testing.T) {
	sh := newShell(t)
	sh.pipe("1\n2\n3\n4\n5\n6\n", "produce t")
	sh.prints("consume t --where value>4 --until end", "5\n6\n")
	sh.run("sub create big --topic t --where value>2")
	sh.run("sub create one --topic t --type exclusive --from 4")
	sh.prints("consume t --sub one --until end", "5\n6\n")
	sh.prints("consume t --sub new --from 5 -n 1", "6\n")
	sh.run("consume t --group kafka -n 1")
	wantMentions(t, sh.run("sub list"), "big", "shared", "exclusive", "kafka-group")

	sh.run("sub pause big")
	wantMentions(t, sh.run("sub describe big"), "paused", "value > 2")
	sh.prints("consume t --sub big --until end", "")
	sh.run("sub resume big")
	sh.prints("consume t --sub big -n 1", "3\n")
	sh.fails("y\n", "sub skip big -n 2", 1, "--yes")
	sh.run("sub skip big -n 2 --dry-run")
	sh.holds("sub browse big", "4 5 6")
	sh.run("sub skip big -n 2 --yes")
	sh.prints("consume t --sub big --until end", "6\n")
	sh.fails("y\n", "sub seek big --to 4", 1, "--yes")
	sh.run("sub seek big --to 4 --yes")
	sh.prints("consume t --sub big --until end", "5\n6\n")
	sh.fails("", "sub pause kafka", 1, "Kafka group")

	// A name is a subscription's only within its topic.
	sh.run("topic create u")
	sh.run("sub create big --topic u")
	sh.fails("", "sub delete big --yes", 1, "t, u", "--topic")
	sh.fails("y\n", "sub delete big --topic u", 1, "--yes")
	sh.run("sub delete big --topic u --yes")
	sh.run("sub alter big --lease 5s")
	wantMentions(t, sh.run("sub describe big"), "5s")
}

func TestPatternSubscribesToEveryMatchingTopic(t *testing.T) {
	sh := newShell(t)
	for _, topic := range []string{"eu.a", "eu.b", "us.a"} {
		sh.pipe(topic+"\n", "produce "+topic)
	}
	sh.run(`sub create audit --pattern eu\..*`)
	sh.await("sub list audit -o json", func(out string) bool { return strings.Contains(out, "eu.a") && strings.Contains(out, "eu.b") })
	sh.run("sub pause audit")
	sh.prints("consume eu.b --sub audit --until end", "")
	sh.run("sub resume audit")
	sh.prints("consume eu.b --sub audit --until end", "eu.b\n")
	sh.run("sub delete audit --yes")
	sh.await("sub list -o json", func(out string) bool { return out == "" })
}

func TestDeadLettersAreShownAndRedriven(t *testing.T) {
	sh := newShell(t)
	sh.pipe("a\nb\nc\n", "produce t")
	sh.run("sub create failing --topic t")
	sh.prints("consume t --sub other --until end", "a\nb\nc\n")
	sh.prints("dlq list -o json", "")
	sh.reject("t", "failing", 3, "no such customer")
	sh.await("dlq peek failing -o json", func(out string) bool { return strings.Count(out, "\n") == 3 })

	wantMentions(t, strings.Join(strings.Fields(sh.run("dlq list")), " "), "failing t 3")
	wantMentions(t, sh.run("dlq peek failing"), "no such customer")
	sh.holds("dlq peek failing --where value='b'", "b")
	_, plan, _ := sh.try("", "dlq redrive failing --dry-run")
	wantMentions(t, plan, "3 dead letters")
	sh.fails("y\n", "dlq redrive failing", 1, "--yes")
	sh.run("dlq redrive failing --where value='b' --yes")
	sh.prints("consume t --sub failing -n 1", "b\n")
	sh.run("dlq redrive failing --yes")
	got := strings.Fields(sh.run("consume t --sub failing -n 2"))
	if slices.Sort(got); !slices.Equal(got, []string{"a", "c"}) {
		t.Errorf("the rest came back as %v", got)
	}
	sh.prints("consume t --sub other --until end", "")
	sh.prints("dlq list -o json", "")
}

func TestConsumeTakesNoMoreThanItPrints(t *testing.T) {
	sh := newShell(t)
	sh.pipe("1\n2\n3\n", "produce t")
	for name, terms := range map[string]string{"alone": "--type exclusive --max-deliveries 1", "once": "--at-most-once"} {
		sh.run("sub create " + name + " --topic t " + terms)
		for _, want := range []string{"1\n", "2\n"} {
			sh.prints("consume t -n 1 --sub "+name, want)
		}
	}
	first := sh.start("consume t --sub alone")
	first.expect("3\n")
	wantMentions(t, sh.run("sub describe alone"), "millrace-cli-")
	sh.fails("", "consume t --sub alone -n 1", 1, "exclusive")
	first.interrupt()
	sh.must(first.wait())
}

func TestWebhookIsSetAndRemoved(t *testing.T) {
	t.Parallel()
	signatures := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case signatures <- r.Header.Get("Webhook-Signature"):
		default:
		}
	}))
	defer receiver.Close()
	sh := shell{t, millracetest.StartWith(t, millrace.Config{WebhookAllow: []string{"127.0.0.1"}}).HTTPURL()}
	sh.run("queue create hooks --webhook " + receiver.URL + " --webhook-secret-file " + sh.file("a secret of some length\n"))
	sh.pipe("x\n", "produce hooks")
	sh.await("queue browse hooks -o json", func(out string) bool { return out == "" })
	wantMentions(t, <-signatures, "v1,")
	wantMentions(t, sh.run("queue describe hooks"), receiver.URL)
	if out := sh.run("sub alter hooks --webhook="); strings.Contains(out, "webhook") {
		t.Errorf("the webhook is still there:\n%s", out)
	}
}
