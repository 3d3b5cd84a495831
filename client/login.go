package client

import (
	"context"
	"errors"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/secret"
)

// Token is for Config.Token, when the token never changes.
func Token(token string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return token, nil }
}

func (c Config) login() (api.Login, error) {
	login := api.Login{User: c.User, Password: secret.New(c.Password), TLS: c.TLS}
	if (c.User == "") != (c.Password == "") || (c.User != "" && c.Token != nil) {
		return login, errors.New("give a User with a Password, or else a Token")
	}
	if c.Token != nil {
		login.Token = func(ctx context.Context) (secret.Secret, error) {
			token, err := c.Token(ctx)
			return secret.New(token), err
		}
	}
	return login, nil
}
