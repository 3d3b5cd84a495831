package web_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestTracingOnThreeNodes(t *testing.T) {
	t.Parallel()
	c := startCollector(t)
	nodes := proc.Start(proc.NewCluster(t, 3, "--otlp-endpoint", c.url, "--webhook-allow", "127.0.0.1")...)
	var running sync.WaitGroup
	for name, test := range map[string]func(*rig){
		"EachSubscriptionTellsItsOwnStory":   tracingSubscriptions,
		"QueueThatDeletesStillTellsOfDeaths": tracingQueue,
		"TransactionsAreToldApart":           tracingTransactions,
		"CommandFindsAndEscapes":             tracingCommand,
		"SpansFollowAMessageToItsRedrive":    c.throughQueue,
		"SpansFollowKafkaClients":            c.throughKafka,
		"ContextReachesStreamsAndWebhooks":   c.throughPushes,
		"GoClientCarriesItsContext":          c.throughGoClient,
	} {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(newRig(t, nodes)) }) })
	}
	running.Wait()
	t.Run("StuckCollectorHoldsNobodyUp", func(t *testing.T) { c.whileStuck(newRig(t, nodes)) })
}

// awaitFates waits until every node says the same of a message: a state for each subscription.
func (r *rig) awaitFates(topic string, offset int64, want string) (fates map[string]api.Fate) {
	r.Helper()
	for _, node := range r.at {
		proc.Eventually(r, func() error {
			var got []string
			fates = map[string]api.Fate{}
			for _, f := range must(node.Trace(r.ctx, topic, 0, offset))(r).Subscriptions {
				fates[f.Name], got = f, append(got, f.Name+":"+f.State)
			}
			if strings.Join(got, " ") != want {
				return fmt.Errorf("got %+v, want %s", fates, want)
			}
			return nil
		})
	}
	return fates
}

func (r *rig) settle(d api.Delivery, v api.Verdict) {
	r.Helper()
	v.Receipt = d.Receipt
	r.equal(must(r.at[0].Settle(r.ctx, v))(r).Err(), nil)
}

func tracingSubscriptions(r *rig) {
	const hour = api.Duration(time.Hour)
	r.createTopic(1)
	topic, from := api.Source{Topic: r.name}, func(name string) api.Source { return api.Source{Topic: r.name, Name: name} }
	r.publish(topic, "order")
	for name, terms := range map[string]api.Terms{
		"acks": {}, "backs-off": {Backoff: hour, MaxBackoff: hour}, "holds": {Lease: hour}, "idles": {}, "late": {From: "end"}, "picky": {Selector: "key = 'x'"}, "rejects": {},
	} {
		must(r.at[0].Subscribe(r.ctx, r.name, api.NewSubscription{Name: name, Terms: terms}))(r)
	}
	r.settle(r.receive(from("acks")), api.Verdict{})
	r.settle(r.receive(from("backs-off")), api.Verdict{Outcome: api.Release})
	r.settle(r.receive(from("rejects")), api.Verdict{Outcome: api.Reject, Reason: "no such customer"})
	r.equal(len(must(r.at[1].Receive(r.ctx, from("holds"), api.Receive{Wait: long, Consumer: "worker-7"}))(r)), 1)
	admin := kadm.NewClient(r.kafka())
	for group, at := range map[string]int64{"tracing-ahead": 1, "tracing-behind": 0} {
		r.equal(admin.CommitAllOffsets(r.ctx, group, kadm.OffsetsList{{Topic: r.name, At: at, LeaderEpoch: -1}}.Offsets()), nil)
	}

	const others = "acks:acknowledged backs-off:delayed holds:leased idles:waiting late:settled picky:skipped"
	const groups = "tracing-ahead:acknowledged tracing-behind:waiting"
	var fates map[string]api.Fate
	proc.Eventually(r, func() error {
		if fates = r.awaitFates(r.name, 0, others+" rejects:dead "+groups); fates["rejects"].DeadLetter == nil {
			return fmt.Errorf("no letter yet in %+v", fates["rejects"])
		}
		return nil
	})
	held, dead := fates["holds"], fates["rejects"]
	r.equal([]any{held.Consumer, held.Deliveries, time.Until(held.Until) > time.Hour/2}, []any{"worker-7", 1, true})
	r.equal(time.Until(fates["backs-off"].Until) > time.Hour/2, true)
	r.equal([]any{dead.Reason, dead.Deliveries, dead.DeadLetter.Topic}, []any{"no such customer", 1, "dlq." + r.name + ".rejects"})
	letter := must(r.at[1].Trace(r.ctx, dead.DeadLetter.Topic, dead.DeadLetter.Partition, dead.DeadLetter.Offset))(r)
	r.equal(string(letter.Message.Value), "order")

	r.equal(must(r.at[0].Redrive(r.ctx, from("rejects"), "", 0, false))(r).Count, int64(1))
	r.awaitFates(r.name, 0, others+" rejects:waiting "+groups)

	// Nothing may pass for acknowledged that was only deleted.
	must(r.at[0].TrimTopic(r.ctx, r.name, api.Trim{Before: api.ToOffset, Offset: new(int64(1))}, false))(r)
	r.awaitFates(r.name, 0, "acks:settled backs-off:settled holds:settled idles:settled late:settled picky:settled rejects:settled "+
		"tracing-ahead:acknowledged tracing-behind:skipped")
	r.equal(must(r.at[2].Trace(r.ctx, r.name, 0, 0))(r).State, "deleted")

	_, err := r.at[0].Trace(r.ctx, r.name, 0, 1)
	r.refused(err, api.NotFound)
	_, err = r.at[0].Trace(r.ctx, r.name, 1, 0)
	r.refused(err, api.InvalidRequest)
	r.curl(400, 0, "GET", "/topics/"+r.name+"/messages/0/-1/trace", "")
	r.curl(400, 0, "GET", "/topics/"+r.name+"/traces", "")
	r.curl(404, 0, "GET", "/topics/no-such-topic/messages/0/0/trace", "")
}

func tracingQueue(r *rig) {
	r.create(api.Terms{})
	topic, large := "queue."+r.name, strings.Repeat("x", 300<<10)
	r.curl(201, 0, "POST", r.path+"/messages?id=it's", large)
	r.settle(r.receive(r.queue), api.Verdict{Outcome: api.Reject, Reason: "too long"})
	proc.Eventually(r, func() error {
		if state := must(r.at[0].Trace(r.ctx, topic, 0, 0))(r).State; state != "deleted" {
			return fmt.Errorf("it is still %s", state)
		}
		return nil
	})
	found := must(r.at[1].SearchTraces(r.ctx, topic, "it's", ""))(r).Traces
	r.equal(len(found), 1)
	r.equal([]string{found[0].Subscriptions[0].State, found[0].Subscriptions[0].Reason}, []string{"dead", "too long"})

	r.curl(201, 0, "POST", r.path+"/messages?delay=1h", large)
	r.equal(time.Until(r.awaitFates(topic, 1, "queue:delayed")["queue"].Until) > time.Hour/2, true)
	r.equal(must(r.at[0].Trace(r.ctx, topic, 0, 1))(r).Message.ValueBytes, len(large))
	r.publish(r.queue, "job")
	r.settle(r.receive(r.queue), api.Verdict{})
	r.awaitFates(topic, 2, "queue:acknowledged")
}

func tracingTransactions(r *rig) {
	r.createTopic(1)
	must(r.at[0].Subscribe(r.ctx, r.name, api.NewSubscription{Name: "s"}))(r)
	producer := r.kafka(kgo.TransactionalID(r.name))
	r.equal(producer.BeginTransaction(), nil)
	r.equal(producer.ProduceSync(r.ctx, kgo.StringRecord("maybe")).FirstErr(), nil)
	r.awaitFates(r.name, 0, "s:in-transaction")
	r.equal(must(r.at[1].Trace(r.ctx, r.name, 0, 0))(r).State, "uncommitted")
	r.equal(producer.EndTransaction(r.ctx, kgo.TryAbort), nil)
	r.awaitFates(r.name, 0, "")
	r.equal(must(r.at[1].Trace(r.ctx, r.name, 0, 0))(r).State, "aborted")
	r.equal(must(r.at[2].Trace(r.ctx, r.name, 0, 1))(r).State, "marker")
}

func tracingCommand(r *rig) {
	parent := newParent(true)
	r.create(api.Terms{Lease: api.Duration(time.Hour)})
	r.curl(201, 0, "POST", r.path+"/messages?id=job-17&key=%1b%5b2J", "red \x1b[31m", "traceparent: "+parent.header)
	r.publish(r.queue, "another")
	must(r.at[1].Receive(r.ctx, r.queue, api.Receive{Wait: long, Consumer: "bell\a"}))(r)
	run := func(args ...string) (string, error) {
		return proc.Run(r, "", append([]string{"trace", "--server", r.nodes[2].HTTP}, args...)...)
	}
	for _, args := range [][]string{
		{r.name + "/0/0"}, {"0/0", "-t", r.name}, {"job-17", "-t", r.name}, {parent.traceID, "-t", r.name}, {parent.header, "-t", "queue." + r.name},
	} {
		out := must(run(args...))(r)
		for _, want := range []string{"queue." + r.name + "/0/0", parent.traceID, `red \x1b[31m`, `\x1b[2J`, "leased", `to bell\a`} {
			if !strings.Contains(out, want) || strings.ContainsAny(out, "\x1b\a") || strings.Contains(out, "another") {
				r.Fatalf("%v printed, where %q was wanted:\n%s", args, want, out)
			}
		}
	}
	for want, args := range map[string][]string{
		"give --topic": {"job-17"}, "no message that": {"job-18", "-t", r.name}, "the next message will get 2": {r.name + "/0/9"},
	} {
		if _, err := run(args...); err == nil || !strings.Contains(err.Error(), want) {
			r.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}
