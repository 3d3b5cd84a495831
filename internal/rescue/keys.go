package rescue

import (
	"context"
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/keyring"
	"github.com/millrace-io/millrace/internal/meta"
)

// recoverKeys keeps the encryption keys, which it need not unwrap. The node's own
// copy of them replaces the metadata's if it is the newer.
func (p *Plan) recoverKeys(ctx context.Context, ledgers map[catalog.LedgerID]catalog.Ledger) error {
	cat := p.metadata.Catalog
	own, err := keyring.ReadCopy(p.home.Dir)
	if err != nil {
		p.Notes = append(p.Notes, fmt.Sprintf("The node's copy of the encryption keys is of no use: %v.", err))
	}
	var ops []meta.Op
	if own.Cluster != 0 && (!cat.Encrypted() || (own.Cluster == p.home.Cluster && own.Revision > p.metadata.Revision)) {
		for _, key := range cat.Keys.All() {
			ops = append(ops, cat.Keys.Delete(key.Value.Tenant))
		}
		for _, key := range own.Keys {
			if key.Tenant == "" {
				ops = append(ops, cat.ClusterKey.Put(key))
			} else {
				ops = append(ops, cat.Keys.Put(key))
			}
		}
	}
	for _, op := range ops {
		if _, err := cat.Commit(ctx, nil, op); err != nil {
			return err
		}
	}

	var unreadable int64
	for id := range ledgers {
		if r := p.found.replicas[id]; r != nil {
			for key, entries := range r.Keys {
				if _, exists := cat.KeyByID(key); !exists {
					unreadable += entries
				}
			}
		}
	}
	switch {
	case !cat.Encrypted() && unreadable > 0:
		return fmt.Errorf("the data is encrypted, and neither the metadata nor %s has its keys: copy %s from any node's data directory into this one", keyring.CopyName, keyring.CopyName)
	case unreadable > 0:
		p.Missing = append(p.Missing, fmt.Sprintf("%d batches are encrypted with keys that are gone, as those of a deleted tenant are.", unreadable))
	}
	if cat.Encrypted() {
		p.Notes = append(p.Notes, "The data is encrypted: start the node with --master-key-file, holding key "+cat.ClusterKey.Get(catalog.Only).Value.Master+".")
	}
	return nil
}
