package catalog

import (
	"sync/atomic"

	"github.com/millrace-io/millrace/internal/access"
)

// Tenant owns namespaces, users and roles.
type Tenant struct {
	Name string `json:"name"`
	// Policy holds topic settings, already checked, that its namespaces inherit.
	Policy map[string]string `json:"policy,omitempty"`
	// Deleting closes it, while what it holds is being deleted.
	Deleting bool `json:"deleting,omitempty"`
}

// Namespace holds topics, groups and transactions.
type Namespace struct {
	// Name is tenant/namespace.
	Name string `json:"name"`
	// Policy is as a Tenant's, and overrides it.
	Policy   map[string]string `json:"policy,omitempty"`
	Deleting bool              `json:"deleting,omitempty"`
}

// Tenancy is the tables that say who there is and what they may do. Users and
// Roles are keyed by full name, and ACLs by ID.
type Tenancy struct {
	Tenants    *Table[string, Tenant]
	Namespaces *Table[string, Namespace]
	Users      *Table[string, User]
	Roles      *Table[string, access.Role]
	ACLs       *Table[string, access.ACL]
	Sessions   *Table[string, Session]
	Decoy      *Table[string, Decoy]

	era atomic.Pointer[Era]
}

// Era is a time in which no table of Tenancy changes. What was worked out from
// them after taking an Era holds for as long as Catalog.Era returns the same one.
type Era struct{ ended chan struct{} }

// Ended is closed when the next Era has begun.
func (e *Era) Ended() <-chan struct{} { return e.ended }

// Era returns the current one. It takes no lock.
func (t *Tenancy) Era() *Era { return t.era.Load() }

func (c *Catalog) openTenancy() {
	c.era.Store(&Era{make(chan struct{})})
	c.Tenants = tenancyTable(c, "tenants", func(t Tenant) string { return t.Name })
	c.Namespaces = tenancyTable(c, "namespaces", func(n Namespace) string { return n.Name })
	c.Users = tenancyTable(c, "users", User.FullName)
	c.Roles = tenancyTable(c, "roles", access.Role.FullName)
	c.ACLs = tenancyTable(c, "acls", access.ACL.ID)
	c.Sessions = tenancyTable(c, "sessions", func(s Session) string { return s.ID })
	c.Decoy = newTable(c, "decoy", func(Decoy) string { return Only })
}

func tenancyTable[V any](c *Catalog, kind string, keyOf func(V) string) *Table[string, V] {
	t := newTable(c, kind, keyOf)
	t.changed = func(_, _ Versioned[V]) { close(c.era.Swap(&Era{make(chan struct{})}).ended) }
	return t
}
