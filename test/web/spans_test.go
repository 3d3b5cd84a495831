package web_test

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/trace"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/millrace-io/millrace/client"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/tracing"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// collector receives OTLP/HTTP, and keeps each span's fields and attributes by trace id.
type collector struct {
	url   string
	stuck atomic.Bool

	mu    sync.Mutex
	spans map[string][]map[string]string
}

func startCollector(t *testing.T) *collector {
	c := &collector{spans: map[string][]map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request otlp.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		if err != nil || c.stuck.Load() {
			<-r.Context().Done()
		} else if err := proto.Unmarshal(body, &request); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("the collector got %s: %v", r.URL.Path, err)
		}
		c.keep(&request)
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *collector) keep(request *otlp.ExportTraceServiceRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				span := map[string]string{"name": s.Name, "parent": hex.EncodeToString(s.ParentSpanId), "state": s.TraceState, "error": s.Status.GetMessage()}
				for _, a := range slices.Concat(resource.Resource.Attributes, s.Attributes) {
					if span[a.Key] = a.Value.GetStringValue(); span[a.Key] == "" {
						span[a.Key] = fmt.Sprint(a.Value.GetIntValue())
					}
				}
				id := hex.EncodeToString(s.TraceId)
				c.spans[id] = append(c.spans[id], span)
			}
		}
	}
}

func (c *collector) of(p parent) []map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans[p.traceID])
}

// await waits until a trace's spans in a topic are just these, each an operation, an
// offset and any outcome. It returns them by that text.
func (c *collector) await(r *rig, p parent, topic string, want ...string) map[string]map[string]string {
	r.Helper()
	spans := map[string]map[string]string{}
	proc.Eventually(r, func() error {
		var got []string
		for _, s := range c.of(p) {
			r.equal([]string{s["parent"], s["service.name"], s["millrace.namespace"]}, []string{p.spanID, "millrace", namespace})
			if operation, here := strings.CutSuffix(s["name"], " "+topic); here {
				text := strings.TrimSpace(operation + " " + s["millrace.offset"] + " " + s["millrace.outcome"])
				spans[text], got = s, append(got, text)
			}
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("got the spans %q, want %q", got, want)
		}
		return nil
	})
	return spans
}

type parent struct{ traceID, spanID, header string }

func newParent(sampled bool) parent {
	var ids [24]byte
	rand.Read(ids[:])
	p := parent{traceID: hex.EncodeToString(ids[:16]), spanID: hex.EncodeToString(ids[16:])}
	p.header = "00-" + p.traceID + "-" + p.spanID + map[bool]string{false: "-00", true: "-01"}[sampled]
	return p
}

func traceHeaders(p parent) []api.Header {
	return []api.Header{{Name: "traceparent", Value: api.Bytes(p.header)}, {Name: "tracestate", Value: api.Bytes("a=1,b=2")}}
}

func (r *rig) publishTraced(p parent, query string) {
	r.Helper()
	r.curl(201, 1, "POST", r.path+"/messages"+query, "job", "traceparent: "+p.header, "tracestate: a=1", "tracestate: b=2")
}

func (c *collector) throughQueue(r *rig) {
	p, topic := newParent(true), "queue."+r.name
	r.create(api.Terms{Lease: api.Duration(time.Hour)})
	r.publishTraced(p, "?id=%ff") // which is not UTF-8
	r.publishTraced(p, "?id=%ff")
	must(r.at[1].Receive(r.ctx, r.queue, api.Receive{Wait: long, Lease: api.Duration(time.Millisecond)}))(r)
	r.settle(r.receive(r.queue), api.Verdict{Outcome: api.Reject, Reason: "no such customer"})
	proc.Eventually(r, func() error {
		if must(r.at[0].Redrive(r.ctx, r.queue, "", 0, false))(r).Count == 0 {
			return fmt.Errorf("%s has no dead letter", r.name)
		}
		return nil
	})
	again := r.receive(r.queue)
	r.equal(again.Headers, traceHeaders(p))
	r.settle(again, api.Verdict{})

	spans := c.await(r, p, topic, "store 0 stored", "store 0 duplicate", "deliver 0", "settle 0 timed-out", "deliver 0", "settle 0 rejected",
		"dead-letter 0", "store 1 stored", "deliver 1", "settle 1 accepted")
	dead := spans["dead-letter 0"]
	r.equal([]string{dead["error"], dead["millrace.deliveries"], dead["messaging.destination.subscription.name"], dead["state"]},
		[]string{"no such customer", "2", "queue", "a=1,b=2"})
	c.await(r, p, "dlq."+topic+".queue", "store 0 stored", "deliver 0", "settle 0 accepted")
}

func (c *collector) throughKafka(r *rig) {
	sampled, unsampled := newParent(true), newParent(false)
	r.createTopic(1)
	must(r.at[0].Subscribe(r.ctx, r.name, api.NewSubscription{Name: r.name}))(r)
	producer := r.kafka(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ManualFlushing())
	headers := []string{sampled.header, unsampled.header, strings.ToUpper(sampled.header), sampled.header + "-", sampled.header}
	for _, header := range headers {
		record := kgo.StringRecord(strings.Repeat("so that it is compressed ", 20))
		record.Headers = []kgo.RecordHeader{{Key: "traceparent", Value: []byte(header)}}
		producer.Produce(r.ctx, record, nil)
	}
	r.equal(producer.Flush(r.ctx), nil)

	// This reader is sent the whole batch, and leaves out the first message.
	reader := r.kafka(kgo.ClientID("reader"), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.name: {0: kgo.NewOffset().At(1)}}))
	records := reader.PollFetches(r.ctx).Records()
	r.equal(len(records), len(headers)-1)
	for i, record := range records {
		r.equal(string(record.Headers[0].Value), headers[i+1])
	}
	r.equal(c.await(r, sampled, r.name, "store 0 stored", "store 4 stored", "deliver 4")["deliver 4"]["millrace.consumer"], "reader")

	r.settle(r.receive(api.Source{Topic: r.name, Name: r.name}), api.Verdict{})
	sharer := r.kafka(kgo.ShareGroup(r.name), kgo.ConsumeTopics(r.name))
	records = sharer.PollFetches(r.ctx).Records()
	r.equal(len(records), len(headers)-1)
	for _, record := range records {
		record.Ack(kgo.AckAccept)
	}
	r.equal(sharer.FlushAcks(r.ctx), nil)
	c.await(r, sampled, r.name, "store 0 stored", "store 4 stored", "deliver 4", "deliver 0", "settle 0 accepted", "deliver 4", "settle 4 accepted")
	r.equal(len(c.of(unsampled)), 0)
}

func (c *collector) throughPushes(r *rig) {
	p, topic, pushed := newParent(true), "queue."+r.name, make(chan http.Header, 2)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { pushed <- request.Header }))
	defer hook.Close()
	r.create(api.Terms{})
	for name, terms := range map[string]api.Terms{"events": {}, "hook": {Webhook: &api.Webhook{URL: hook.URL, Concurrency: 1}}} {
		must(r.at[0].Subscribe(r.ctx, topic, api.NewSubscription{Name: name, Terms: terms}))(r)
	}
	r.publishTraced(p, "")
	// A message's own header is kept, whatever it is, and a request's is taken only if it is valid.
	r.publishTraced(p, "?header=traceparent=a%0d%0aX-Evil:1")
	r.curl(201, 0, "POST", "/topics/"+r.name+"/messages", "job", "traceparent: 00-"+strings.Repeat("0", 32)+"-"+p.spanID+"-01")
	r.equal(must(r.at[0].Trace(r.ctx, r.name, 0, 0))(r).Message.Headers, []api.Header(nil))

	var event api.Delivery
	next, _ := r.listen("/topics/" + topic + "/subscriptions/events/events?autoAck=true")
	next(&event)
	r.equal(event.Headers, traceHeaders(p))
	framed := must(r.stream(api.StreamOptions{Lease: api.Duration(time.Hour)}).Next(r.ctx))(r)
	r.equal(framed.Headers, traceHeaders(p))
	r.settle(framed, api.Verdict{})
	for _, want := range [][]string{{p.header, "a=1,b=2", ""}, {"", "", ""}} {
		select {
		case header := <-pushed:
			r.equal([]string{header.Get("Traceparent"), header.Get("Tracestate"), header.Get("X-Evil")}, want)
		case <-r.ctx.Done():
			r.Fatal("the webhook was not called")
		}
	}
	c.await(r, p, topic, append(slices.Repeat([]string{"deliver 0", "settle 0 accepted"}, 3), "store 0 stored")...)
}

func (c *collector) throughGoClient(r *rig) {
	p := newParent(true)
	mill := must(client.New(client.Config{Server: r.nodes[0].HTTP}))(r)
	defer mill.Close()
	jobs, span := must(mill.EnsureQueue(r.ctx, r.name, client.Terms{}))(r), tracing.Parse([]byte(p.header))
	must(jobs.Publish(trace.ContextWithSpanContext(r.ctx, span), client.Message{Value: []byte("job")}))(r)
	got := must(jobs.Receive(r.ctx, api.MaxWait, client.Options{Lease: time.Hour}))(r)
	r.equal(trace.SpanContextFromContext(got[0].Context(r.ctx)).Equal(span), true)
	c.await(r, p, "queue."+r.name, "store 0 stored", "deliver 0")
}

// whileStuck publishes more than a node can hold spans for. If any waited for the
// collector there would be no end to it, and nothing would be dropped.
func (c *collector) whileStuck(r *rig) {
	c.stuck.Store(true)
	r.createTopic(1)
	batch := api.Batch{Messages: slices.Repeat([]api.NewMessage{{Message: api.Message{Headers: traceHeaders(newParent(true))}}}, tracing.MaxQueued)}
	for range 2 {
		r.equal(must(r.at[0].Publish(r.ctx, api.Source{Topic: r.name}, batch))(r).Failed, 0)
	}
	dropped := regexp.MustCompile(`millrace_trace_spans_total{outcome="dropped"} [1-9]`)
	owner := slices.IndexFunc(r.nodes, func(n *proc.Node) bool {
		_, metrics, err := n.Get("/metrics")
		return err == nil && dropped.MatchString(metrics)
	})
	if owner < 0 {
		r.Fatal("no node has counted a dropped span")
	}
	r.nodes[owner].Stop()
}
