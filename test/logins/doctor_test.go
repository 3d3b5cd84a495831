package logins_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func testDoctor(t *testing.T, r rig) {
	r.cli("tenant", "create", "clinic")
	r.cli("namespace", "create", "clinic/ward")
	for _, namespace := range []string{"clinic/ward", "acme/prod"} {
		r.cli("queue", "create", "ailing", "-N", namespace, "--type", "key-shared")
		must(r.tryCLI("a\nb\n", "produce", "ailing", "-k", "private-key", "-N", namespace, "--user", "admin", "--password-file", write(t, r.admin)))
		r.asAdmin(200, "POST", "/v1/namespaces/"+namespace+"/queues/ailing/receive?lease=1h&wait=30s", nil)
	}
	r.cli("queue", "create", "ailing-paused", "-N", "clinic/ward")
	r.cli("sub", "pause", "ailing-paused", "-N", "clinic/ward")
	must(r.tryCLI("a\n", "produce", "ailing-paused", "-N", "clinic/ward", "--user", "admin", "--password-file", write(t, r.admin)))

	// ask returns what a user is told, once that has so many readers in it.
	ask := func(user, password string, readers int) (d api.Diagnosis, text string) {
		proc.Eventually(t, func() error {
			text, _ = r.tryCLI("", "doctor", "ailing", "--behind", "1ms", "--watch", "1ms", "-o", "json", "--user", user, "--password-file", write(t, password))
			d = api.Diagnosis{}
			err := json.Unmarshal([]byte(text), &d)
			if d.Findings = slices.DeleteFunc(d.Findings, func(p api.Problem) bool { return p.Kind != api.KindLag }); err != nil || len(d.Findings) != readers {
				return fmt.Errorf("%s should see %d readers, and is told: %s", user, readers, text)
			}
			return nil
		})
		return d, text
	}
	if d, text := ask("admin", r.admin, 3); d.Examined.Nodes != 1 || !strings.Contains(text, "kafka-plain") {
		t.Errorf("the cluster's administrator is told: %s", text)
	}
	if _, text := ask("clinic/visitor", r.newUser("clinic/visitor", "viewer"), 2); strings.Contains(text, "private-key") {
		t.Errorf("one who may read no message is told a key: %s", text)
	}
	ask("clinic/stranger", r.newUser("clinic/stranger"), 0)

	password := r.newUser("clinic/chief", "admin")
	d, text := ask("clinic/chief", password, 2)
	if strings.Contains(text, "acme") || strings.Contains(text, "kafka-plain") || d.Examined.Nodes != 0 ||
		!strings.Contains(text, "private-key") || !strings.Contains(text, "Nodes and disks, which need the right") {
		t.Errorf("a tenant's administrator is told: %s", text)
	}
	r.want(403, basic("clinic/chief", password), "GET", "/v1/doctor?namespace=acme/prod", nil)
	r.want(400, basic("clinic/chief", password), "GET", "/v1/doctor?watch=1h", nil)
	r.want(401, nil, "GET", "/v1/doctor", nil)

	// A command carries the login that the doctor was given.
	must(proc.Run(t, "", d.Findings[1].Next[0].Args...))
	if d, text = ask("clinic/chief", password, 2); d.Findings[1].Blocker != api.BlockerNoConsumers {
		t.Errorf("after the queue was resumed: %s", text)
	}
}
