// Package access decides who may do what. It only decides: the catalog stores
// the rules, and broker.Caller enforces them.
//
// The model is Kafka's, nested in scopes. A scope is the whole cluster (""), a
// tenant ("acme") or a namespace ("acme/prod"). A Grant allows or denies an
// Action on resources of a Kind, and reaches a Principal through an ACL or a
// role, each within a scope. Nothing is allowed unless a grant allows it, and
// one denial outweighs them all. No grant takes a tenant's user outside the tenant.
package access

import (
	"errors"
	"fmt"
	"strings"
)

// ErrDenied is what every refusal for want of a right wraps.
var ErrDenied = errors.New("permission denied")

// DeniedError is ErrDenied, with the right that was wanted.
type DeniedError struct {
	Action Action
	Resource
}

func (e *DeniedError) Error() string {
	return ErrDenied.Error() + ": this needs the right to " + string(e.Action) + " " + e.String()
}

func (*DeniedError) Unwrap() error { return ErrDenied }

// Action is something done to a resource. These are Kafka's operations.
type Action string

// Allowing Read, Write, Delete or Alter also allows Describe, and allowing
// AlterConfigs also allows DescribeConfigs. Denying one denies nothing else.
const (
	All             Action = "all"
	Read            Action = "read"
	Write           Action = "write"
	Create          Action = "create"
	Delete          Action = "delete"
	Alter           Action = "alter"
	Describe        Action = "describe"
	DescribeConfigs Action = "describe-configs"
	AlterConfigs    Action = "alter-configs"
	ClusterAction   Action = "cluster-action"
	IdempotentWrite Action = "idempotent-write"
)

// Actions lists every Action but All.
var Actions = []Action{Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs, ClusterAction, IdempotentWrite}

// Kind is a sort of resource.
type Kind string

const (
	// Topic covers queues too.
	Topic Kind = "topic"
	// Group is a consumer group or a subscription, by name.
	Group Kind = "group"
	// Transaction is a transactional id.
	Transaction Kind = "transaction"
	// Namespace is what Kafka's ACLs call the cluster, since it is all that a
	// Kafka client sees. Describe and Alter apply to its ACLs, and Create to
	// any topic in it.
	Namespace Kind = "namespace"
	// Tenant is the administration of a tenant. Alter applies to its users, roles
	// and ACLs, Create and Delete to its namespaces, and AlterConfigs to their
	// policies and quotas. In the cluster's scope it is the same one level up:
	// the cluster's own users, and tenants with their policies and quotas.
	Tenant Kind = "tenant"
	// Cluster is the machines: Describe for status and metrics, Alter to drain,
	// remove and recover. It gives no right to any message.
	Cluster Kind = "cluster"
	// Audit is the audit topic: Read, and AlterConfigs for its retention.
	Audit Kind = "audit"
)

// Kinds lists every Kind.
var Kinds = []Kind{Topic, Group, Transaction, Namespace, Tenant, Cluster, Audit}

// Named reports whether resources of the kind have names within their scope.
func (k Kind) Named() bool { return k == Topic || k == Group || k == Transaction }

// Resource is what an Action is done to.
type Resource struct {
	Kind Kind
	// Scope is the namespace of a named resource, and otherwise the namespace or
	// tenant itself. It is empty for what belongs to the whole cluster.
	Scope string
	Name  string
}

// OnCluster returns the resource that stands for the machines.
func OnCluster() Resource { return Resource{Kind: Cluster} }

// OnTenant returns the administration of a tenant or, for "", of all tenants
// and the cluster's own users.
func OnTenant(tenant string) Resource { return Resource{Kind: Tenant, Scope: tenant} }

// OnNamespace returns the resource for a namespace, given as tenant/namespace.
func OnNamespace(namespace string) Resource { return Resource{Kind: Namespace, Scope: namespace} }

func (r Resource) String() string {
	switch {
	case r.Kind.Named() && r.Name == "":
		return "the " + string(r.Kind) + " in " + r.Scope
	case r.Kind.Named():
		return fmt.Sprintf("%s %.300q in %.500s", r.Kind, r.Name, r.Scope)
	case r.Scope != "":
		return fmt.Sprintf("%s %.500s", r.Kind, r.Scope)
	case r.Kind == Tenant:
		return "the cluster's tenants and users"
	case r.Kind == Audit:
		return "the audit topic"
	}
	return "the " + string(r.Kind)
}

// Within reports whether scope is outer or lies inside it.
func Within(scope, outer string) bool {
	rest, ok := strings.CutPrefix(scope, outer)
	return ok && (outer == "" || rest == "" || rest[0] == '/')
}

// TenantOf returns the tenant of a scope, or "" for the cluster's.
func TenantOf(scope string) string {
	tenant, _, _ := strings.Cut(scope, "/")
	return tenant
}
