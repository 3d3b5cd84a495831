package inspect

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/meta/etcd"
)

// Metadata is a member's copy of the metadata, in memory. It must be closed.
// Changing it changes nothing on disk.
type Metadata struct {
	*catalog.Catalog
	Store meta.Store
	// Revision is the one that the copy had on disk.
	Revision int64
}

// ReadMetadata verifies and loads the copy in a member's directory. With no
// directory, the copy is empty. It fails with etcd.ErrInUse while a server runs.
func ReadMetadata(ctx context.Context, dir string) (_ *Metadata, err error) {
	m := &Metadata{Store: meta.NewMemory()}
	var values map[string][]byte
	if dir != "" {
		if values, m.Revision, err = etcd.ReadCopy(dir); err != nil {
			return nil, fmt.Errorf("read the metadata in %s: %w", dir, err)
		}
	}
	for key, value := range values {
		if _, err := m.Store.Txn(ctx, nil, meta.Op{Key: key, Value: value}); err != nil {
			return nil, err
		}
	}
	if m.Catalog, err = catalog.Load(ctx, m.Store, slog.New(slog.DiscardHandler)); err != nil {
		return nil, err
	}
	return m, nil
}
