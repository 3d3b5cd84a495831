package cluster

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

const (
	hookSecret      = "a secret of some length"
	hookConcurrency = 2
)

// hook is a receiver that refuses "poison", and each other body's first attempt.
type hook struct {
	t *testing.T

	mu       sync.Mutex
	ids      map[string]string
	taken    map[string]bool
	inFlight int
	busiest  int
}

func (h *hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	raw, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	body, id, mac := string(raw), r.Header.Get("Webhook-Id"), hmac.New(sha256.New, []byte(hookSecret))
	fmt.Fprintf(mac, "%s.%s.%s", id, r.Header.Get("Webhook-Timestamp"), body)
	if r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) || r.Header.Get("Millrace-Key") != body {
		h.t.Errorf("%s came with %v", body, r.Header)
	}
	h.mu.Lock()
	h.inFlight++
	h.busiest = max(h.busiest, h.inFlight)
	h.mu.Unlock()
	time.Sleep(5 * time.Millisecond) // so that requests overlap if they may
	h.mu.Lock()
	defer h.mu.Unlock()
	h.inFlight--
	first, again := h.ids[body]
	if again && first != id {
		h.t.Errorf("%s came as %s and then as %s", body, first, id)
	}
	if h.ids[body] = id; again && body != "poison" {
		h.taken[body] = true
	} else {
		w.WriteHeader(http.StatusTeapot)
	}
}

func apiClient(t *testing.T, n *proc.Node) *api.Client {
	t.Helper()
	client, err := api.NewClient(n.HTTP, "public/default")
	must(t, err)
	return client
}

func TestWebhooksAndRepliesWorkAcrossACluster(t *testing.T) {
	t.Parallel()
	h := &hook{t: t, ids: map[string]string{}, taken: map[string]bool{}}
	receiver := httptest.NewServer(h)
	t.Cleanup(receiver.Close)
	nodes := proc.Start(proc.NewCluster(t, 3, "--webhook-allow", "127.0.0.1")...)
	requestAndReply(t, nodes[0], nodes[1])

	client, jobs := apiClient(t, nodes[0]), api.Source{Queue: "jobs"}
	created, err := client.CreateQueue(patient(t), api.NewQueue{NewTopic: api.NewTopic{Name: jobs.Queue}, Terms: api.Terms{
		MaxDeliveries: 4, Backoff: api.Duration(time.Millisecond),
		Webhook: &api.Webhook{URL: receiver.URL, Secret: hookSecret, Concurrency: hookConcurrency},
	}})
	must(t, err)
	push := func(bodies ...string) {
		t.Helper()
		var batch api.Batch
		for _, body := range bodies {
			batch.Messages = append(batch.Messages, api.NewMessage{Message: api.Message{ID: body, Key: api.Bytes(body), Value: api.Bytes(body)}})
		}
		proc.Eventually(t, func() error {
			result, err := client.Publish(patient(t), jobs, batch)
			if err == nil && result.Failed > 0 {
				err = fmt.Errorf("%d were not published", result.Failed)
			}
			return err
		})
		proc.Eventually(t, func() error {
			queue, err := client.Queue(patient(t), jobs)
			if err == nil && (queue.Partial || queue.Backlog > 0) {
				err = fmt.Errorf("the queue is %+v", queue)
			}
			return err
		})
		h.mu.Lock()
		defer h.mu.Unlock()
		if i := slices.IndexFunc(bodies, func(body string) bool { return !h.taken[body] && body != "poison" }); i >= 0 || h.busiest > hookConcurrency {
			t.Fatalf("the hook took %v, with up to %d at once", h.taken, h.busiest)
		}
	}
	push("poison", "a", "b", "c", "d", "e", "f")
	dead, err := client.DeadLetters(patient(t), jobs, api.Browse{})
	if must(t, err); len(dead.Messages) != 1 || dead.Messages[0].Deliveries != 4 || !strings.Contains(dead.Messages[0].Reason, "answered 418") {
		t.Fatalf("the dead letters are %+v", dead.Messages)
	}

	topics, err := kadm.NewClient(connect(t, proc.Seeds(nodes...))).ListTopics(patient(t), "queue.jobs")
	must(t, err)
	pusher := slices.IndexFunc(nodes, func(n *proc.Node) bool { return idOf(t, n) == fmt.Sprint(topics["queue.jobs"].Partitions[0].Leader) })
	nodes[pusher].Kill()
	client = apiClient(t, nodes[(pusher+1)%len(nodes)])
	push("g", "h", "i")

	listed, err := client.Queues(patient(t), "", "")
	must(t, err)
	shown, err := json.Marshal([]any{created, listed})
	if must(t, err); strings.Contains(string(shown)+nodes[0].Log()+nodes[1].Log()+nodes[2].Log(), hookSecret) {
		t.Error("the secret is in a listing or a log")
	}
}

// postRaw does as curl would, and returns the status and the answer.
func postRaw(n *proc.Node, path, body string) string {
	response, err := http.Post("http://"+n.HTTP+"/v1/namespaces/public/default"+path, "text/plain", strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.Status, " ", string(answer), err)
}

// requestAndReply has a request made through one node answered through another.
func requestAndReply(t *testing.T, caller, worker *proc.Node) {
	sums := api.Source{Queue: "sums"}
	_, err := apiClient(t, caller).CreateQueue(patient(t), api.NewQueue{NewTopic: api.NewTopic{Name: sums.Queue}})
	must(t, err)
	wantText(t, postRaw(caller, "/queues/sums/requests?wait=1ms", "unheard"), "504 ", "no_reply")
	answered := make(chan string, 1)
	go func() { answered <- postRaw(caller, "/queues/sums/requests?wait=30s", "2+2") }()

	// The first request has expired, so nobody works on it.
	got, err := apiClient(t, worker).Receive(patient(t), sums, api.Receive{Wait: api.Duration(api.MaxWait)})
	if must(t, err); len(got) != 1 || string(got[0].Value) != "2+2" {
		t.Fatalf("the worker got %+v", got)
	}
	wantText(t, postRaw(worker, "/replies/"+got[0].ReplyTo, "four"), "200 ")
	wantText(t, <-answered, "200 ", `"value":"four"`)
	wantText(t, postRaw(worker, "/replies/"+got[0].ReplyTo, "late"), "404 ", "unknown_address")
}
