package meta

import (
	"errors"
	"fmt"
)

// MaxTxnBytes bounds the keys and values of one transaction. It leaves room
// under the 1.5 MiB that an etcd with default settings accepts.
const MaxTxnBytes = 1400 << 10

// ErrInvalid means that a transaction broke a rule of Store, and was not sent.
var ErrInvalid = errors.New("invalid metadata transaction")

// CheckTxn holds every Store to the same rules, so that what passes in a
// simulation passes on etcd.
func CheckTxn(conditions []Condition, ops []Op) error {
	if len(conditions) > MaxOps || len(ops) > MaxOps {
		return fmt.Errorf("%w: %d conditions and %d operations, and the limit is %d of each", ErrInvalid, len(conditions), len(ops), MaxOps)
	}
	sizeBytes := 0
	for _, c := range conditions {
		sizeBytes += len(c.Key)
	}
	written := make(map[string]bool, len(ops))
	for _, op := range ops {
		switch {
		case op.Key == "", op.Value != nil && len(op.Value) == 0:
			return fmt.Errorf("%w: key %q or its value is empty", ErrInvalid, op.Key)
		case written[op.Key]:
			return fmt.Errorf("%w: key %q is written twice", ErrInvalid, op.Key)
		}
		written[op.Key] = true
		sizeBytes += len(op.Key) + len(op.Value)
	}
	if sizeBytes > MaxTxnBytes {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrInvalid, sizeBytes, MaxTxnBytes)
	}
	return nil
}
