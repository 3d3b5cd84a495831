package access

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

// Any, as a grant's name, an ACL's user or an ACL's host, matches them all.
const Any = "*"

// Grant allows or denies one action.
type Grant struct {
	Deny   bool   `json:"deny,omitempty"`
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	// Name is empty unless the kind is Named.
	Name string `json:"name,omitempty"`
	// Prefix makes Name match every name that it begins.
	Prefix bool `json:"prefix,omitempty"`
}

// ACL gives a Grant to a user, or to the holders of a role, within a scope.
type ACL struct {
	Scope string `json:"scope,omitempty"`
	// Subject is User:FULLNAME, User:* or Role:FULLNAME.
	Subject string `json:"subject"`
	// Host is Any, or the address or network that the client must come from.
	Host string `json:"host"`
	Grant
}

// The beginnings of an ACL's Subject.
const UserSubject, RoleSubject = "User:", "Role:"

// ID is the same for equal ACLs, and differs otherwise.
func (a ACL) ID() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t %q %q %q %t", a.Scope, a.Subject, a.Host, a.Deny, a.Action, a.Kind, a.Name, a.Prefix))
	return hex.EncodeToString(sum[:16])
}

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
