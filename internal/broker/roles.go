package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/meta"
)

const maxTenantRoles, maxRoleGrants = 1000, 100

func errNoRole(name string) error { return fmt.Errorf("%w role %.300q", ErrNotFound, name) }

// Roles returns by full name those that are built in, and the others that the caller may see.
func (c *Caller) Roles(ctx context.Context) ([]access.Role, error) {
	_ = c.broker.sync(ctx) // or else as this node last heard
	roles := slices.DeleteFunc(c.broker.config.Catalog.Roles.Values(), func(r access.Role) bool { return !c.governs(access.Describe, r.Tenant) })
	if len(roles) == 0 {
		if err := c.checkGoverns(access.Describe, c.principal.Tenant); err != nil {
			return nil, err
		}
	}
	roles = append(roles, access.BuiltInRoles()...)
	slices.SortFunc(roles, func(a, b access.Role) int { return strings.Compare(a.FullName(), b.FullName()) })
	return roles, nil
}

// Role returns one role. Like the calls below, it takes NAME or TENANT/NAME.
func (c *Caller) Role(ctx context.Context, name string) (access.Role, error) {
	full := c.resolve(name)
	tenant, short := access.SplitName(full)
	if err := c.checkGoverns(access.Describe, tenant); err != nil {
		return access.Role{}, err
	}
	if i := slices.IndexFunc(access.BuiltInRoles(), func(r access.Role) bool { return r.Name == short }); i >= 0 {
		return access.BuiltInRoles()[i], nil
	}
	_ = c.broker.sync(ctx) // or else as this node last heard
	if role := c.broker.config.Catalog.Roles.Get(full); role.Exists() {
		return role.Value, nil
	}
	return access.Role{}, errNoRole(full)
}

// CreateRole creates a role for the users of a tenant, or for the cluster's own.
func (c *Caller) CreateRole(ctx context.Context, name string, grants []access.Grant) (access.Role, error) {
	return c.putRole(ctx, name, grants, false)
}

// ReplaceRole gives a role other grants, which reach its holders' open connections.
func (c *Caller) ReplaceRole(ctx context.Context, name string, grants []access.Grant) (access.Role, error) {
	return c.putRole(ctx, name, grants, true)
}

// ownRole returns a role with only its names, if the caller may change one so called.
func (c *Caller) ownRole(name string) (role access.Role, err error) {
	full := c.resolve(name)
	role.Tenant, role.Name = access.SplitName(full)
	switch err := c.checkGoverns(access.Alter, role.Tenant); {
	case err != nil:
		return role, err
	case role.FullName() != full:
		return role, fmt.Errorf("%w: a role is NAME or TENANT/NAME, not %.100q", ErrInvalidName, name)
	case access.BuiltIn(role.Name):
		return role, fmt.Errorf("%w: the role %s is built in", ErrInvalidName, role.Name)
	}
	return role, CheckName(role.Name)
}

func (c *Caller) putRole(ctx context.Context, name string, grants []access.Grant, replace bool) (access.Role, error) {
	role, err := c.ownRole(name)
	if err != nil {
		return role, err
	}
	if len(grants) > maxRoleGrants {
		return role, fmt.Errorf("%w: a role has at most %d grants", access.ErrInvalid, maxRoleGrants)
	}
	for _, grant := range grants {
		if err := grant.Check(role.Tenant); err != nil {
			return role, err
		}
		if !slices.Contains(role.Grants, grant) {
			role.Grants = append(role.Grants, grant)
		}
	}
	cat, full := c.broker.config.Catalog, role.FullName()
	err = c.broker.commit(ctx, func() ([]meta.Condition, []meta.Op, error) {
		was := cat.Roles.Get(full)
		others := slices.DeleteFunc(cat.Roles.Values(), func(r access.Role) bool { return r.Name == role.Name && r.Tenant == role.Tenant })
		siblings := slices.DeleteFunc(slices.Clone(others), func(r access.Role) bool { return r.Tenant != role.Tenant })
		conditions, err := c.broker.scopeStays(role.Tenant)
		switch {
		case err != nil:
		case was.Exists() && !replace:
			err = fmt.Errorf("%w role %s", ErrExists, full)
		case !was.Exists() && replace:
			err = errNoRole(full)
		case len(siblings) >= maxTenantRoles:
			err = fmt.Errorf("%w: a tenant has at most %d roles", ErrLimit, maxTenantRoles)
		default:
			err = c.checkUndoable(role.Tenant, cat.ACLs.Values(), append(others, role))
		}
		return append(conditions, cat.Roles.Is(full, was.Revision)), []meta.Op{cat.Roles.Put(role)}, err
	})
	if err != nil {
		return role, err
	}
	action := "create role"
	if replace {
		action = "alter role"
	}
	c.Audit(action, role.Tenant, "role "+full, fmt.Sprint(role.Grants))
	return role, nil
}

// DeleteRole deletes a role that no user holds and no ACL names, and returns it.
func (c *Caller) DeleteRole(ctx context.Context, name string, dryRun bool) (access.Role, error) {
	role, err := c.ownRole(name)
	if err != nil {
		return role, err
	}
	cat, full := c.broker.config.Catalog, role.FullName()
	err = c.broker.commit(ctx, func() ([]meta.Condition, []meta.Op, error) {
		was := cat.Roles.Get(full)
		if !was.Exists() {
			return nil, nil, errNoRole(full)
		}
		role = was.Value
		if err := c.broker.checkUnused(role); err != nil || dryRun {
			return nil, nil, err
		}
		return []meta.Condition{cat.Roles.Is(full, was.Revision)}, []meta.Op{cat.Roles.Delete(full)}, nil
	})
	if err == nil && !dryRun {
		c.Audit("delete role", role.Tenant, "role "+full, fmt.Sprint(role.Grants))
	}
	return role, err
}

func (b *Broker) checkUnused(role access.Role) error {
	for _, user := range b.config.Catalog.Users.Values() {
		for _, binding := range user.Roles {
			if name, _ := access.SplitBinding(binding); name == role.Name && user.Tenant == role.Tenant {
				return fmt.Errorf("%w: the user %s holds the role %s", ErrNotEmpty, user.FullName(), role.FullName())
			}
		}
	}
	subject := access.RoleSubject + role.FullName()
	for _, acl := range b.config.Catalog.ACLs.Values() {
		if acl.Subject == subject {
			return fmt.Errorf("%w: the ACL %s names the role %s", ErrNotEmpty, acl.ID(), role.FullName())
		}
	}
	return nil
}
