package web_test

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/api"
)

func plainHTTP(r *rig) {
	r.curl(201, 0, "POST", "/queues", `{"name":"`+r.name+`","partitions":3,"lease":"10m"}`, asJSON)
	polled := make(chan []api.Delivery)
	go func() {
		got, _ := r.at[2].Receive(r.ctx, r.queue, api.Receive{Wait: long})
		polled <- got
	}()
	r.curl(201, 1, "POST", r.path+"/messages?key=k&header=a%3D1&priority=7&ttl=1h", "<b>&", "Content-Type: text/html", "Millrace-Header: b=2", "Millrace-Correlation-Id: c")
	first := <-polled
	r.equal(len(first), 1)
	r.curl(200, 0, "POST", "/receipts/"+first[0].Receipt+"/extend?delay=1h", "")
	r.curl(200, 0, "POST", "/receipts/"+first[0].Receipt+"/release?delay=0s", "")

	m := r.curl(200, 0, "POST", r.path+"/receive?wait=30s&max=5", "")["messages"].([]any)[0].(map[string]any)
	r.equal(fmt.Sprintln(m["key"], m["value"], m["headers"], m["priority"], m["contentType"], m["correlationId"], m["deliveries"], m["lease"]),
		"k <b>& [map[name:a value:1] map[name:b value:2]] 7 text/html c 2 10m0s\n")
	r.equal(first[0].ExpiresAt.Sub(first[0].Timestamp), time.Hour)
	stale := r.curl(409, 1, "POST", "/receipts/"+first[0].Receipt+"/ack", "")
	r.equal(stale["error"].(map[string]any)["code"], "stale_receipt")
	r.awaitCounts(1, 1)
	r.curl(200, 1, "POST", "/receipts/"+m["receipt"].(string)+"/ack", "")
	r.awaitCounts(0, 0)
	r.equal(r.curl(200, 2, "POST", r.path+"/receive", "")["messages"], []any{})
}

func batches(r *rig) {
	r.create(api.Terms{})
	r.curl(200, 0, "POST", r.path+"/batches", `{"messages":[{"value":"é\n"},{"key":"","value":{"base64":"/wA="}},{"value":null},{"value":""}]}`, asJSON)
	r.curl(201, 0, "POST", r.path+"/messages", "\x00\xfe", "Content-Type: application/x-www-form-urlencoded")
	got := must(r.at[1].Receive(r.ctx, r.queue, api.Receive{Max: 10, Wait: long}))(r)
	var keys, values []api.Bytes
	verdicts := []api.Verdict{{Receipt: "nonsense"}}
	for _, d := range got {
		keys, values, verdicts = append(keys, d.Key), append(values, d.Value), append(verdicts, api.Verdict{Receipt: d.Receipt})
		r.equal(d.ContentType, "")
	}
	r.equal(keys, []api.Bytes{nil, {}, nil, nil, nil})
	r.equal(values, []api.Bytes{api.Bytes("é\n"), {0xff, 0}, nil, {}, {0, 0xfe}})
	settled := must(r.at[2].Settle(r.ctx, verdicts...))(r)
	r.equal([]int{settled.Settled, len(settled.Refusals), settled.Refusals[0].Index}, []int{5, 1, 0})
	r.awaitCounts(0, 0)
}

func conditions(r *rig) {
	r.curl(201, 0, "POST", "/queues", `{"name":"`+r.name+`","settings":{"backlog.max.messages":"2"}}`, asJSON)
	r.curl(201, 0, "POST", r.path+"/messages?id=once", "a")
	r.equal(r.curl(201, 1, "POST", r.path+"/messages?id=once", "a"), map[string]any{"partition": 0.0, "offset": 0.0, "duplicate": true})
	r.curl(409, 2, "POST", r.path+"/messages?expectOffset=0", "b")
	r.curl(201, 2, "POST", r.path+"/messages?expectOffset=1", "b")
	r.curl(429, 2, "POST", r.path+"/messages", "c")
	r.awaitCounts(2, 0)

	// A batch that fails in one partition says so, and is stored in the other.
	must(r.at[0].CreateTopic(r.ctx, api.NewTopic{Name: r.name, Partitions: new(int32(2))}))(r)
	batch := api.Batch{Messages: []api.NewMessage{{ExpectOffset: new(int64(5)), Message: api.Message{Key: api.Bytes("0")}}}}
	for i := range 10 {
		batch.Messages = append(batch.Messages, api.NewMessage{Message: api.Message{Key: fmt.Append(nil, i)}})
	}
	result := must(r.at[1].Publish(r.ctx, api.Source{Topic: r.name}, batch))(r)
	for _, p := range result.Results {
		r.equal(p.Error != nil, p.Partition == result.Results[0].Partition)
	}
	r.refused(result.Results[0].Error, api.UnexpectedOffset)
}

func cancelling(r *rig) {
	r.create(api.Terms{})
	r.curl(201, 0, "POST", r.path+"/messages?delay=1h", "later")
	r.curl(201, 0, "POST", r.path+"/messages?delay=50ms", "soon")
	r.equal(string(r.receive(r.queue).Value), "soon")
	r.equal(must(r.at[0].Browse(r.ctx, r.queue, api.Browse{}))(r).Messages[0].State, "delayed")
	r.refused(r.at[1].Cancel(r.ctx, r.queue, 0, 1), api.NotDelayed)
	r.equal(r.at[1].Cancel(r.ctx, r.queue, 0, 0), nil)
	r.awaitCounts(1, 1)
}

func badInput(r *rig) {
	r.create(api.Terms{}, "kept")
	receipt := "/receipts/" + r.receive(r.queue).Receipt
	for _, c := range []struct {
		status                      int
		method, path, body, mention string
	}{
		{400, "POST", r.path + "/receive?where=" + url.QueryEscape("a = = 1"), "", "5"},
		{400, "GET", r.path + "/events?where=" + url.QueryEscape("a ="), "", "selector"},
		{400, "POST", r.path + "/receive?where=", "", "blank"},
		{400, "POST", r.path + "/receive?wait=1h", "", "at most 30s"},
		{400, "POST", r.path + "/receive?wait=5", "", "such as"},
		{400, "POST", r.path + "/receive?max=0", "", "from 1"},
		{400, "POST", r.path + "/receive", `{"max":5}`, "no body"},
		{400, "POST", r.path + "/purge", `{"dryRun":true}`, "no body"},
		{400, "POST", r.path + "/skip", `{}`, "at least 1"},
		{400, "POST", r.path + "/seek", `{"to":"end","partitions":[]}`, "empty"},
		{400, "GET", r.path + "/messages?after=x", "", "next"},
		{400, "GET", r.path + "/socket", "", "WebSocket"},
		{400, "GET", "/events", "", "topic or pattern"},
		{400, "PATCH", r.path, `{"lease":30}`, `"30s"`},
		{400, "PATCH", r.path, `{}`, "nothing to change"},
		{400, "POST", r.path + "/messages?priority=10", "x", "0 to 9"},
		{400, "POST", r.path + "/messages?partition=1", "x", "numbered 1"},
		{400, "POST", r.path + "/messages?delay=1s&deliverAt=2030-01-01T00:00:00Z", "x", "cannot go with"},
		{400, "POST", r.path + "/batches", `{"messages":[{"priority":10}]}`, "0 to 9"},
		{400, "POST", r.path + "/batches", `{"messages":[{"value":{"a":1}}]}`, "base64"},
		{400, "POST", r.path + "/batches", `{"messages":[]}`, "from 1"},
		{413, "POST", r.path + "/batches", `{"messages":[{}` + strings.Repeat(",{}", api.MaxBatch) + `]}`, "10000"},
		{413, "POST", r.path + "/messages", strings.Repeat("x", 1<<20+100), "max.message.bytes"},
		{400, "POST", receipt + "/forget", "", "ack-through"},
		{400, "POST", receipt + "/ack?delay=1s", "", "only with"},
		{400, "POST", "/receipts/abc/ack", "", "not a receipt"},
		{400, "POST", "/queues", `{"name":"q","type":"fanout"}`, "key-shared"},
		{409, "POST", "/queues", `{"name":"` + r.name + `"}`, "exists"},
		{404, "POST", "/queues/missing/messages", "x", "missing"},
		{404, "POST", "/topics/queue." + r.name + "/subscriptions/missing/receive", "", "missing"},
	} {
		failure := r.curl(c.status, 1, c.method, c.path, c.body, asJSON)["error"].(map[string]any)
		if !strings.Contains(failure["message"].(string), c.mention) {
			r.Errorf("%s %s: %v does not mention %q", c.method, c.path, failure, c.mention)
		}
	}
	r.curl(400, 0, "POST", r.path+"/messages", "x", "Millrace-Dealy: 1h")
	r.awaitCounts(1, 1)
}
