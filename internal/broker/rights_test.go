package broker

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

func TestALoginDoesNotIndexTheRulesAgain(t *testing.T) {
	c, _ := furnishedTenant(t)
	b, cat := c.broker, c.broker.config.Catalog
	before := b.rules()
	if _, err := cat.Commit(t.Context(), nil, cat.Sessions.Put(catalog.Session{ID: "new"})); err != nil || b.rules() != before {
		t.Errorf("after a session, got other rules, or %v", err)
	}
	if _, err := cat.Commit(t.Context(), nil, cat.Roles.Put(access.Role{Name: "new"})); err != nil || b.rules() == before {
		t.Errorf("after a role, got the same rules, or %v", err)
	}
}

func TestATenantHasOnlySoManyQuotas(t *testing.T) {
	c, _ := furnishedTenant(t)
	cat, limits := c.broker.config.Catalog, map[string]int64{"connections": 1}
	user := func(name string) catalog.Subject { return catalog.Subject{Scope: catalog.UserQuota, Name: name} }
	ops := make([]meta.Op, 10_000)
	for i := range ops {
		ops[i] = cat.Quotas.Put(catalog.Quota{Subject: user(fmt.Sprint("acme/", i)), Limits: limits})
	}
	for some := range slices.Chunk(ops, meta.MaxOps) {
		if _, err := cat.Commit(t.Context(), nil, some...); err != nil {
			t.Fatal(err)
		}
	}
	for subject, want := range map[catalog.Subject]error{
		user("acme/ann"): ErrLimit, user("acme/1"): nil, user("public/ann"): nil, {Scope: catalog.TenantQuota, Name: "acme"}: nil,
	} {
		if err := c.ChangeQuota(t.Context(), subject, QuotaChange{Set: map[string]int64{"connections": 2}}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", subject, err, want)
		}
	}
}
