package logins_test

import (
	"slices"
	"testing"

	"github.com/millrace-io/millrace/internal/api"
)

func testTraceRights(t *testing.T, r rig) {
	const namespace = "/v1/namespaces/public/default"
	const topic = namespace + "/topics/traced"
	r.cli("topic", "create", "traced")
	r.asAdmin(200, "POST", topic+"/batches", api.Batch{Messages: []api.NewMessage{{Message: api.Message{ID: "one"}}}})
	for _, name := range []string{"traced-described", "traced-hidden", "traced-read"} {
		r.asAdmin(201, "POST", topic+"/subscriptions", api.NewSubscription{Name: name})
		got := parse[api.Deliveries](r.asAdmin(200, "POST", topic+"/subscriptions/"+name+"/receive?wait=30s", nil))
		r.asAdmin(200, "POST", namespace+"/receipts/"+got.Messages[0].Receipt+"/reject?reason=why", nil)
	}
	r.cli("role", "create", "onlooker", "--allow", "describe topic traced")
	r.cli("role", "create", "tracer", "--allow", "read topic traced", "--allow", "describe group traced-described", "--allow", "read group traced-read")
	onlooker, tracer := basic("onlooker", r.newUser("onlooker", "onlooker")), basic("tracer", r.newUser("tracer", "tracer"))

	r.want(403, onlooker, "GET", topic+"/messages/0/0/trace", nil)
	r.want(403, onlooker, "GET", topic+"/traces?of=one", nil)
	r.want(403, tracer, "GET", namespace+"/topics/absent/messages/0/0/trace", nil)
	var seen []string
	for _, f := range parse[api.Trace](r.want(200, tracer, "GET", topic+"/messages/0/0/trace", nil)).Subscriptions {
		seen = append(seen, f.Name+":"+f.State+":"+f.Reason)
	}
	if want := []string{"traced-described:dead:", "traced-read:dead:why"}; !slices.Equal(seen, want) {
		t.Errorf("got %q, want %q", seen, want)
	}
}
