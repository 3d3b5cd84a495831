package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/meta"
)

const (
	// maxTenantACLs bounds those within one tenant, and again those for the whole cluster.
	maxTenantACLs = 10_000
	// aclsAtOnce go in one transaction, each with up to three conditions.
	aclsAtOnce = meta.MaxOps / 3
)

// resolve returns the full name of a user or a role. A tenant's user may leave the tenant out.
func (c *Caller) resolve(name string) string {
	if name == "" || strings.Contains(name, "/") {
		return name
	}
	return access.FullName(c.principal.Tenant, name)
}

// ResolveSubject is resolve for the subject of an ACL.
func (c *Caller) ResolveSubject(subject string) string {
	kind, name, found := strings.Cut(subject, ":")
	if !found || subject == access.UserSubject+access.Any || kind+":" == access.RoleSubject && access.BuiltIn(name) {
		return subject
	}
	return kind + ":" + c.resolve(name)
}

// ShortSubject undoes ResolveSubject.
func (c *Caller) ShortSubject(subject string) string {
	kind, name, _ := strings.Cut(subject, ":")
	if _, short := access.SplitName(name); c.ResolveSubject(kind+":"+short) == subject {
		return kind + ":" + short
	}
	return subject
}

// ACLs returns those within a scope that the caller may see, by scope and subject.
// Those about the cluster's own users and roles are hidden from a tenant's.
func (c *Caller) ACLs(ctx context.Context, scope string) ([]access.ACL, error) {
	_ = c.broker.sync(ctx) // or else as this node last heard
	acls := slices.DeleteFunc(c.broker.config.Catalog.ACLs.Values(), func(a access.ACL) bool {
		return !access.Within(a.Scope, scope) || !c.sees(a)
	})
	if len(acls) == 0 {
		return nil, c.checkGoverns(access.Describe, cmp.Or(scope, c.principal.Tenant))
	}
	slices.SortFunc(acls, func(a, b access.ACL) int {
		return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Action, b.Action), cmp.Compare(a.Host, b.Host))
	})
	return acls, nil
}

func (c *Caller) sees(a access.ACL) bool {
	return access.Within(a.Scope, c.principal.Tenant) && c.ResolveSubject(a.Subject) == a.Subject && c.governs(access.Describe, a.Scope)
}

// CheckACLs fails unless the caller may change those of a scope.
func (c *Caller) CheckACLs(scope string) error { return c.checkGoverns(access.Alter, scope) }

// CreateACLs stores ACLs, and returns each one's error. It resolves their subjects in
// place. One that exists already is no error.
func (c *Caller) CreateACLs(ctx context.Context, acls []access.ACL) []error {
	errs := make([]error, len(acls))
	for from := 0; from < len(acls); from += aclsAtOnce {
		to := min(from+aclsAtOnce, len(acls))
		c.createACLs(ctx, acls[from:to], errs[from:to])
	}
	return errs
}

func (c *Caller) createACLs(ctx context.Context, acls []access.ACL, errs []error) {
	cat := c.broker.config.Catalog
	for i := range acls {
		acls[i].Subject = c.ResolveSubject(acls[i].Subject)
		errs[i] = cmp.Or(c.CheckACLs(acls[i].Scope), acls[i].Check())
	}
	if !slices.Contains(errs, nil) {
		return
	}
	var added []access.ACL
	err := c.broker.commit(ctx, func() (conditions []meta.Condition, ops []meta.Op, _ error) {
		all := cat.ACLs.Values()
		stored := len(all)
		for i, acl := range acls {
			if errs[i] != nil || cat.ACLs.Get(acl.ID()).Exists() || slices.Contains(all[stored:], acl) {
				continue
			}
			var needs []meta.Condition
			if needs, errs[i] = c.planACL(acl, all); errs[i] == nil {
				conditions, ops, all = append(conditions, needs...), append(ops, cat.ACLs.Put(acl)), append(all, acl)
			}
		}
		added = all[stored:]
		return conditions, ops, nil
	})
	for i := range errs {
		errs[i] = cmp.Or(errs[i], err)
	}
	if err == nil {
		c.auditACLs(ctx, "create acl", added)
	}
}

// planACL returns the conditions on which an ACL may join the others.
func (c *Caller) planACL(acl access.ACL, others []access.ACL) ([]meta.Condition, error) {
	roles := c.broker.config.Catalog.Roles
	conditions, err := c.broker.scopeStays(acl.Scope)
	if err != nil {
		return nil, err
	}
	if name, isRole := strings.CutPrefix(acl.Subject, access.RoleSubject); isRole && !access.BuiltIn(name) {
		role := roles.Get(name)
		if !role.Exists() {
			return nil, errNoRole(name)
		}
		conditions = append(conditions, roles.Is(name, role.Revision))
	}
	n := 0
	for i := range others {
		if access.TenantOf(others[i].Scope) == access.TenantOf(acl.Scope) {
			n++
		}
	}
	if n >= maxTenantACLs {
		return nil, fmt.Errorf("%w: a tenant has at most %d ACLs; prefixes and roles need fewer", ErrLimit, maxTenantACLs)
	}
	if acl.Deny && !acl.Kind.Named() {
		err = c.checkUndoable(acl.Scope, append(slices.Clip(others), acl), roles.Values())
	}
	return conditions, err
}

// checkUndoable refuses rules under which the caller could not change them back.
func (c *Caller) checkUndoable(scope string, acls []access.ACL, roles []access.Role) error {
	rights := c.broker.rightsUnder(access.NewRules(acls, roles), c.principal)
	for _, governor := range governors(scope) {
		if allowed, denied := rights.On(governor); (allowed &^ denied).Has(access.Alter) {
			return nil
		}
	}
	return fmt.Errorf("%w: it would take away your own right to undo it", access.ErrInvalid)
}

// DeleteACL deletes the ACL with an id, and returns it. One that the caller may not
// see seems not to exist.
func (c *Caller) DeleteACL(ctx context.Context, id string, dryRun bool) (access.ACL, error) {
	if err := c.broker.sync(ctx); err != nil {
		return access.ACL{}, err
	}
	acl := c.broker.config.Catalog.ACLs.Get(id)
	if !acl.Exists() || !c.sees(acl.Value) {
		return access.ACL{}, cmp.Or(c.CheckACLs(c.principal.Tenant), fmt.Errorf("%w ACL with the id %.100q", ErrNotFound, id))
	}
	if dryRun {
		return acl.Value, c.CheckACLs(acl.Value.Scope)
	}
	return acl.Value, c.DeleteACLs(ctx, []access.ACL{acl.Value})
}

// DeleteACLs deletes distinct ones that ACLs returned.
func (c *Caller) DeleteACLs(ctx context.Context, acls []access.ACL) error {
	for _, acl := range acls {
		if err := c.CheckACLs(acl.Scope); err != nil {
			return err
		}
	}
	cat := c.broker.config.Catalog
	for some := range slices.Chunk(acls, meta.MaxOps) {
		ops := make([]meta.Op, len(some))
		for i, acl := range some {
			ops[i] = cat.ACLs.Delete(acl.ID())
		}
		if _, err := cat.Commit(ctx, nil, ops...); err != nil {
			return unavailable(err)
		}
		c.auditACLs(ctx, "delete acl", some)
	}
	return nil
}

func (c *Caller) auditACLs(ctx context.Context, action string, acls []access.ACL) {
	c.broker.audit.awaitRoom(ctx)
	for _, acl := range acls {
		c.Audit(action, acl.Scope, "acl "+acl.ID(), fmt.Sprintf("%s from %s: %s", acl.Subject, acl.Host, acl.Grant))
	}
}
