package access

import (
	"slices"
	"strings"
)

// Role is a named set of grants. A user holds it as NAME, for all of the user's
// tenant or cluster, or as NAME@SCOPE for a part.
type Role struct {
	// Tenant is empty for a role that is built in, or is for the cluster's users.
	Tenant string  `json:"tenant,omitempty"`
	Name   string  `json:"name"`
	Grants []Grant `json:"grants"`
}

// FullName returns name, or tenant/name.
func (r Role) FullName() string { return FullName(r.Tenant, r.Name) }

// SplitBinding takes NAME or NAME@SCOPE apart.
func SplitBinding(binding string) (role, scope string) {
	role, scope, _ = strings.Cut(binding, "@")
	return role, scope
}

// The roles that are built in.
const (
	// Admin may do everything in its scope.
	Admin = "admin"
	// Operator runs the machines, and can neither read messages nor give rights.
	Operator = "operator"
	// Writer publishes, in transactions too.
	Writer = "writer"
	// Reader consumes, in any group or subscription.
	Reader = "reader"
	// Viewer sees what exists and how it is set, but no message.
	Viewer = "viewer"
	// Auditor reads the audit topic.
	Auditor = "auditor"
)

var builtIn = []Role{
	{Name: Admin, Grants: allow(All, Kinds...)},
	{Name: Auditor, Grants: allow(Read, Audit)},
	{Name: Operator, Grants: slices.Concat(allow(All, Cluster), allow(Describe, Namespace), allow(DescribeConfigs, Namespace))},
	{Name: Reader, Grants: slices.Concat(allow(Read, Topic, Group), allow(DescribeConfigs, Topic))},
	{Name: Viewer, Grants: slices.Concat(allow(Describe, Topic, Group, Transaction, Namespace, Cluster), allow(DescribeConfigs, Topic, Group, Namespace))},
	{Name: Writer, Grants: slices.Concat(allow(Write, Topic, Transaction), allow(DescribeConfigs, Topic))},
}

func allow(action Action, kinds ...Kind) (grants []Grant) {
	for _, kind := range kinds {
		grant := Grant{Action: action, Kind: kind}
		if kind.Named() {
			grant.Name = Any
		}
		grants = append(grants, grant)
	}
	return grants
}

// BuiltInRoles returns the roles that every tenant has, by name. Do not change them.
func BuiltInRoles() []Role { return builtIn }

// BuiltIn reports whether a name is that of one of BuiltInRoles.
func BuiltIn(name string) bool {
	return slices.ContainsFunc(builtIn, func(r Role) bool { return r.Name == name })
}
