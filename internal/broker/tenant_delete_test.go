package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"testing"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

// failingStore fails its transactions once it has run some.
type failingStore struct {
	meta.Store
	left int
}

func (s *failingStore) Txn(ctx context.Context, conditions []meta.Condition, ops ...meta.Op) (int64, error) {
	if s.left == 0 {
		return 0, errors.New("no quorum")
	}
	s.left--
	return s.Store.Txn(ctx, conditions, ops...)
}

// furnishedTenant returns a caller on a broker whose tenant acme has more than one
// transaction can delete.
func furnishedTenant(t *testing.T) (*Caller, *failingStore) {
	ctx, store := t.Context(), &failingStore{Store: meta.NewMemory(), left: -1}
	cat, err := catalog.Load(ctx, store, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cat.Close)
	c := New(Config{Catalog: cat}).As(access.Anonymous(netip.Addr{}), "acme/default")
	_, err = c.CreateScope(ctx, "acme", nil)
	acls := make([]access.ACL, 2*meta.MaxOps)
	for i := range acls {
		acls[i] = access.ACL{Scope: "acme", Subject: "User:*", Host: "*", Grant: access.Grant{Action: access.Read, Kind: access.Topic, Name: fmt.Sprint(i)}}
	}
	_, stored := cat.Commit(ctx, nil, cat.Users.Put(catalog.User{Tenant: "acme", Name: "ann"}),
		cat.Keys.Put(catalog.Key{Tenant: "acme", ID: 1}), cat.Pins.Put(catalog.Pin{Tenant: "acme", Brokers: "gold"}))
	if err = errors.Join(err, stored, errors.Join(c.CreateACLs(ctx, acls)...), cat.Topics.Put(ctx, topicOfAcme("orders"))); err != nil {
		t.Fatal(err)
	}
	return c, store
}

func topicOfAcme(name string) *catalog.Topic {
	class := catalog.DefaultClass
	class.Tenant = "acme"
	return &catalog.Topic{Name: "acme/default/" + name, Partitions: 1, Class: class}
}

func TestADeletionCutShortAtAnyStepKeepsTheNameClosed(t *testing.T) {
	for steps := 1; ; steps++ {
		c, store := furnishedTenant(t)
		ctx, cat := t.Context(), c.broker.config.Catalog
		store.left = steps
		_, cut := c.DeleteScope(ctx, "acme", true, false)
		if store.left = -1; cut != nil {
			_, successor := c.CreateScope(ctx, "acme", nil)
			_, namespace := c.CreateScope(ctx, "acme/late", nil)
			_, role := c.CreateRole(ctx, "acme/late", nil)
			for i, refusal := range []struct{ got, want error }{
				{cut, ErrUnavailable}, {successor, ErrExists}, {namespace, ErrNotFound}, {role, ErrNotFound},
				{c.CheckUser(ctx, catalog.User{Tenant: "acme", Name: "late", Home: "acme/default"}), ErrNotFound},
				{cat.Topics.Put(ctx, topicOfAcme("late")), ErrUnknownNamespace}, // as if it had been planned before
			} {
				if !errors.Is(refusal.got, refusal.want) {
					t.Fatalf("after %d steps, refusal %d: got %v, want %v", steps, i, refusal.got, refusal.want)
				}
			}
			if _, err := c.DeleteScope(ctx, "acme", false, false); err != nil {
				t.Fatalf("again, after %d steps: %v", steps, err)
			}
		}
		if left := cat.Tenants.Len() + cat.Namespaces.Len() + cat.Topics.Len() + cat.Users.Len() + cat.ACLs.Len() + cat.Keys.Len() + cat.Pins.Len(); left > 0 {
			t.Fatalf("after %d steps, %d records are left", steps, left)
		}
		if cut == nil {
			if steps < 5 {
				t.Fatalf("it took only %d steps", steps)
			}
			return
		}
	}
}

func TestASlowDeletionSparesTheSuccessor(t *testing.T) {
	c, store := furnishedTenant(t)
	ctx, b := t.Context(), c.broker
	store.left = 1
	_, _ = c.DeleteScope(ctx, "acme", true, false) // it only marks the tenant
	store.left = -1
	marked := b.scopeRecord("acme")
	_, deleted := c.DeleteScope(ctx, "acme", true, false)
	_, created := c.CreateScope(ctx, "acme", nil)
	if err := errors.Join(deleted, created, b.config.Catalog.Topics.Put(ctx, topicOfAcme("orders"))); err != nil {
		t.Fatal(err)
	}
	if err := b.dismantle(ctx, marked); !errors.Is(err, errOvertaken) || b.config.Catalog.Topics.Len() != 1 || !b.hasNamespace("acme/default") {
		t.Fatalf("got %v, and %d topics are left", err, b.config.Catalog.Topics.Len())
	}
}
