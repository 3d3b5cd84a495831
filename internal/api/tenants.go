package api

import (
	"context"
	"net/http"
	"strings"
)

// Tenant owns namespaces, users and roles. Creating one reads only Name and Policy.
type Tenant struct {
	Name string `json:"name"`
	// Policy is the settings that its topics have unless they set their own. It and
	// Topics are left out for a caller who may not see them.
	Policy map[string]string `json:"policy,omitempty"`
	Topics *int              `json:"topics,omitempty"`
	// Deleting says that its deletion has begun, and has to be asked for again.
	Deleting bool `json:"deleting,omitempty"`
}

// Namespace holds topics, groups and transactions. Its Name is tenant/namespace,
// and its Policy overrides its tenant's.
type Namespace Tenant

// TenantPage is some tenants, in order of name.
type TenantPage struct {
	Tenants []Tenant `json:"tenants"`
	// Next, unless this is the last page, is the `after` that gets the next.
	Next string `json:"next,omitempty"`
}

// NamespacePage is some namespaces, in order of name.
type NamespacePage struct {
	Namespaces []Namespace `json:"namespaces"`
	// Next, unless this is the last page, is the `after` that gets the next.
	Next string `json:"next,omitempty"`
}

// PolicyChange sets and removes settings of a policy, and leaves the others.
type PolicyChange struct {
	Set   map[string]string `json:"set,omitempty"`
	Unset []string          `json:"unset,omitempty"`
}

// AlteredPolicy is a policy before and after a change.
type AlteredPolicy struct {
	Before map[string]string `json:"before,omitempty"`
	After  map[string]string `json:"after,omitempty"`
}

// Contents counts what goes with a tenant or a namespace, besides its groups and transactions.
type Contents struct {
	Namespaces int `json:"namespaces"`
	Topics     int `json:"topics"`
	Users      int `json:"users"`
	Roles      int `json:"roles"`
	ACLs       int `json:"acls"`
	Quotas     int `json:"quotas"`
}

func tenantPath(name string) string { return "/v1/tenants/" + escape(name) }

func pathOfNamespace(name string) string {
	tenant, rest, _ := strings.Cut(name, "/")
	return "/v1/namespaces/" + escape(tenant) + "/" + escape(rest)
}

// Tenants returns a page of those that the caller knows of, whose names begin with prefix.
func (c *Client) Tenants(ctx context.Context, prefix, after string) (TenantPage, error) {
	return call[TenantPage](ctx, c, http.MethodGet, "/v1/tenants"+query(map[string]any{"prefix": prefix, "after": after}), nil)
}

// Tenant returns one tenant.
func (c *Client) Tenant(ctx context.Context, name string) (Tenant, error) {
	return call[Tenant](ctx, c, http.MethodGet, tenantPath(name), nil)
}

// CreateTenant creates a tenant, and its namespace "default".
func (c *Client) CreateTenant(ctx context.Context, tenant Tenant) (Tenant, error) {
	return call[Tenant](ctx, c, http.MethodPost, "/v1/tenants", tenant)
}

// AlterTenant changes a tenant's policy, and so its topics.
func (c *Client) AlterTenant(ctx context.Context, name string, change PolicyChange, dryRun bool) (AlteredPolicy, error) {
	return call[AlteredPolicy](ctx, c, http.MethodPatch, tenantPath(name)+dryRunQuery(dryRun), change)
}

// DeleteTenant deletes a tenant and all that it holds. One that has topics needs force.
func (c *Client) DeleteTenant(ctx context.Context, name string, force, dryRun bool) (Contents, error) {
	return call[Contents](ctx, c, http.MethodDelete, tenantPath(name)+query(map[string]any{"force": force, "dryRun": dryRun}), nil)
}

// Namespaces returns a page of those that the caller knows of, whose names begin with prefix.
func (c *Client) Namespaces(ctx context.Context, prefix, after string) (NamespacePage, error) {
	return call[NamespacePage](ctx, c, http.MethodGet, "/v1/namespaces"+query(map[string]any{"prefix": prefix, "after": after}), nil)
}

// DescribeNamespace returns one namespace.
func (c *Client) DescribeNamespace(ctx context.Context, name string) (Namespace, error) {
	return call[Namespace](ctx, c, http.MethodGet, pathOfNamespace(name), nil)
}

// CreateNamespace creates a namespace.
func (c *Client) CreateNamespace(ctx context.Context, namespace Namespace) (Namespace, error) {
	return call[Namespace](ctx, c, http.MethodPost, "/v1/namespaces", namespace)
}

// AlterNamespace changes a namespace's policy, and so its topics.
func (c *Client) AlterNamespace(ctx context.Context, name string, change PolicyChange, dryRun bool) (AlteredPolicy, error) {
	return call[AlteredPolicy](ctx, c, http.MethodPatch, pathOfNamespace(name)+dryRunQuery(dryRun), change)
}

// DeleteNamespace deletes a namespace and all that it holds. One that has topics needs force.
func (c *Client) DeleteNamespace(ctx context.Context, name string, force, dryRun bool) (Contents, error) {
	return call[Contents](ctx, c, http.MethodDelete, pathOfNamespace(name)+query(map[string]any{"force": force, "dryRun": dryRun}), nil)
}
