// Package web_test uses queues through the HTTP API and the Go client, on three nodes.
package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

const (
	namespace = "public/default"
	long      = api.Duration(api.MaxWait)
	// brief is a wait in which nothing may come.
	brief = 200 * time.Millisecond
)

func TestOnThreeNodes(t *testing.T) {
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	t.Run("TrafficIsMeasured", func(t *testing.T) { measuring(newRig(t, nodes)) })
	// These fill the cores, and under the race detector would have the nodes answer others with 503.
	t.Run("TopicIsReadAndSearched", func(t *testing.T) { peeking(newRig(t, nodes)) })
	t.Run("LargeMessagesAreCut", func(t *testing.T) { peekingAtLargeMessages(newRig(t, nodes)) })
	t.Run("all", func(t *testing.T) {
		// They mostly wait, so they run at once however few cores there are.
		var running sync.WaitGroup
		idle := make(chan struct{})
		flooded := sync.OnceFunc(func() { close(idle) })
		running.Go(func() {
			defer flooded()
			t.Run("ConsumerThatNeverReadsIsDropped", func(t *testing.T) { neverReads(newRig(t, nodes), flooded) })
		})
		<-idle
		for name, test := range map[string]func(*rig){
			"PlainHTTPPublishesReceivesAndAcknowledges": plainHTTP,
			"BatchKeepsEveryByte":                       batches,
			"PublishIsConditional":                      conditions,
			"DelayedMessageCanBeCancelled":              cancelling,
			"DeadLettersAreShownAndRedriven":            deadLetters,
			"BacklogIsOperated":                         operating,
			"PatternReadsMatchingTopics":                patterns,
			"BadInputNamesItsCause":                     badInput,
			"EventsStayWithinCredit":                    events,
			"WatchNeedsNoSubscription":                  watching,
			"SocketStaysWithinCredit":                   socket,
			"BadFrameEndsTheSocket":                     badFrame,
			"AtMostOnceNeedsNoCredit":                   atMostOnce,
			"OtherOriginLeasesNothing":                  otherOrigin,
			"AcknowledgementFollowsItsTransaction":      inTransaction,
			"GoClient":                                  goClient,
		} {
			running.Go(func() {
				t.Run(name, func(t *testing.T) {
					test(newRig(t, nodes))
				})
			})
		}
		running.Wait()
	})
	t.Run("StreamOutlastsItsOwner", func(t *testing.T) { ownerStops(newRig(t, nodes)) })
}

// rig has shorthand for a queue that is named after its test.
type rig struct {
	*testing.T
	ctx   context.Context
	nodes []*proc.Node
	at    []*api.Client
	name  string
	queue api.Source
	path  string
}

func newRig(t *testing.T, nodes []*proc.Node) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*proc.Patience)
	t.Cleanup(cancel)
	name := t.Name()[strings.LastIndexByte(t.Name(), '/')+1:]
	r := &rig{T: t, ctx: ctx, nodes: nodes, name: name, queue: api.Source{Queue: name}, path: "/queues/" + name}
	for _, n := range nodes {
		r.at = append(r.at, must(api.NewClient(n.HTTP, namespace))(r))
	}
	return r
}

func must[T any](value T, err error) func(*rig) T {
	return func(r *rig) T {
		r.Helper()
		r.equal(err, nil)
		return value
	}
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

func (r *rig) refused(err error, code api.Code) {
	r.Helper()
	if !api.HasCode(err, code) {
		r.Fatalf("got %v, want %s", err, code)
	}
}

func (r *rig) create(terms api.Terms, values ...string) {
	r.Helper()
	must(r.at[0].CreateQueue(r.ctx, api.NewQueue{NewTopic: api.NewTopic{Name: r.name}, Terms: terms}))(r)
	if len(values) > 0 {
		r.publish(r.queue, values...)
	}
}

func (r *rig) publish(to api.Source, values ...string) {
	r.Helper()
	var batch api.Batch
	for _, value := range values {
		batch.Messages = append(batch.Messages, api.NewMessage{Message: api.Message{Value: api.Bytes(value)}})
	}
	r.equal(must(r.at[1].Publish(r.ctx, to, batch))(r).Failed, 0)
}

func (r *rig) receive(from api.Source) api.Delivery {
	r.Helper()
	got := must(r.at[2].Receive(r.ctx, from, api.Receive{Wait: long}))(r)
	r.equal(len(got), 1)
	return got[0]
}

func (r *rig) awaitCounts(backlog, leased int64) {
	r.Helper()
	proc.Eventually(r, func() error {
		if q := must(r.at[0].Queue(r.ctx, r.queue))(r); q.Backlog != backlog || q.Leased != leased {
			return fmt.Errorf("got %+v, want a backlog of %d with %d leased", q.Counts, backlog, leased)
		}
		return nil
	})
}

func (r *rig) url(node int, path string) string {
	return "http://" + r.nodes[node].HTTP + "/v1/namespaces/" + namespace + path
}

// open makes a request as curl would, and leaves its answer unread.
func (r *rig) open(node int, method, path, body string, headers ...string) (int, io.ReadCloser) {
	r.Helper()
	req := must(http.NewRequestWithContext(r.ctx, method, r.url(node, path), strings.NewReader(body)))(r)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	resp := must(http.DefaultClient.Do(req))(r) //nolint:bodyclose // The cleanup does.
	r.Cleanup(func() { resp.Body.Close() })
	return resp.StatusCode, resp.Body
}

// curl checks the status, and returns the answer without any type of the API's.
func (r *rig) curl(status, node int, method, path, body string, headers ...string) (answer map[string]any) {
	r.Helper()
	got, reader := r.open(node, method, path, body, headers...)
	if err := json.NewDecoder(reader).Decode(&answer); err != nil || got != status {
		r.Fatalf("%s %s: %d %v (%v), want %d", method, path, got, answer, err, status)
	}
	return answer
}

const asJSON = "Content-Type: application/json"
