package catalog

import (
	"maps"
	"strings"
)

// QuotaScope is the kind of thing that a quota is for.
type QuotaScope string

// The scopes of a quota.
const (
	TenantQuota    QuotaScope = "tenant"
	NamespaceQuota QuotaScope = "namespace"
	UserQuota      QuotaScope = "user"
)

// EveryUser, in place of a user's name, stands for each user that has no limit
// of its own.
const EveryUser = "*"

// Subject is whom a quota is for.
type Subject struct {
	Scope QuotaScope `json:"scope"`
	// Name is a full name: tenant, tenant/namespace, user or tenant/user.
	Name string `json:"name"`
}

func (s Subject) String() string { return string(s.Scope) + " " + s.Name }

// Key returns the key of the subject's quota.
func (s Subject) Key() string { return string(s.Scope) + "/" + s.Name }

// Tenant returns the subject's tenant, which is empty for a user of the whole cluster.
func (s Subject) Tenant() string {
	tenant, _, within := strings.Cut(s.Name, "/")
	if s.Scope == UserQuota && !within {
		return ""
	}
	return tenant
}

// Quota is a subject's limits, for the whole cluster.
type Quota struct {
	Subject
	// Limits is by the names of the quota package's resources, already checked.
	Limits map[string]int64 `json:"limits"`
}

// Metered is the tenants whose stored bytes are counted: those that have a quota,
// or a namespace with one. It never changes, so a new one shows by its address.
type Metered struct{ quotas map[string]int }

// Has reports whether a tenant is metered.
func (m *Metered) Has(tenant string) bool { return m.quotas[tenant] > 0 }

// Metered returns nil if no tenant is.
func (c *Catalog) Metered() *Metered {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.metered
}

// ObserveQuotas has observe called for each quota, and then for each change. A
// deleted quota has no limits. observe runs with the catalog locked, so it must
// neither block nor use the catalog.
func (c *Catalog) ObserveQuotas(observe func(Quota)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quotaObservers = append(c.quotaObservers, observe)
	for _, q := range c.Quotas.rows {
		observe(q.Value)
	}
}

func (c *Catalog) indexQuota(before, after Versioned[Quota]) {
	q, added := after.Value, 1
	if !after.Exists() {
		q, added = Quota{Subject: before.Value.Subject}, -1
	}
	for _, observe := range c.quotaObservers {
		observe(q)
	}
	if q.Scope == UserQuota || before.Exists() == after.Exists() {
		return
	}
	quotas := map[string]int{}
	if c.metered != nil {
		maps.Copy(quotas, c.metered.quotas)
	}
	if quotas[q.Tenant()] += added; quotas[q.Tenant()] == 0 {
		delete(quotas, q.Tenant())
	}
	if c.metered = nil; len(quotas) > 0 {
		c.metered = &Metered{quotas}
	}
}
