package cli

import "github.com/millrace-io/millrace/internal/api"

const defaultServer = "127.0.0.1:" + api.DefaultPort

// client returns a client for the server and namespace that the flags name.
func (a *app) client() (*api.Client, error) {
	client, err := api.NewClient(a.server, a.namespace)
	if err != nil {
		return nil, usageError{err}
	}
	return client, nil
}
