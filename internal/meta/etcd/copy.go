package etcd

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// ErrInUse means that a member is running on the directory.
var ErrInUse = errors.New("a running server holds it")

// ReadCopy returns the keys and values in a stopped member's database, and its
// revision. It changes nothing. The database may trail the member's log by a
// moment, and the other members by any amount.
func ReadCopy(dir string) (values map[string][]byte, revision int64, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: its database is broken: %v", ErrDamaged, cause)
		}
	}()
	db, err := bolt.Open(datadir.ToBackendFileName(dir), 0o600, &bolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, 0, ErrInUse
	}
	if err != nil {
		return nil, 0, err
	}
	defer db.Close()
	values = map[string][]byte{}
	err = db.View(func(tx *bolt.Tx) error {
		// Rows are in order of revision, so the last of a key stands.
		return tx.Bucket(schema.Key.Name()).ForEach(func(at, row []byte) error {
			var kv mvccpb.KeyValue
			if err := errors.Join(verifyRow(at, row), proto.Unmarshal(row, &kv)); err != nil {
				return err
			}
			if revision = mvcc.BytesToRev(at).Main; mvcc.IsTombstone(at) {
				delete(values, strings.TrimPrefix(string(kv.Key), DefaultPrefix))
				return nil
			}
			item, err := decode(DefaultPrefix, &kv)
			values[item.Key] = item.Value
			return err
		})
	})
	return values, revision, err
}
