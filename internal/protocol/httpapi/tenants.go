package httpapi

import (
	"context"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

func (s *server) tenantRoutes() []route {
	// This is not namespacePath, whose routes find no namespace that is being deleted.
	const tenant, namespace = "/v1/tenants/{tenant}", "/v1/namespaces/{tenant}/{name}"
	return []route{
		{get, "/v1/tenants", "List tenants", call(s.listTenants, paging...)},
		{post, "/v1/tenants", "Create a tenant, and its namespace default", call(createScope[api.Tenant](access.Tenant)).taking(api.Tenant{}).creating()},
		{get, tenant, "Describe a tenant", call(describeScope[api.Tenant])},
		{patch, tenant, "Change a tenant's policy", call(s.alterPolicy, "dryRun").taking(api.PolicyChange{})},
		{del, tenant, "Delete a tenant and all that it holds", call(s.deleteScope, "force", "dryRun")},

		{get, "/v1/namespaces", "List namespaces", call(s.listNamespaces, paging...)},
		{post, "/v1/namespaces", "Create a namespace", call(createScope[api.Namespace](access.Namespace)).taking(api.Namespace{}).creating()},
		{get, namespace, "Describe a namespace", call(describeScope[api.Namespace])},
		{patch, namespace, "Change a namespace's policy", call(s.alterPolicy, "dryRun").taking(api.PolicyChange{})},
		{del, namespace, "Delete a namespace and all that it holds", call(s.deleteScope, "force", "dryRun")},
	}
}

type tenantOrNamespace interface{ api.Tenant | api.Namespace }

func scopeAnswer[S tenantOrNamespace](s broker.Scope) S {
	return S(api.Tenant{Name: s.Name, Policy: s.Policy, Topics: s.Topics, Deleting: s.Deleting})
}

func scopeName(s broker.Scope) string { return s.Name }

// scope returns the tenant or namespace in the path. An escaped slash must not
// turn the one into the other.
func (r *request) scope() (string, error) {
	kind, name := access.Tenant, r.PathValue("tenant")
	if rest := r.PathValue("name"); rest != "" {
		kind, name = access.Namespace, name+"/"+rest
	}
	return name, broker.CheckScope(kind, name)
}

func (s *server) listTenants(ctx context.Context, r *request) (api.TenantPage, error) {
	scopes, next, err := page(r, r.caller.Scopes(ctx, access.Tenant), scopeName)
	return api.TenantPage{Tenants: translate(scopes, scopeAnswer[api.Tenant]), Next: next}, err
}

func (s *server) listNamespaces(ctx context.Context, r *request) (api.NamespacePage, error) {
	scopes, next, err := page(r, r.caller.Scopes(ctx, access.Namespace), scopeName)
	return api.NamespacePage{Namespaces: translate(scopes, scopeAnswer[api.Namespace]), Next: next}, err
}

func createScope[S tenantOrNamespace](kind access.Kind) func(context.Context, *request) (S, error) {
	return func(ctx context.Context, r *request) (answer S, err error) {
		body, err := decode[api.Tenant](r)
		if err == nil {
			err = broker.CheckScope(kind, body.Name)
		}
		if err != nil {
			return answer, err
		}
		created, err := r.caller.CreateScope(ctx, body.Name, body.Policy)
		return scopeAnswer[S](created), err
	}
}

func describeScope[S tenantOrNamespace](ctx context.Context, r *request) (answer S, err error) {
	name, err := r.scope()
	if err != nil {
		return answer, err
	}
	found, err := r.caller.Scope(ctx, name)
	return scopeAnswer[S](found), err
}

func (s *server) alterPolicy(ctx context.Context, r *request) (answer api.AlteredPolicy, err error) {
	name, err := r.scope()
	if err != nil {
		return answer, err
	}
	body, err := decode[api.PolicyChange](r)
	if err != nil {
		return answer, err
	}
	answer.Before, answer.After, err = r.caller.AlterPolicy(ctx, name, broker.PolicyChange{Set: body.Set, Unset: body.Unset, DryRun: r.dryRun})
	return answer, err
}

func (s *server) deleteScope(ctx context.Context, r *request) (api.Contents, error) {
	name, err := r.scope()
	if err != nil {
		return api.Contents{}, err
	}
	held, err := r.caller.DeleteScope(ctx, name, r.query.Get("force") == "true", r.dryRun)
	return api.Contents(held), err
}
