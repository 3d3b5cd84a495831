package web_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// listen returns a way to get the data of each event.
func (r *rig) listen(path string) (next func(into any), stop func() error) {
	r.Helper()
	status, body := r.open(1, "GET", path, "")
	r.equal(status, 200)
	lines := bufio.NewScanner(body)
	return func(into any) {
		r.Helper()
		for lines.Scan() {
			if data, found := strings.CutPrefix(lines.Text(), "data: "); found {
				r.equal(json.Unmarshal([]byte(data), into), nil)
				return
			}
		}
		r.Fatalf("the stream has ended: %v", lines.Err())
	}, body.Close
}

func events(r *rig) {
	r.create(api.Terms{Lease: api.Duration(time.Hour)}, "a\n\nb", "b", "c", "d", "e")
	next, stop := r.listen(r.path + "/events?credit=2")
	var first, later api.Delivery
	next(&first)
	next(&later)
	r.equal(string(first.Value), "a\n\nb")
	time.Sleep(brief)
	r.awaitCounts(5, 2)
	r.curl(200, 1, "POST", "/receipts/"+first.Receipt+"/ack", "")
	next(&later)
	r.equal(string(later.Value), "c")
	r.awaitCounts(4, 2)
	r.equal(stop(), nil)
	r.awaitCounts(4, 0)

	next, _ = r.listen(r.path + "/events?credit=2&autoAck=true")
	for range 4 {
		next(&later)
	}
	r.awaitCounts(0, 0)
	must(r.at[0].Delete(r.ctx, r.queue, false))(r)
	var failure api.Failure
	next(&failure)
	r.refused(failure.Error, api.UnknownSubscription)
}

func watching(r *rig) {
	topic := api.Source{Topic: r.name}
	r.publish(topic, "old")
	next, _ := r.listen("/events?autoAck=true&topic=" + r.name)
	r.publish(topic, "new")
	var d api.Delivery
	next(&d)
	r.equal(string(d.Value), "new")
	next, _ = r.listen("/events?from=start&pattern=" + r.name + ".*")
	next(&d)
	r.equal(string(d.Value), "old")
	r.equal(len(must(r.at[0].TopicSubscriptions(r.ctx, r.name, ""))(r).Queues), 0)
}

func (r *rig) stream(o api.StreamOptions) *api.Stream {
	r.Helper()
	s := must(r.at[1].Stream(r.ctx, r.queue, o))(r)
	r.Cleanup(s.Close)
	return s
}

func socket(r *rig) {
	r.create(api.Terms{Type: "exclusive", Lease: api.Duration(time.Hour)}, "a", "b", "c", "d", "e")
	s := r.stream(api.StreamOptions{Credit: 2, Consumer: "only"})
	_, err := r.at[2].Stream(r.ctx, r.queue, api.StreamOptions{})
	r.refused(err, api.SubscriptionActive)
	r.equal(must(r.at[0].Queue(r.ctx, r.queue))(r).Consumers[0].ID, "only")

	must(s.Next(r.ctx))(r)
	second := must(s.Next(r.ctx))(r)
	soon, cancel := context.WithTimeout(r.ctx, brief)
	defer cancel()
	_, err = s.Next(soon)
	r.equal(err, context.DeadlineExceeded)
	r.equal(must(s.Settle(r.ctx, api.Verdict{Receipt: second.Receipt, Outcome: api.AckThrough}))(r).Settled, 1)
	r.awaitCounts(3, 2)
	s.Close()
	r.equal(must(r.at[0].Queue(r.ctx, r.queue))(r).Leased, int64(0))

	// A lease that ends gives its credit back.
	s = r.stream(api.StreamOptions{Credit: 1, Lease: api.Duration(brief)})
	must(s.Next(r.ctx))(r)
	must(s.Next(r.ctx))(r)
}

func badFrame(r *rig) {
	r.create(api.Terms{})
	for frame, code := range map[string]api.Code{`{"ack":"x"}`: api.InvalidRequest, strings.Repeat(" ", 1<<20+1): api.BodyTooLarge} {
		conn, _, err := websocket.Dial(r.ctx, r.url(0, r.path+"/socket"), nil) //nolint:bodyclose // Dial closes it.
		r.equal(err, nil)
		r.equal(conn.Write(r.ctx, websocket.MessageText, []byte(frame)), nil)
		var answer api.Frame
		r.equal(wsjson.Read(r.ctx, conn, &answer), nil)
		r.refused(answer.Error, code)
		_ = conn.CloseNow()
	}
}

func atMostOnce(r *rig) {
	r.create(api.Terms{AtMostOnce: true, Lease: api.Duration(time.Hour)}, "a", "b", "c")
	s := r.stream(api.StreamOptions{Credit: 1})
	for _, want := range []string{"a", "b", "c"} {
		d := must(s.Next(r.ctx))(r)
		r.equal([]string{string(d.Value), d.Receipt}, []string{want, ""})
	}
	r.awaitCounts(0, 0)
}

// With autoAck no credit holds the stream back, but only the connection.
// neverReads calls flooded once it only waits.
func neverReads(r *rig, flooded func()) {
	const count = 24
	r.create(api.Terms{})
	for range count {
		r.curl(201, 0, "POST", r.path+"/messages", strings.Repeat("x", 1_000_000))
	}
	r.listen(r.path + "/events?autoAck=true")
	flooded()
	var q api.Queue
	proc.Eventually(r, func() error {
		time.Sleep(brief)
		if q = must(r.at[0].Queue(r.ctx, r.queue))(r); q.Leased > 1 {
			r.Fatalf("a consumer that reads nothing holds %d messages", q.Leased)
		}
		if len(q.Consumers) > 0 {
			return fmt.Errorf("it is still attached: %+v", q.Counts)
		}
		return nil
	})
	if q.Backlog == 0 || q.Leased != 0 {
		r.Fatalf("the server took what it could not send: %+v", q.Counts)
	}
}

func otherOrigin(r *rig) {
	r.create(api.Terms{}, "private")
	for _, header := range []string{"Origin: http://other.example", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "User-Agent: Mozilla/5.0"} {
		r.curl(403, 0, "GET", r.path+"/events", "", header)
	}
	status, _ := r.open(0, "HEAD", r.path+"/events", "")
	r.equal(status, 405)
	dial := func(origin string) int {
		options := &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}
		conn, resp, err := websocket.Dial(r.ctx, r.url(0, r.path+"/socket"), options) //nolint:bodyclose // Dial closes it.
		if err == nil {
			_ = conn.CloseNow()
		}
		return resp.StatusCode
	}
	r.equal(dial("http://other.example"), 403)
	r.equal(r.receive(r.queue).Deliveries, 1)
	r.equal(dial("http://"+r.nodes[0].HTTP), 101)
}

func ownerStops(r *rig) {
	r.create(api.Terms{Lease: api.Duration(time.Hour)}, "held")
	owner := int(must(r.at[0].Partitions(r.ctx, "queue."+r.name))(r)[0].Owner)
	at := slices.IndexFunc(r.at, func(c *api.Client) bool { return int(must(c.Server(r.ctx))(r).NodeID) == owner })
	ending := must(r.at[at].Stream(r.ctx, r.queue, api.StreamOptions{Credit: 1}))(r)
	defer ending.Close()
	must(ending.Next(r.ctx))(r)
	lasting := must(r.at[(at+1)%3].Stream(r.ctx, r.queue, api.StreamOptions{}))(r)
	defer lasting.Close()

	r.nodes[at].Stop()
	if _, err := ending.Next(r.ctx); !errors.Is(err, api.ErrUnreachable) && !api.HasCode(err, api.Unavailable) {
		r.Fatalf("a stream on a node that has stopped gives %v", err)
	}
	proc.Eventually(r, func() error {
		d := must(lasting.Next(r.ctx))(r)
		r.equal(string(d.Value), "held")
		return must(lasting.Settle(r.ctx, api.Verdict{Receipt: d.Receipt}))(r).Err()
	})
}
