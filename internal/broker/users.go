package broker

import (
	"context"
	"fmt"
	"strings"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
)

// MaxUserRoles bounds the roles that one user holds.
const MaxUserRoles = 64

// CheckUser refuses a user whose tenant, home or roles do not exist, or lie outside
// the tenant. It is for a caller who may alter the user's tenant.
func (c *Caller) CheckUser(ctx context.Context, user catalog.User) error {
	if err := c.Check(access.Alter, access.OnTenant(user.Tenant)); err != nil {
		return err
	}
	b := c.broker
	if err := b.sync(ctx); err != nil {
		return err
	}
	if err := b.findScope(user.Tenant); err != nil {
		return err
	}
	if len(user.Roles) > MaxUserRoles {
		return fmt.Errorf("%w: a user holds at most %d roles", access.ErrInvalid, MaxUserRoles)
	}
	if !access.Within(user.Home, user.Tenant) {
		return fmt.Errorf("%w: the home of %s must be a namespace of %s", access.ErrInvalid, user.FullName(), user.Tenant)
	}
	if !b.hasNamespace(user.Home) {
		return fmt.Errorf("%w: %.500s", ErrUnknownNamespace, user.Home)
	}
	for _, binding := range user.Roles {
		name, scope := access.SplitBinding(binding)
		switch {
		case strings.Contains(name, "/") || !access.BuiltIn(name) && !b.config.Catalog.Roles.Get(access.FullName(user.Tenant, name)).Exists():
			return fmt.Errorf("%w role %.300q", ErrNotFound, name)
		case scope == "" && name == binding:
		case scope == "" || !access.Within(scope, user.Tenant):
			return fmt.Errorf("%w: after the @ of %.300q comes a tenant or a namespace that the user can belong to", access.ErrInvalid, binding)
		default:
			if err := b.findScope(scope); err != nil {
				return err
			}
		}
	}
	return nil
}

// findScope fails unless a scope is the cluster, or a tenant or namespace that the cache has.
func (b *Broker) findScope(scope string) error {
	_, err := b.scopeStays(scope)
	return err
}
