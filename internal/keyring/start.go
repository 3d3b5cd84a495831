package keyring

import (
	"context"
	"errors"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

// Start fails, and changes nothing, unless a broker can unwrap every key. If
// encryption is off, it turns it on once no other broker lacks this one's first
// master key, so that a cluster can be given the key one node at a time.
//
// It returns the ids of the master keys, for the node's record, and the brokers
// that encryption waits for. Call it again once that record is written.
func (r *Keyring) Start(ctx context.Context, self catalog.NodeID) (ids []string, waitingFor []catalog.NodeID, err error) {
	masters, err := r.reload()
	if err != nil {
		return nil, nil, err
	}
	cat := r.catalog
	for len(masters) > 0 && !r.On() {
		// Whoever changes a node's record rewrites the cluster's.
		cluster := cat.Cluster.Get(catalog.Only)
		if waitingFor = r.Lacking(masters[0].ID, self); len(waitingFor) > 0 {
			break
		}
		_, err := cat.Commit(ctx,
			[]meta.Condition{cat.Cluster.Is(catalog.Only, cluster.Revision), cat.ClusterKey.Is(catalog.Only, 0)},
			cat.ClusterKey.Put(r.draw(masters[0], "")))
		if err != nil && !errors.Is(err, meta.ErrConflict) {
			return nil, nil, err
		}
	}
	for _, record := range r.records() {
		if _, err := r.unwrap(record.Value); err != nil {
			return nil, nil, err
		}
	}
	return idsOf(masters), waitingFor, nil
}

// Lacking returns the brokers, but for one, that last started without a master key.
func (r *Keyring) Lacking(master string, except catalog.NodeID) (nodes []catalog.NodeID) {
	for _, n := range r.catalog.Nodes.All() {
		if n := n.Value; n.Broker && n.ID != except && !slices.Contains(n.MasterKeys, master) {
			nodes = append(nodes, n.ID)
		}
	}
	return nodes
}
