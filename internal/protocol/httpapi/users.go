package httpapi

import (
	"context"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/login"
	"github.com/millrace-io/millrace/internal/secret"
)

func (s *server) userRoutes() []route {
	return []route{
		{get, "/v1/users", "List users", call(s.listUsers, paging...)},
		{post, "/v1/users", "Create a user", call(s.createUser).taking(api.NewUser{}).creating()},
		{get, "/v1/users/{user}", "Describe a user", call(s.describeUser)},
		{patch, "/v1/users/{user}", "Change a user's roles, namespace or password", call(s.alterUser).taking(api.UserChange{})},
		{del, "/v1/users/{user}", "Delete a user", call(s.deleteUser, "dryRun")},
		{post, "/v1/users/{user}/tokens", "Create an API token", call(s.createToken).taking(api.NewToken{}).creating()},
		{del, "/v1/users/{user}/tokens/{id}", "Revoke an API token", call(s.deleteToken, "dryRun")},
	}
}

func (s *server) users(r *request) login.Users { return s.Logins.Users(r.caller, r.login) }

func (s *server) listUsers(_ context.Context, r *request) (api.UserPage, error) {
	users, err := s.users(r).List()
	if err != nil {
		return api.UserPage{}, err
	}
	users, next, err := page(r, users, catalog.User.FullName)
	return api.UserPage{Users: translate(users, userAnswer), Next: next}, err
}

func (s *server) createUser(ctx context.Context, r *request) (api.User, error) {
	body, err := decode[api.NewUser](r)
	if err != nil {
		return api.User{}, err
	}
	change, err := changeOf(api.UserChange{Namespace: body.Namespace, Roles: body.Roles, Password: body.Password})
	if err != nil {
		return api.User{}, err
	}
	user, err := s.users(r).Create(ctx, body.Name, change)
	return userAnswer(user), err
}

func (s *server) describeUser(ctx context.Context, r *request) (api.User, error) {
	user, err := s.users(r).Get(ctx, r.PathValue("user"))
	return userAnswer(user), err
}

func (s *server) alterUser(ctx context.Context, r *request) (api.User, error) {
	body, err := decode[api.UserChange](r)
	if err != nil {
		return api.User{}, err
	}
	change, err := changeOf(body)
	if err != nil {
		return api.User{}, err
	}
	user, err := s.users(r).Alter(ctx, r.PathValue("user"), change)
	return userAnswer(user), err
}

func (s *server) deleteUser(ctx context.Context, r *request) (api.User, error) {
	user, err := s.users(r).Delete(ctx, r.PathValue("user"), r.dryRun)
	return userAnswer(user), err
}

func (s *server) createToken(ctx context.Context, r *request) (api.Token, error) {
	body, err := decode[api.NewToken](r)
	if err != nil {
		return api.Token{}, err
	}
	text, stored, err := s.users(r).CreateToken(ctx, r.PathValue("user"), body.Note, time.Duration(body.TTL))
	answer := tokenAnswer(stored)
	answer.Token = text.Reveal()
	return answer, err
}

func (s *server) deleteToken(ctx context.Context, r *request) (api.Token, error) {
	token, err := s.users(r).DeleteToken(ctx, r.PathValue("user"), r.PathValue("id"), r.dryRun)
	return tokenAnswer(token), err
}

func changeOf(body api.UserChange) (login.Change, error) {
	change := login.Change{Home: body.Namespace, Roles: body.Roles, RemovePassword: body.RemovePassword}
	if body.Password != nil {
		// A variable that came out empty must not pass for no change.
		if change.Password = secret.New(*body.Password); change.Password.IsZero() {
			return change, refuse(api.InvalidRequest, "the password is empty")
		}
	}
	return change, nil
}

func userAnswer(u catalog.User) api.User {
	return api.User{
		Name: u.FullName(), Tenant: u.Tenant, Namespace: u.Home, Roles: append([]string{}, u.Roles...),
		HasPassword: len(u.Credentials.Passwords) > 0, Tokens: translate(u.Credentials.Tokens, tokenAnswer),
	}
}

func tokenAnswer(t catalog.Token) api.Token {
	return api.Token{ID: t.ID, Note: t.Note, Created: t.Created, Expires: t.Expires}
}
