package catalog

import (
	"time"

	"github.com/millrace-io/millrace/internal/access"
)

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

// FullName returns the user's key in Catalog.Users.
func (u User) FullName() string { return access.FullName(u.Tenant, u.Name) }

// Credentials is what a user's logins are checked against. None of it is enough to log in.
type Credentials struct {
	// ID tells the user from an earlier one of the same name.
	ID string `json:"id,omitempty"`
	// Passwords is keyed by SCRAM mechanism.
	Passwords map[string]Password `json:"passwords,omitempty"`
	Tokens    []Token             `json:"tokens,omitempty"`
}

// Password is what RFC 5802 has a server keep.
type Password struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	StoredKey  []byte `json:"storedKey"`
	ServerKey  []byte `json:"serverKey"`
	// Imported means that a client hashed it, for this mechanism alone.
	Imported bool `json:"imported,omitempty"`
}

// Token is an API token. Its random ID is also the salt of its Hash.
type Token struct {
	ID      string    `json:"id"`
	Hash    []byte    `json:"hash"`
	Note    string    `json:"note,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
}

// Session is a browser's login. Its random ID is also the salt of its Hash.
type Session struct {
	ID      string    `json:"id"`
	Hash    []byte    `json:"hash"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`

	Tenant string   `json:"tenant,omitempty"`
	Name   string   `json:"name"`
	Home   string   `json:"home"`
	Roles  []string `json:"roles,omitempty"`
	Method string   `json:"method"`
	// Credential names what the user logged in with. It is empty if another system vouched.
	Credential string `json:"credential,omitempty"`
	// Local means that only the process that began the session can tell if it still holds.
	Local bool `json:"local,omitempty"`
}

// Decoy is the key from which every node makes the same salt for a user who does not exist.
type Decoy struct {
	Key []byte `json:"key"`
}
