package etcd

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"google.golang.org/protobuf/proto"
)

// verify reads all of a member's database before etcd does. etcd would serve a
// flipped bit as the truth, and meets a broken page by crashing the process.
// The log has checksums, which etcd checks itself.
func verify(dir string) (err error) {
	if !wal.Exist(datadir.ToWALDir(dir)) {
		return errors.New("its log is missing")
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its database is broken: %v", cause)
		}
	}()
	db, err := bolt.Open(datadir.ToBackendFileName(dir), 0o600, &bolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return fmt.Errorf("open its database: %w", err)
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			if string(name) == string(schema.Key.Name()) {
				return bucket.ForEach(verifyRow)
			}
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}

func verifyRow(revision, row []byte) error {
	var kv mvccpb.KeyValue
	if err := proto.Unmarshal(row, &kv); err != nil {
		return fmt.Errorf("a row of its database is broken: %w", err)
	}
	if mvcc.IsTombstone(revision) {
		return nil
	}
	if kv.ModRevision != mvcc.BytesToRev(revision).Main {
		return fmt.Errorf("key %q is filed under the wrong revision", kv.Key)
	}
	_, err := decode(DefaultPrefix, &kv)
	return err
}
