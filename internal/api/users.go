package api

import (
	"context"
	"net/http"
	"time"
)

// User is someone who can log in.
type User struct {
	// Name is NAME, or TENANT/NAME.
	Name   string `json:"name"`
	Tenant string `json:"tenant"`
	// Namespace is that of the user's clients, unless they select another.
	Namespace string `json:"namespace"`
	// Roles are each NAME or NAME@SCOPE.
	Roles       []string `json:"roles"`
	HasPassword bool     `json:"hasPassword"`
	Tokens      []Token  `json:"tokens"`
}

// UserPage is some users, in order of name.
type UserPage struct {
	Users []User `json:"users"`
	// Next is the `after` of the next page, if there is one.
	Next string `json:"next,omitempty"`
}

// NewUser is a user to create. Without a password, it logs in by token or certificate.
type NewUser struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace,omitempty"`
	Roles     []string `json:"roles,omitempty"`
	Password  *string  `json:"password,omitempty"`
}

// UserChange sets what it has, and leaves the rest.
type UserChange struct {
	Namespace string `json:"namespace,omitempty"`
	// Roles replaces them all.
	Roles          []string `json:"roles,omitzero"`
	Password       *string  `json:"password,omitempty"`
	RemovePassword bool     `json:"removePassword,omitempty"`
}

// Token is an API token.
type Token struct {
	ID      string    `json:"id"`
	Note    string    `json:"note,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	// Token is the secret itself, which only its creation returns.
	Token string `json:"token,omitempty"`
}

// NewToken is an API token to create. Without a TTL it never expires.
type NewToken struct {
	Note string   `json:"note,omitempty"`
	TTL  Duration `json:"ttl,omitempty"`
}

func userPath(name string) string { return "/v1/users/" + escape(name) }

// Users returns a page of the users that the caller may see, whose names begin with prefix.
func (c *Client) Users(ctx context.Context, prefix, after string) (UserPage, error) {
	return call[UserPage](ctx, c, http.MethodGet, "/v1/users"+query(map[string]any{"prefix": prefix, "after": after}), nil)
}

// User returns one user.
func (c *Client) User(ctx context.Context, name string) (User, error) {
	return call[User](ctx, c, http.MethodGet, userPath(name), nil)
}

// CreateUser creates a user.
func (c *Client) CreateUser(ctx context.Context, user NewUser) (User, error) {
	return call[User](ctx, c, http.MethodPost, "/v1/users", user)
}

// AlterUser changes a user's roles, namespace or password.
func (c *Client) AlterUser(ctx context.Context, name string, change UserChange) (User, error) {
	return call[User](ctx, c, http.MethodPatch, userPath(name), change)
}

// DeleteUser deletes a user, and closes their connections.
func (c *Client) DeleteUser(ctx context.Context, name string, dryRun bool) (User, error) {
	return call[User](ctx, c, http.MethodDelete, userPath(name)+dryRunQuery(dryRun), nil)
}

// CreateToken creates an API token.
func (c *Client) CreateToken(ctx context.Context, user string, token NewToken) (Token, error) {
	return call[Token](ctx, c, http.MethodPost, userPath(user)+"/tokens", token)
}

// DeleteToken revokes an API token, and closes the connections that use it.
func (c *Client) DeleteToken(ctx context.Context, user, id string, dryRun bool) (Token, error) {
	return call[Token](ctx, c, http.MethodDelete, userPath(user)+"/tokens/"+escape(id)+dryRunQuery(dryRun), nil)
}
