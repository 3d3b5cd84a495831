package keyring

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/rpc"
)

const (
	callMasters = "keyring.masters"
	askTimeout  = 3 * time.Second
)

// ErrNotReady refuses a rotation that some broker could not follow.
var ErrNotReady = errors.New("not every broker has the new master key")

// Serve tells other nodes the ids of the master keys that this one is given now.
func (r *Keyring) Serve(server *rpc.Server) {
	rpc.Handle(server, callMasters, func(context.Context, struct{}) ([]string, error) {
		masters, err := r.reload()
		return idsOf(masters), err
	})
}

// Masters returns the ids of the master keys that some data key is wrapped with,
// the cluster's first. There are two only during a rotation, or after one that failed.
func (r *Keyring) Masters() (ids []string) {
	for _, record := range r.records() {
		if !slices.Contains(ids, record.Value.Master) {
			ids = append(ids, record.Value.Master)
		}
	}
	return ids
}

// Next has every broker read its master keys again, and returns the id of the one
// that they all have first.
func (r *Keyring) Next(ctx context.Context, client *rpc.Client) (string, error) {
	masters, err := r.reload()
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNotReady, err)
	}
	if len(masters) == 0 {
		return "", fmt.Errorf("%w: ask a broker that was started with --master-key-file", ErrNotReady)
	}
	for _, n := range r.catalog.Nodes.All() {
		if !n.Value.Broker {
			continue
		}
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		theirs, err := rpc.Call[[]string](asking, client, n.Value.Peer, callMasters, struct{}{})
		cancel()
		switch {
		case errors.Is(err, rpc.ErrUnreachable):
			return "", fmt.Errorf("%w: node %d does not answer, so start it or remove it", ErrNotReady, n.Value.ID)
		case err != nil:
			return "", fmt.Errorf("%w: node %d: %w", ErrNotReady, n.Value.ID, err)
		case len(theirs) == 0 || theirs[0] != masters[0].ID:
			return "", fmt.Errorf("%w: put key %s first in the --master-key-file of node %d", ErrNotReady, masters[0].ID, n.Value.ID)
		}
	}
	return masters[0].ID, nil
}

// Rotate wraps every data key with the master key that Next returned, and returns
// how many it changed. It turns encryption on if it is off. No data is rewritten.
//
// The cluster's key goes first, and new keys follow it, so a rotation that is
// interrupted can simply be run again.
func (r *Keyring) Rotate(ctx context.Context, master string) (changed int, err error) {
	to, err := r.master(master)
	if err != nil {
		return 0, err
	}
	for {
		conditions, ops, err := r.rewrap(to)
		if err != nil || len(ops) == 0 {
			return changed, err
		}
		if _, err := r.catalog.Commit(ctx, conditions, ops...); err == nil {
			changed += len(ops)
		} else if !errors.Is(err, meta.ErrConflict) {
			return changed, err
		}
	}
}

// rewrap returns the next transaction of a rotation.
func (r *Keyring) rewrap(to Master) (conditions []meta.Condition, ops []meta.Op, _ error) {
	cat := r.catalog
	if !r.On() {
		return []meta.Condition{cat.ClusterKey.Is(catalog.Only, 0)}, []meta.Op{cat.ClusterKey.Put(r.draw(to, ""))}, nil
	}
	for _, record := range r.records() {
		if record.Value.Master == to.ID || len(ops) == meta.MaxOps {
			continue
		}
		key, err := r.unwrap(record.Value)
		if err != nil {
			return nil, nil, err
		}
		table, name := cat.Keys, record.Value.Tenant
		if name == "" {
			table, name = cat.ClusterKey, catalog.Only
		}
		conditions = append(conditions, table.Is(name, record.Revision))
		ops = append(ops, table.Put(to.wrap(record.Value, key.secret)))
	}
	return conditions, ops, nil
}
