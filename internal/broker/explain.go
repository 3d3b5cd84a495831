package broker

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/millrace-io/millrace/internal/access"
)

// Question asks whether a user may do something.
type Question struct {
	// User is NAME or TENANT/NAME.
	User   string
	Action access.Action
	// Resource may leave its Scope out, for the user's home or tenant.
	access.Resource
	// Address is the client's. Without one, no ACL that names a host applies.
	Address netip.Addr
	// Roles, for a user whom another system vouches for, are those that it gives.
	Roles []string
}

// Explanation answers a Question, which it has in full.
type Explanation struct {
	Question
	Allowed bool
	// Why is a sentence, and Reasons the grants that bear on it, denials first.
	Why     string
	Reasons []access.Reason
}

// Explain says whether a user may do something, by the checks that would really be
// made, and why. Users may ask about themselves.
func (c *Caller) Explain(ctx context.Context, q Question) (Explanation, error) {
	b := c.broker
	_ = b.sync(ctx) // or else as this node last heard
	who, err := c.subjectOf(q)
	if err != nil {
		return Explanation{}, err
	}
	switch q.User = who.FullName(); q.Kind {
	case access.Cluster, access.Audit:
	case access.Tenant:
		q.Scope = cmp.Or(q.Scope, who.Tenant)
	default:
		q.Scope = cmp.Or(q.Scope, who.Home)
		err = CheckNamespace(q.Scope)
	}
	if err = cmp.Or(err, access.Grant{Action: q.Action, Kind: q.Kind, Name: q.Name}.Check(q.Scope)); err != nil {
		return Explanation{}, err
	}
	user := &Caller{broker: b, principal: who, namespace: q.Scope}
	e := Explanation{Question: q, Allowed: user.Allowed(q.Resource).Has(q.Action), Reasons: user.currentRights().Explain(q.Action, governing(q.Resource))}
	if !e.Allowed && q.Kind == access.Topic && q.Action == access.Create && user.Allowed(access.OnNamespace(q.Scope)).Has(access.Create) {
		e.Allowed, e.Reasons = true, user.currentRights().Explain(access.Create, access.OnNamespace(q.Scope))
	}
	denied := slices.ContainsFunc(e.Reasons, func(r access.Reason) bool { return r.Deny })
	switch {
	case e.Allowed && who.Unrestricted():
		e.Why = "the server requires no login"
	case e.Allowed && denied:
		e.Why = "a grant allows it over all tenants, which no denial within one outweighs"
	case e.Allowed:
		e.Why = "a grant allows it, and none denies it"
	case !access.Within(q.Scope, who.Tenant):
		e.Why = "no grant takes a tenant's user outside the tenant"
	case denied:
		e.Why = "a grant denies it, and one denial outweighs every other grant"
	case q.Kind.Named() && !b.hasNamespace(q.Scope):
		e.Why = "there is no such namespace"
	case len(e.Reasons) == 0 || q.Action == access.All:
		e.Why = "no grant allows it"
	default:
		e.Why = "a grant allows it, but not on the audit topic, on an internal topic, or on the dead letters of a topic that is denied"
	}
	return e, nil
}

// subjectOf returns whom a question is about, if the caller may ask.
func (c *Caller) subjectOf(q Question) (access.Principal, error) {
	full, who := c.resolve(q.User), c.principal
	if full == who.FullName() && q.Roles == nil {
		who.Address, who.Home = cmp.Or(q.Address, who.Address), cmp.Or(who.Home, DefaultNamespace)
		return who, nil
	}
	who = access.Principal{Address: q.Address, Roles: q.Roles, External: q.Roles != nil}
	who.Tenant, who.Name = access.SplitName(full)
	if err := c.checkGoverns(access.Describe, who.Tenant); err != nil {
		return who, err
	}
	user := c.broker.config.Catalog.Users.Get(full)
	if !user.Exists() && !who.External {
		return who, fmt.Errorf("%w user %.300q; for one whom another system vouches for, give the roles that it would", ErrNotFound, full)
	}
	who.Home = cmp.Or(user.Value.Home, defaultNamespaceOf(cmp.Or(who.Tenant, DefaultTenant)))
	return who, nil
}
