package logins_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
)

func testForeignListener(t *testing.T, r rig) {
	r.cli("tenant", "create", "rival")
	r.cli("quota", "create", "tenant", "rival", "--connections", "1")
	password := r.newUser("rival/spy", "admin")
	inAcme := func() wire {
		w := wire{must(r.dial(t.Context(), "tcp", r.plain)), t}
		t.Cleanup(func() { w.Close() })
		w.plain("rival/spy", password)
		return w
	}
	inAcme().isServed()
	second := inAcme()
	second.send(&kmsg.MetadataRequest{Version: 1})
	second.isClosed()
}

func testTenantDenials(_ *testing.T, r rig) {
	r.cli("tenant", "create", "rogue")
	r.cli("role", "create", "rogue/chief", "--allow", "all tenant")
	chief := basic("rogue/chief", r.newUser("rogue/chief", "chief"))
	r.want(201, chief, "POST", "/v1/acls", api.ACL{Scope: "rogue", Subject: "Role:admin", Grant: api.Grant{Deny: true, Action: "all", Kind: "tenant"}})

	r.asAdmin(200, "PATCH", "/v1/quotas/user/rogue%2Fchief", api.QuotaChange{Set: map[string]int64{"connections": 1}})
	r.asAdmin(200, "GET", "/v1/quotas/tenant/rogue", nil)
	r.asAdmin(200, "DELETE", userPath("rogue/chief"), nil)
}
