package queue

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// Receipt names one delivery of one message, and is all that any node needs to
// settle it. Its text is safe in a URL.
type Receipt struct {
	Partition    partition.ID
	Subscription catalog.SubscriptionID
	Offset       int64
	Token        Token
}

const receiptVersion = 1

func (r Receipt) String() string {
	b := []byte{receiptVersion}
	for _, n := range []uint64{uint64(r.Partition.Topic), uint64(r.Partition.Index), uint64(r.Subscription), uint64(r.Offset), uint64(r.Token)} {
		b = binary.AppendUvarint(b, n)
	}
	return base64.RawURLEncoding.EncodeToString(b)
}

// ParseReceipt undoes String. Its error is ErrInvalid.
func ParseReceipt(text string) (Receipt, error) {
	b, err := base64.RawURLEncoding.DecodeString(text)
	valid := err == nil && len(b) > 0 && b[0] == receiptVersion
	var fields [5]uint64
	at := 1
	for i := 0; valid && i < len(fields); i++ {
		n, size := binary.Uvarint(b[at:])
		fields[i], at, valid = n, at+size, size > 0
	}
	if !valid || at != len(b) || fields[1] > math.MaxInt32 || fields[3] >= math.MaxInt64 || fields[4] == 0 {
		return Receipt{}, fmt.Errorf("%w: %.80q is not a receipt", ErrInvalid, text)
	}
	id := partition.ID{Topic: partition.TopicID(fields[0]), Index: int32(fields[1])}
	return Receipt{id, catalog.SubscriptionID(fields[2]), int64(fields[3]), Token(fields[4])}, nil
}

// MarshalText returns String.
func (r Receipt) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is ParseReceipt.
func (r *Receipt) UnmarshalText(text []byte) (err error) {
	*r, err = ParseReceipt(string(text))
	return err
}
