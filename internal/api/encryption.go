package api

import (
	"context"
	"net/http"
)

// Encryption is the state of encryption at rest. It holds no secret.
type Encryption struct {
	On bool `json:"on"`
	// MasterKeys holds the ids of those that the data depends on, the current one
	// first. There are two only until a rotation has ended.
	MasterKeys []string `json:"masterKeys"`
	// TenantKeys counts the tenants that have stored a message.
	TenantKeys int `json:"tenantKeys"`
	// WaitingFor lists the brokers that lack the master key that others have, while that keeps encryption off.
	WaitingFor []int32 `json:"waitingFor,omitempty"`
}

// Rotation is a change of master key, by their ids.
type Rotation struct {
	// From is empty if encryption was off.
	From []string `json:"from"`
	To   string   `json:"to"`
	// Rewrapped counts the keys that were changed.
	Rewrapped int `json:"rewrapped"`
}

// Encryption describes encryption at rest.
func (c *Client) Encryption(ctx context.Context) (Encryption, error) {
	return call[Encryption](ctx, c, http.MethodGet, "/v1/encryption", nil)
}

// RotateMasterKey moves to the master key that is first in every broker's file.
func (c *Client) RotateMasterKey(ctx context.Context, dryRun bool) (Rotation, error) {
	return call[Rotation](ctx, c, http.MethodPost, "/v1/encryption/rotate"+query(map[string]any{"dryRun": dryRun}), nil)
}
