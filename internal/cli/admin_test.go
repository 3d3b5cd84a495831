package cli_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
)

func TestTopicIsCreatedAlteredAndDeleted(t *testing.T) {
	sh := newShell(t)
	sh.prints("topic create orders -p 2 -c retention.ms=-1", `TOPIC   PARTITIONS  REPLICAS  DURABILITY
orders  2           3         sync
`)
	sh.fails("", "topic create orders", 1, "already exists")
	sh.fails("", "topic create ..", 1, "reserved")
	sh.fails("", "topic describe ..", 1, "reserved")
	sh.fails("", "topic create b -c retention.m=1", 1, "retention.ms")
	sh.fails("a\n", "produce orders -N acme/prod", 1, "no such namespace: acme/prod")
	sh.pipe("a\nb\nc\n", "produce orders -k x")
	wantMentions(t, sh.run("__complete consume or"), "orders\n")

	const change = `SETTING       BEFORE  AFTER
partitions    2       3
retention.ms  -1      604800000
`
	sh.prints("topic alter orders -p 3 --unset retention.ms --dry-run", change)
	sh.fails("y\n", "topic alter orders -p 3 --unset retention.ms", 1, "--yes")
	sh.prints("topic alter orders -p 3 --unset retention.ms --yes", change)
	sh.fails("", "topic alter orders -p 1", 1, "only be added")

	described := decodeAll[struct {
		api.Topic
		PartitionDetails []api.Partition
	}](t, sh.run("topic describe orders -o json"))[0]
	var messages, bytes int64
	for _, p := range described.PartitionDetails {
		messages, bytes = messages+p.End-p.Start, bytes+p.Bytes
	}
	if len(described.PartitionDetails) != 3 || messages != 3 || bytes == 0 || described.Setting("retention.ms") != "604800000" {
		t.Errorf("the topic is %+v", described)
	}
	wantMentions(t, sh.run("topic describe orders"), "max.message.bytes", "OWNER")

	_, plan, _ := sh.try("", "topic delete orders --dry-run --yes")
	wantMentions(t, plan, "would delete topic orders, with 3 messages")
	sh.fails("y\n", "topic delete orders", 1, "--yes")
	sh.prints("topic list -o json", `{"name":"orders","partitions":3,"replicas":3,"durability":"sync"}`+"\n")
	sh.run("topic delete orders --yes")
	sh.prints("topic list -o json", "")
}

func TestSubscriptionIsDescribedMovedAndDeleted(t *testing.T) {
	sh := newShell(t)
	sh.pipe("a\nb\nc\n", "produce t")
	member := sh.start("consume t --group s --until 4")
	for _, line := range []string{"a\n", "b\n", "c\n"} {
		member.expect(line)
	}
	wantMentions(t, sh.run("sub describe s"), "millrace-cli", "t[0]")
	sh.fails("", "sub seek s --to start --yes", 1, "member")
	sh.fails("", "sub delete s --yes", 1, "member")
	member.interrupt()
	if err := member.wait(); err != nil {
		t.Fatal(err)
	}

	const move = `TOPIC  PARTITION  BEFORE  AFTER
t      0          3       1
`
	sh.prints("sub seek s --to 1 --dry-run", move)
	sh.fails("", "sub seek s --to 1", 1, "--yes")
	sh.prints("sub seek s --to 1 --yes", move)
	if listed := decodeAll[api.Subscription](t, sh.run("sub list -o json")); len(listed) != 1 || listed[0].Lag != 2 {
		t.Errorf("the subscriptions are %+v, want one with a lag of 2", listed)
	}
	sh.prints("consume t --sub s --until end", "b\nc\n")
	sh.run("sub seek s --to -1h --yes")
	sh.prints("consume t --sub s -n 1", "a\n")
	sh.run("sub delete s --dry-run")
	sh.run("sub delete s --yes")
	sh.fails("", "sub describe s", 1, "no such subscription")
}

func TestSubscriptionMayUseTheConsumerProtocol(t *testing.T) {
	sh := newShell(t)
	sh.pipe("a\nb\n", "produce t")
	member := sh.kafka(kgo.ConsumerGroup("s"), kgo.ConsumeTopics("t"), kgo.ServerSideBalancer(), kgo.ClientID("app"), kgo.DisableAutoCommit())
	sh.must(member.CommitRecords(t.Context(), member.PollRecords(t.Context(), 1).Records()...))
	if listed := decodeAll[api.Subscription](t, sh.run("sub list -o json"))[0]; listed.GroupProtocol != "consumer" || listed.MemberCount != 1 || listed.Lag != 1 {
		t.Errorf("the subscription is %+v", listed)
	}
	wantMentions(t, sh.run("sub describe s"), "consumer", "app", "t[0]")
	sh.fails("", "sub seek s --to start --yes", 1, "member")
	member.Close()
	sh.prints("consume t --sub s --until end", "b\n")
}

func TestAnyNameCanBeReachedAndCannotGarbleATable(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create t")
	for _, name := range []string{"..", "a/b?c%", "e\x1b[2J\t\n\u202e", "订单"} {
		sh.run("sub seek " + name + " --to start --topic t --yes")
		if got := decodeAll[api.Subscription](t, sh.run("sub describe "+name+" -o json"))[0].Name; got != name {
			t.Errorf("%q came back as %q", name, got)
		}
	}
	sh.prints("sub list", `SUBSCRIPTION        TYPE         PROTOCOL  STATE  MEMBERS  LAG  BEHIND  TOPICS
..                  kafka-group  classic   Empty  0        0    0s      t
a/b?c%              kafka-group  classic   Empty  0        0    0s      t
e\x1b[2J\t\n\u202e  kafka-group  classic   Empty  0        0    0s      t
订单                kafka-group  classic   Empty  0        0    0s      t
`)
}

func TestPlainHTTPManagesAServer(t *testing.T) {
	sh := newShell(t)
	const topics, subscriptions = "/v1/namespaces/public/default/topics", "/v1/namespaces/public/default/subscriptions"
	server, _ := url.Parse(sh.server)
	for _, step := range []struct {
		request, body string
		status        int
		answer        string
	}{
		{"GET /healthz", "", 200, `{"status":"ok"}`},
		{"GET /readyz", "", 200, `{"status":"ok"}`},
		{"GET /metrics", "", 200, "# TYPE millrace_"},
		{"GET /v1/server", "", 200, `"nodeId":1,"kafka":["` + server.Hostname()},
		{"GET " + topics, "", 200, `{"topics":[]}`},
		{"POST " + topics, `{"name":"b1","partitions":2,"settings":{"retention.ms":"-1"}}`, 201, `{"name":"retention.ms","value":"-1","set":true}`},
		{"POST " + topics, `{"name":"b2"}`, 201, `"partitions":1`},
		{"POST " + topics, `{"name":"a"}`, 201, `"name":"a"`},
		{"POST " + topics, `{"name":"a"}`, 409, `{"error":{"code":"topic_exists","message":"`},
		{"POST " + topics, `{"name":"a b"}`, 400, `"invalid_request"`},
		{"GET " + topics + "?prefix=b&limit=1", "", 200, `[{"name":"b1","partitions":2,"replicas":3,"durability":"sync"}],"next":"b1","total":3}`},
		{"GET " + topics + "?limit=1&after=b1", "", 200, `[{"name":"b2","partitions":1,"replicas":3,"durability":"sync"}],"total":3}`},
		{"GET " + topics + "?limit=0", "", 400, `"invalid_request"`},
		{"PATCH " + topics + "/a", `{"partitions":2}`, 200, `"after":{"name":"a","partitions":2`},
		{"GET " + topics + "/a/partitions", "", 200, `{"partition":1,"owner":1,`},
		{"POST " + subscriptions + "/s/seek", `{"to":"middle","topics":["a"]}`, 400, `"invalid_request"`},
		{"POST " + subscriptions + "/s/seek", `{"to":"end","topics":["a"],"partitions":[1]}`, 200, `[{"topic":"a","partition":1,"before":-1,"after":0}]`},
		{"GET " + subscriptions + "/s", "", 200, `"members":[]`},
		{"DELETE " + subscriptions + "/s", "", 200, `{"name":"s","dryRun":false}`},
		{"GET " + subscriptions + "/s", "", 404, `"unknown_subscription"`},
		{"DELETE " + topics + "/a?dryRun=true", "", 200, `{"name":"a","dryRun":true}`},
		{"DELETE " + topics + "/a", "", 200, `{"name":"a","dryRun":false}`},
		{"GET " + topics + "/a", "", 404, `"unknown_topic"`},
	} {
		method, path, _ := strings.Cut(step.request, " ")
		request, _ := http.NewRequestWithContext(t.Context(), method, sh.server+path, strings.NewReader(step.body))
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		answer, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != step.status || !strings.Contains(string(answer), step.answer) {
			t.Errorf("%s: %d %.500s, want %d with %s", step.request, response.StatusCode, answer, step.status, step.answer)
		}
	}
}
