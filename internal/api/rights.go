package api

import (
	"context"
	"net/http"
)

// Grant allows or denies one action.
type Grant struct {
	Deny bool `json:"deny,omitempty"`
	// Action is all, read, write, create, delete, alter, describe, describe-configs,
	// alter-configs, cluster-action or idempotent-write.
	Action string `json:"action"`
	// Kind is topic, group or transaction, which take a Name; or namespace, tenant, cluster or audit.
	Kind string `json:"kind"`
	// Name is * for all. With Prefix it matches every name that it begins.
	Name   string `json:"name,omitempty"`
	Prefix bool   `json:"prefix,omitempty"`
}

// ACL gives a Grant to a user, or to the holders of a role, within a scope.
type ACL struct {
	// ID follows from the rest, and is not read when one is created.
	ID string `json:"id,omitempty"`
	// Scope is a tenant or a namespace, or empty for the whole cluster.
	Scope string `json:"scope"`
	// Subject is User:NAME, User:* or Role:NAME.
	Subject string `json:"subject"`
	// Host is the address or network that the client must come from, by default *.
	Host string `json:"host,omitempty"`
	Grant
}

// ACLPage is some ACLs, in order of id.
type ACLPage struct {
	ACLs []ACL `json:"acls"`
	// Next, unless this is the last page, is the `after` that gets the next.
	Next string `json:"next,omitempty"`
}

// Role is a named set of grants.
type Role struct {
	// Name is NAME, or TENANT/NAME.
	Name    string  `json:"name"`
	BuiltIn bool    `json:"builtIn,omitempty"`
	Grants  []Grant `json:"grants"`
}

// RolePage is some roles, in order of name.
type RolePage struct {
	Roles []Role `json:"roles"`
	// Next, unless this is the last page, is the `after` that gets the next.
	Next string `json:"next,omitempty"`
}

// RoleChange replaces a role's grants.
type RoleChange struct {
	Grants []Grant `json:"grants"`
}

// Question asks whether a user may do something.
type Question struct {
	Action string `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name,omitempty"`
	// Scope is by default the user's home namespace or, for the kind tenant, their tenant.
	Scope string `json:"scope,omitempty"`
	// Host is the client's IP address. Without it, no ACL that names a host applies.
	Host string `json:"host,omitempty"`
	// Roles, for a user whom another system vouches for, are those that it gives.
	Roles []string `json:"roles,omitzero"`
}

// Explanation answers a Question.
type Explanation struct {
	User string `json:"user"`
	Question
	Allowed bool   `json:"allowed"`
	Why     string `json:"why"`
	// Reasons is the grants that bear on it, denials first.
	Reasons []Reason `json:"reasons"`
}

// Reason is an ACL or, if Role is set, a grant that the user has through that role.
type Reason struct {
	Role string `json:"role,omitempty"`
	ACL
}

// ACLs returns a page of those within a scope that the caller may see.
func (c *Client) ACLs(ctx context.Context, scope, after string) (ACLPage, error) {
	return call[ACLPage](ctx, c, http.MethodGet, "/v1/acls"+query(map[string]any{"scope": scope, "after": after}), nil)
}

// CreateACL creates an ACL, unless there is an equal one.
func (c *Client) CreateACL(ctx context.Context, acl ACL) (ACL, error) {
	return call[ACL](ctx, c, http.MethodPost, "/v1/acls", acl)
}

// DeleteACL deletes an ACL, and returns it.
func (c *Client) DeleteACL(ctx context.Context, id string, dryRun bool) (ACL, error) {
	return call[ACL](ctx, c, http.MethodDelete, "/v1/acls/"+escape(id)+dryRunQuery(dryRun), nil)
}

// Explain says whether a user may do something, and why.
func (c *Client) Explain(ctx context.Context, user string, question Question) (Explanation, error) {
	return call[Explanation](ctx, c, http.MethodPost, userPath(user)+"/explain", question)
}

func rolePath(name string) string { return "/v1/roles/" + escape(name) }

// Roles returns a page of those that the caller may see, whose names begin with prefix.
func (c *Client) Roles(ctx context.Context, prefix, after string) (RolePage, error) {
	return call[RolePage](ctx, c, http.MethodGet, "/v1/roles"+query(map[string]any{"prefix": prefix, "after": after}), nil)
}

// Role returns one role.
func (c *Client) Role(ctx context.Context, name string) (Role, error) {
	return call[Role](ctx, c, http.MethodGet, rolePath(name), nil)
}

// CreateRole creates a role.
func (c *Client) CreateRole(ctx context.Context, role Role) (Role, error) {
	return call[Role](ctx, c, http.MethodPost, "/v1/roles", role)
}

// ReplaceRole gives a role other grants.
func (c *Client) ReplaceRole(ctx context.Context, name string, change RoleChange) (Role, error) {
	return call[Role](ctx, c, http.MethodPut, rolePath(name), change)
}

// DeleteRole deletes a role that no user holds and no ACL names, and returns it.
func (c *Client) DeleteRole(ctx context.Context, name string, dryRun bool) (Role, error) {
	return call[Role](ctx, c, http.MethodDelete, rolePath(name)+dryRunQuery(dryRun), nil)
}
