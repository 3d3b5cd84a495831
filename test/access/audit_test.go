package access_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

type event struct {
	Time                                               time.Time
	Type, User, Address, Action, Scope, Target, Detail string
}

// It has a node to itself, since a node records only so many refusals a second.
func TestChangesFailedLoginsAndDenialsAreAudited(t *testing.T) {
	t.Parallel()
	file := passwordFile(t)
	r := newRig(t, proc.NewNode(t, "--auth", "--admin-password-file", file).Start(), file)
	auditor := r.newUser("auditor", "", "auditor")
	r.run("tenant create acme")
	boss, ann := r.newUser("acme/boss", "", "admin"), r.newUser("acme/ann", "")
	id := parse[api.ACL](boss.run("acl create ann describe orders -o json")).ID
	boss.run("namespace create acme/prod", "namespace alter acme/prod -c dedup.window.ms=5", "namespace delete acme/prod --dry-run", "namespace delete acme/prod --yes",
		"role create clerk", "role alter clerk --allow read_topic_*", "role delete clerk --yes",
		"topic create orders", "quota create user acme/ann --connections 5", "acl delete --yes "+id)
	ann.want(http.StatusForbidden, "POST /v1/namespaces/acme/default/topics/orders/messages", "x")
	must(ann.wire(r.Kafka).ask(&kmsg.DeleteGroupsRequest{Groups: []string{"billing"}}))
	r.as("acme/web-guest").want(http.StatusUnauthorized, "GET /v1/server", nil)
	stranger := r.as("").wire(r.Kafka)
	must(stranger.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}))
	must(stranger.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00acme/ann\x00not " + password)}))
	r.run("tenant delete acme --force --yes")

	changes := []string{
		"admin: create user, user auditor", "admin: create tenant, tenant acme", "admin: create user, user acme/boss", "admin: create user, user acme/ann",
		"acme/boss: create acl, acl " + id,
		"acme/boss: create namespace, namespace acme/prod", "acme/boss: alter namespace, namespace acme/prod", "acme/boss: delete namespace, namespace acme/prod",
		"acme/boss: create role, role acme/clerk", "acme/boss: alter role, role acme/clerk", "acme/boss: delete role, role acme/clerk",
		"acme/boss: create topic, topic orders", "acme/boss: set quota, user acme/ann", "acme/boss: delete acl, acl " + id, "admin: delete tenant, tenant acme",
	}
	// A name that is no user's is left out, since it may be a password in the wrong field.
	want := map[string][]string{
		"change": changes, "denied": {"acme/ann: write, topic orders", "acme/ann: delete, group billing"}, "login-failed": {"", "acme/ann"},
	}
	proc.Eventually(t, func() error {
		out, err := auditor.try("", "consume events -N system/audit --from start --until end")
		if strings.Contains(out, password) {
			t.Fatalf("a password is in\n%s", out)
		}
		got := map[string][]string{}
		for line := range strings.Lines(out) {
			switch e := parse[event](line); {
			case e.User == "(server)" || e.Address == "" && e.Target == "user admin":
			case e.Address == "" || e.Time.IsZero():
				t.Fatalf("no address or time in %s", line)
			case e.Type == "login-failed":
				got[e.Type] = append(got[e.Type], e.User)
			default:
				got[e.Type] = append(got[e.Type], fmt.Sprintf("%s: %s, %s", e.User, e.Action, e.Target))
			}
		}
		for kind := range want {
			// An event may be stored twice.
			if !slices.Equal(distinct(got[kind]), want[kind]) {
				return fmt.Errorf("%s: got %q and %v, want %q", kind, got[kind], err, want[kind]) //nolint:errorlint // err may be nil.
			}
		}
		return nil
	})

	// Not even an administrator can add to it, cut it or delete it, and only an auditor reads it.
	const events = " /v1/namespaces/system/audit/topics/events"
	r.want(http.StatusForbidden, "POST"+events+"/messages", "forged")
	r.want(http.StatusForbidden, "POST"+events+"/trim", object{"before": "end"})
	r.want(http.StatusForbidden, "DELETE"+events, nil)
	r.refuses("topic alter events -N system/audit -c max.message.bytes=1", "only the retention.ms and retention.bytes")
	auditor.refuses("topic alter events -N system/audit -c retention.ms=1 --yes", "permission denied")
	r.newUser("reader", "", "reader", "operator").want(http.StatusForbidden, "GET"+events+"/partitions", nil)
}

func distinct(items []string) (kept []string) {
	for _, item := range items {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
