package api

import (
	"context"
	"net/http"
)

// Quota is the limits of a tenant, a namespace or a user, for the whole cluster.
type Quota struct {
	// Scope is tenant, namespace or user.
	Scope string `json:"scope"`
	// Name is a full name. The user * or TENANT/* stands for each user there that
	// has no limit of its own.
	Name string `json:"name"`
	// Resources has each one that the scope can limit, whether or not it does.
	Resources []QuotaUse `json:"resources"`
}

// QuotaUse is one resource's limit and use.
type QuotaUse struct {
	// Resource is bytesIn, messagesIn, bytesOut or messagesOut, each a second; or
	// storage, in bytes; or topics, partitions or connections.
	Resource string `json:"resource"`
	// Limit is absent if there is none.
	Limit *int64 `json:"limit,omitempty"`
	// Used is, for a rate, the mean of the last few seconds.
	Used int64 `json:"used"`
}

// QuotaPage is part of the quotas that the caller may see, by scope and name.
type QuotaPage struct {
	Quotas []Quota `json:"quotas"`
	// Next, unless this is the last page, is the `after` that gets the next.
	Next string `json:"next,omitempty"`
}

// QuotaChange sets and removes limits, by resource, and leaves the others.
type QuotaChange struct {
	Set   map[string]int64 `json:"set,omitempty"`
	Unset []string         `json:"unset,omitempty"`
}

// Pin is the pools that a tenant is confined to. A role with none is shared.
type Pin struct {
	Tenant  string `json:"tenant"`
	Brokers string `json:"brokers,omitempty"`
	Storage string `json:"storage,omitempty"`
	// Outside counts the tenant's topics that the pin does not cover, since they
	// were created without it.
	Outside int `json:"outside"`
}

// NewPin asks for a tenant to be pinned to one pool or two.
type NewPin struct {
	Brokers string `json:"brokers,omitempty"`
	Storage string `json:"storage,omitempty"`
	// LeaveExisting accepts that topics created without a pin stay where they are.
	LeaveExisting bool `json:"leaveExisting,omitempty"`
}

// Quotas returns a page of the quotas whose scope/name begins with prefix.
func (c *Client) Quotas(ctx context.Context, prefix, after string) (QuotaPage, error) {
	return call[QuotaPage](ctx, c, http.MethodGet, "/v1/quotas"+query(map[string]any{"prefix": prefix, "after": after}), nil)
}

func quotaPath(scope, name string) string { return "/v1/quotas/" + escape(scope) + "/" + escape(name) }

// Quota returns the limits that apply to a subject, and its use.
func (c *Client) Quota(ctx context.Context, scope, name string) (Quota, error) {
	return call[Quota](ctx, c, http.MethodGet, quotaPath(scope, name), nil)
}

// ChangeQuota creates or changes a quota, and returns it.
func (c *Client) ChangeQuota(ctx context.Context, scope, name string, change QuotaChange) (Quota, error) {
	return call[Quota](ctx, c, http.MethodPatch, quotaPath(scope, name), change)
}

// DeleteQuota removes all of a subject's limits, and returns what they were.
func (c *Client) DeleteQuota(ctx context.Context, scope, name string) (Quota, error) {
	return call[Quota](ctx, c, http.MethodDelete, quotaPath(scope, name), nil)
}

func pinPath(tenant string) string { return "/v1/tenants/" + escape(tenant) + "/pin" }

// Pin returns a tenant's pools, which are empty unless it is pinned.
func (c *Client) Pin(ctx context.Context, tenant string) (Pin, error) {
	return call[Pin](ctx, c, http.MethodGet, pinPath(tenant), nil)
}

// SetPin pins a tenant. It does not wait for anything to move.
func (c *Client) SetPin(ctx context.Context, tenant string, pin NewPin) (Pin, error) {
	return call[Pin](ctx, c, http.MethodPut, pinPath(tenant), pin)
}

// Unpin returns a tenant to the shared nodes.
func (c *Client) Unpin(ctx context.Context, tenant string) (Pin, error) {
	return call[Pin](ctx, c, http.MethodDelete, pinPath(tenant), nil)
}
