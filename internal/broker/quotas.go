package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/quota"
)

// maxUserQuotas bounds a tenant's, since they need no user and every node keeps them in memory.
const maxUserQuotas = 10_000

// QuotaChange sets and removes limits, by the names of their resources.
type QuotaChange struct {
	Set    map[string]int64
	Unset  []string
	DryRun bool
}

// governor returns what a right is needed on, to change a subject's quota. A
// tenant's own is set from above it, so its administrators cannot raise it, and
// it bounds whatever they give to their namespaces and users.
func governor(s catalog.Subject) access.Resource {
	if s.Scope == catalog.TenantQuota {
		return access.OnTenant("")
	}
	return access.OnTenant(s.Tenant())
}

// ListQuotas returns the quotas that the caller may see, in order of key.
func (c *Caller) ListQuotas(ctx context.Context) ([]catalog.Quota, error) {
	_ = c.broker.sync(ctx) // or else as this node last heard
	quotas := slices.DeleteFunc(c.broker.config.Catalog.Quotas.Values(), func(q catalog.Quota) bool {
		return !c.Allowed(access.OnTenant(q.Tenant())).Has(access.DescribeConfigs)
	})
	if len(quotas) == 0 {
		return nil, c.Check(access.DescribeConfigs, access.OnTenant(c.principal.Tenant))
	}
	slices.SortFunc(quotas, func(a, b catalog.Quota) int { return strings.Compare(a.Key(), b.Key()) })
	return quotas, nil
}

// QuotaUses returns the limits that apply to a subject, and its use.
func (c *Caller) QuotaUses(s catalog.Subject) ([]quota.Use, error) {
	if err := c.Check(access.DescribeConfigs, access.OnTenant(s.Tenant())); err != nil {
		return nil, err
	}
	return c.broker.config.Quotas.Uses(s), nil
}

// FindSubject fails unless the caller may see a subject's quota, and it exists.
func (c *Caller) FindSubject(ctx context.Context, s catalog.Subject) error {
	if err := c.Check(access.DescribeConfigs, access.OnTenant(s.Tenant())); err != nil {
		return err
	}
	if err := c.broker.sync(ctx); err != nil {
		return err
	}
	_, err := c.broker.findSubject(s)
	return err
}

// findSubject returns the conditions that a subject still exists. A user need not,
// since another system may vouch for it.
func (b *Broker) findSubject(s catalog.Subject) ([]meta.Condition, error) {
	switch s.Scope {
	case catalog.TenantQuota:
		return b.tenantStays(s.Name)
	case catalog.NamespaceQuota:
		if !b.hasNamespace(s.Name) || s.Name == AuditNamespace {
			return nil, fmt.Errorf("%w: %.500s", ErrUnknownNamespace, s.Name)
		}
		return b.scopeStays(s.Name)
	case catalog.UserQuota:
		tenant, name := access.SplitName(s.Name)
		if name == "" || len(name) > MaxNameBytes || strings.HasPrefix(s.Name, "/") || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return nil, fmt.Errorf("%w: %.100q is not a user's name", quota.ErrInvalid, s.Name)
		}
		if tenant == "" {
			return nil, nil
		}
		return b.tenantStays(tenant)
	}
	return nil, fmt.Errorf("%w: it is for a tenant, a namespace or a user, not a %.100q", quota.ErrInvalid, s.Scope)
}

// tenantStays returns the condition that a tenant is not deleted meanwhile.
func (b *Broker) tenantStays(name string) ([]meta.Condition, error) {
	if name == "" || isNamespace(name) {
		return nil, fmt.Errorf("%w tenant %.300q", ErrNotFound, name)
	}
	return b.scopeStays(name)
}

// ChangeQuota changes a subject's limits, whole or not at all. The quota goes with
// its last limit.
func (c *Caller) ChangeQuota(ctx context.Context, s catalog.Subject, change QuotaChange) error {
	return c.editQuota(ctx, s, change.DryRun, func(limits map[string]int64) error {
		for _, name := range change.Unset {
			if _, err := quota.Parse(name); err != nil {
				return err
			}
			if _, set := change.Set[name]; set {
				return fmt.Errorf("%w: %s is both set and unset", quota.ErrInvalid, name)
			}
			delete(limits, name)
		}
		maps.Copy(limits, change.Set)
		return quota.Check(s.Scope, limits)
	})
}

// DeleteQuota removes all of a subject's limits.
func (c *Caller) DeleteQuota(ctx context.Context, s catalog.Subject) error {
	return c.editQuota(ctx, s, false, func(limits map[string]int64) error {
		if len(limits) == 0 {
			return fmt.Errorf("%w quota: %s has none of its own", ErrNotFound, s)
		}
		clear(limits)
		return nil
	})
}

func (b *Broker) checkRoomForQuota(s catalog.Subject) error {
	quotas := b.config.Catalog.Quotas
	if s.Scope != catalog.UserQuota || quotas.Len() < maxUserQuotas {
		return nil
	}
	siblings := slices.DeleteFunc(quotas.Values(), func(q catalog.Quota) bool { return q.Scope != s.Scope || q.Tenant() != s.Tenant() })
	if len(siblings) >= maxUserQuotas {
		return fmt.Errorf("%w: a tenant has at most %d quotas for users; one for the user * covers them all", ErrLimit, maxUserQuotas)
	}
	return nil
}

func (c *Caller) editQuota(ctx context.Context, s catalog.Subject, dryRun bool, edit func(limits map[string]int64) error) error {
	if err := c.Check(access.AlterConfigs, governor(s)); err != nil {
		return err
	}
	if err := c.broker.sync(ctx); err != nil {
		return err
	}
	for cat := c.broker.config.Catalog; ; {
		conditions, err := c.broker.findSubject(s)
		if err != nil {
			return err
		}
		was, limits := cat.Quotas.Get(s.Key()), map[string]int64{}
		maps.Copy(limits, was.Value.Limits)
		if err = edit(limits); err == nil && !was.Exists() && len(limits) > 0 {
			err = c.broker.checkRoomForQuota(s)
		}
		if err != nil || dryRun || maps.Equal(limits, was.Value.Limits) {
			return err
		}
		op, action := cat.Quotas.Put(catalog.Quota{Subject: s, Limits: limits}), "set quota"
		if len(limits) == 0 {
			op, action = cat.Quotas.Delete(s.Key()), "delete quota"
		}
		switch _, err = cat.Commit(ctx, append(conditions, cat.Quotas.Is(s.Key(), was.Revision)), op); {
		case err == nil:
			c.broker.config.Logger.Info("changed a quota", "subject", s.String(), "limits", limits)
			c.Audit(action, s.Tenant(), s.String(), fmt.Sprintf("from %v to %v", was.Value.Limits, limits))
			return nil
		case !errors.Is(err, meta.ErrConflict):
			return unavailable(err)
		}
	}
}
