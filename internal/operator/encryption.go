package operator

import (
	"context"
	"errors"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/keyring"
)

// Encryption describes encryption at rest.
func (o *Operator) Encryption(ctx context.Context) (api.Encryption, error) {
	if err := o.catalog.Sync(ctx); err != nil {
		return api.Encryption{}, unavailable(err)
	}
	keys := o.Ledgers.Keys
	e := api.Encryption{On: keys.On(), MasterKeys: append([]string{}, keys.Masters()...), TenantKeys: o.catalog.Keys.Len()}
	for _, n := range o.catalog.Nodes.All() {
		if !e.On && e.WaitingFor == nil && len(n.Value.MasterKeys) > 0 {
			for _, id := range keys.Lacking(n.Value.MasterKeys[0], 0) {
				e.WaitingFor = append(e.WaitingFor, int32(id))
			}
		}
	}
	return e, nil
}

// RotateMasterKey wraps every key with the master key that is first in each broker's file.
func (o *Operator) RotateMasterKey(ctx context.Context, dryRun bool) (r api.Rotation, err error) {
	before, err := o.Encryption(ctx)
	if err != nil {
		return r, err
	}
	keys := o.Ledgers.Keys
	r.From = before.MasterKeys
	if r.To, err = keys.Next(ctx, o.Ledgers.Client); err == nil && !dryRun {
		r.Rewrapped, err = keys.Rotate(ctx, r.To)
	}
	if errors.Is(err, keyring.ErrNotReady) || errors.Is(err, keyring.ErrMasterKey) {
		return r, unsafef("%v", err)
	}
	if err == nil && r.Rewrapped > 0 {
		o.Logger.Info("rotated the master key", "from", r.From, "to", r.To)
	}
	return r, unavailable(err)
}

// Encryption is the Operator's.
func (d *Door) Encryption(ctx context.Context, c Caller) (api.Encryption, error) {
	return look(c, func() (api.Encryption, error) { return d.o.Encryption(ctx) })
}

// RotateMasterKey is the Operator's.
func (d *Door) RotateMasterKey(ctx context.Context, c Caller, dryRun bool) (api.Rotation, error) {
	action := "rotate master key"
	if dryRun {
		action = ""
	}
	return change(c, action, "cluster", "", func() (api.Rotation, error) { return d.o.RotateMasterKey(ctx, dryRun) })
}
