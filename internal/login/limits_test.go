package login

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

// filled returns a Service whose catalog has had n operations.
func filled(t *testing.T, n int, op func(*catalog.Catalog, int) meta.Op) *Service {
	cat, err := catalog.Load(t.Context(), meta.NewMemory(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cat.Close)
	ops := make([]meta.Op, n)
	for i := range ops {
		ops[i] = op(cat, i)
	}
	for some := range slices.Chunk(ops, meta.MaxOps) {
		if _, err := cat.Commit(t.Context(), nil, some...); err != nil {
			t.Fatal(err)
		}
	}
	s := New(Config{Required: true, Catalog: cat})
	t.Cleanup(s.Close)
	return s
}

func TestATenantLeavesRoomForTheUsersOfOthers(t *testing.T) {
	s := filled(t, 10_000, func(cat *catalog.Catalog, i int) meta.Op {
		return cat.Users.Put(catalog.User{Tenant: "acme", Name: fmt.Sprint(i)})
	})
	for name, want := range map[string]error{"acme/ann": ErrLimit, "mill/ann": nil, "ann": nil} {
		if _, err := s.newUser(name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestTenantsLeaveRoomForTheSessionsOfOthers(t *testing.T) {
	for tenants, wants := range map[int]map[string]error{
		1:  {"t0": ErrLimit, "mill": nil, "": nil},
		10: {"mill": ErrLimit, "": nil},
	} {
		s := filled(t, tenants*1000, func(cat *catalog.Catalog, i int) meta.Op {
			return cat.Sessions.Put(catalog.Session{ID: fmt.Sprint(i), Tenant: fmt.Sprint("t", i%tenants), Name: fmt.Sprint(i), Expires: time.Now().Add(time.Hour)})
		})
		for tenant, want := range wants {
			if _, _, err := s.BeginSession(t.Context(), &Login{Principal: access.Principal{Tenant: tenant, Name: "ann"}}); !errors.Is(err, want) {
				t.Errorf("tenant %q, with %d full: got %v, want %v", tenant, tenants, err, want)
			}
		}
	}
}
