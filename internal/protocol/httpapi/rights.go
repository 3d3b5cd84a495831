package httpapi

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

func (s *server) rightsRoutes() []route {
	return []route{
		{get, "/v1/roles", "List roles", call(s.listRoles, paging...)},
		{post, "/v1/roles", "Create a role", call(s.createRole).taking(api.Role{}).creating()},
		{get, "/v1/roles/{role}", "Describe a role", call(s.describeRole)},
		{put, "/v1/roles/{role}", "Replace a role's grants", call(s.replaceRole).taking(api.RoleChange{})},
		{del, "/v1/roles/{role}", "Delete a role", call(s.deleteRole, "dryRun")},

		{get, "/v1/acls", "List ACLs", call(s.listACLs, "scope", "after", "limit")},
		{post, "/v1/acls", "Create an ACL", call(s.createACL).taking(api.ACL{}).creating()},
		{del, "/v1/acls/{id}", "Delete an ACL", call(s.deleteACL, "dryRun")},
		{post, "/v1/users/{user}/explain", "Say whether a user may do something, and why", call(s.explainRight).taking(api.Question{})},
	}
}

func grantOf(g api.Grant) access.Grant {
	return access.Grant{Deny: g.Deny, Action: access.Action(g.Action), Kind: access.Kind(g.Kind), Name: g.Name, Prefix: g.Prefix}
}

func grantAnswer(g access.Grant) api.Grant {
	return api.Grant{Deny: g.Deny, Action: string(g.Action), Kind: string(g.Kind), Name: g.Name, Prefix: g.Prefix}
}

func roleAnswer(r access.Role) api.Role {
	return api.Role{Name: r.FullName(), BuiltIn: access.BuiltIn(r.Name), Grants: translate(r.Grants, grantAnswer)}
}

func aclAnswer(a access.ACL) api.ACL {
	return api.ACL{ID: a.ID(), Scope: a.Scope, Subject: a.Subject, Host: a.Host, Grant: grantAnswer(a.Grant)}
}

func (s *server) listRoles(ctx context.Context, r *request) (api.RolePage, error) {
	all, err := r.caller.Roles(ctx)
	if err != nil {
		return api.RolePage{}, err
	}
	roles, next, err := page(r, all, access.Role.FullName)
	return api.RolePage{Roles: translate(roles, roleAnswer), Next: next}, err
}

func (s *server) createRole(ctx context.Context, r *request) (api.Role, error) {
	body, err := decode[api.Role](r)
	if err != nil {
		return api.Role{}, err
	}
	role, err := r.caller.CreateRole(ctx, body.Name, translate(body.Grants, grantOf))
	return roleAnswer(role), err
}

func (s *server) describeRole(ctx context.Context, r *request) (api.Role, error) {
	role, err := r.caller.Role(ctx, r.PathValue("role"))
	return roleAnswer(role), err
}

func (s *server) replaceRole(ctx context.Context, r *request) (api.Role, error) {
	body, err := decode[api.RoleChange](r)
	if err != nil {
		return api.Role{}, err
	}
	role, err := r.caller.ReplaceRole(ctx, r.PathValue("role"), translate(body.Grants, grantOf))
	return roleAnswer(role), err
}

func (s *server) deleteRole(ctx context.Context, r *request) (api.Role, error) {
	role, err := r.caller.DeleteRole(ctx, r.PathValue("role"), r.dryRun)
	return roleAnswer(role), err
}

func (s *server) listACLs(ctx context.Context, r *request) (api.ACLPage, error) {
	stored, err := r.caller.ACLs(ctx, r.query.Get("scope"))
	if err != nil {
		return api.ACLPage{}, err
	}
	all := translate(stored, aclAnswer)
	slices.SortFunc(all, func(a, b api.ACL) int { return cmp.Compare(a.ID, b.ID) })
	acls, next, err := page(r, all, func(a api.ACL) string { return a.ID })
	return api.ACLPage{ACLs: append([]api.ACL{}, acls...), Next: next}, err
}

func (s *server) createACL(ctx context.Context, r *request) (api.ACL, error) {
	body, err := decode[api.ACL](r)
	if err != nil {
		return api.ACL{}, err
	}
	acls := []access.ACL{{Scope: body.Scope, Subject: body.Subject, Host: cmp.Or(body.Host, access.Any), Grant: grantOf(body.Grant)}}
	err = r.caller.CreateACLs(ctx, acls)[0]
	return aclAnswer(acls[0]), err
}

func (s *server) deleteACL(ctx context.Context, r *request) (api.ACL, error) {
	acl, err := r.caller.DeleteACL(ctx, r.PathValue("id"), r.dryRun)
	return aclAnswer(acl), err
}

func (s *server) explainRight(ctx context.Context, r *request) (api.Explanation, error) {
	body, err := decode[api.Question](r)
	if err != nil {
		return api.Explanation{}, err
	}
	address, err := netip.ParseAddr(body.Host)
	if err != nil && body.Host != "" {
		return api.Explanation{}, refuse(api.InvalidRequest, "the host is an IP address, not %.100q", body.Host)
	}
	e, err := r.caller.Explain(ctx, broker.Question{
		User: r.PathValue("user"), Action: access.Action(body.Action), Address: address, Roles: body.Roles,
		Resource: access.Resource{Kind: access.Kind(body.Kind), Scope: body.Scope, Name: body.Name},
	})
	body.Scope = e.Scope
	return api.Explanation{User: e.User, Question: body, Allowed: e.Allowed, Why: e.Why, Reasons: translate(e.Reasons, func(reason access.Reason) api.Reason {
		answer := api.Reason{Role: reason.Role, ACL: aclAnswer(reason.ACL)}
		if reason.Role != "" {
			answer.ID = ""
		}
		return answer
	})}, err
}
