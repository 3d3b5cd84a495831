package catalog

import "github.com/millrace-io/millrace/internal/access"

// User is someone who can log in.
type User struct {
	// Tenant is empty for a user of the whole cluster.
	Tenant string `json:"tenant,omitempty"`
	Name   string `json:"name"`
	// Home is the namespace of the user's clients, unless they select another.
	Home string `json:"home"`
	// Roles are each NAME or NAME@SCOPE.
	Roles       []string    `json:"roles,omitempty"`
	Credentials Credentials `json:"credentials,omitzero"`
}

// Credentials is what a user's logins are checked against.
type Credentials struct{}

// FullName returns the user's key in Catalog.Users.
func (u User) FullName() string { return access.FullName(u.Tenant, u.Name) }
