package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/envelope"
)

// ErrNoKey means that a message is encrypted end to end, and not for any key in
// Config.DecryptWith.
var ErrNoKey = envelope.ErrNoKey

const returnPatience = 5 * time.Second

// keys is a client's end-to-end encryption.
type keys struct {
	*envelope.Sealer
	*envelope.Opener
}

func newKeys(config Config) (keys, error) {
	public, err := parseAll("EncryptTo", config.EncryptTo, envelope.ParsePublicKeys)
	if err != nil {
		return keys{}, err
	}
	private, err := parseAll("DecryptWith", config.DecryptWith, envelope.ParsePrivateKeys)
	if err != nil {
		return keys{}, err
	}
	sealer, err := envelope.NewSealer(public)
	return keys{sealer, envelope.NewOpener(private)}, err
}

func parseAll[Key any](field string, files [][]byte, parse func([]byte) ([]Key, error)) (all []Key, _ error) {
	for i, text := range files {
		keys, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("read Config.%s[%d]: %w", field, i, err)
		}
		all = append(all, keys...)
	}
	return all, nil
}

func (d *Delivery) decrypt() error {
	value, err := d.keys.Open(d.Value)
	if err != nil {
		return fmt.Errorf("cannot read offset %d of partition %d of %s: %w", d.Offset, d.Partition, d.Topic, err)
	}
	d.Value = value
	return nil
}

// decryptAll returns the deliveries before the first that it cannot read, and any
// later ones that cannot be given back.
func decryptAll(ctx context.Context, deliveries []*Delivery) (readable []*Delivery, failure error) {
	var receipts []string
	for _, d := range deliveries {
		err := d.decrypt()
		if failure = cmp.Or(failure, err); failure != nil && d.receipt != "" {
			receipts = append(receipts, d.receipt)
		} else if err == nil {
			readable = append(readable, d)
		}
	}
	if failure == nil {
		return readable, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), returnPatience)
	defer cancel()
	return readable, errors.Join(failure, giveBack(ctx, deliveries[0].settler, receipts))
}

// giveUp ends a consumer that cannot read a message, and gives back all it has not passed on.
func (c *Consumer) giveUp(ctx context.Context, unreadable api.Delivery, failure error) error {
	c.failure.Store(&failure)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), returnPatience)
	defer cancel()
	unread, err := c.stream.Halt(ctx)
	var receipts []string
	for _, d := range append(unread, unreadable) {
		if d.Receipt != "" {
			receipts = append(receipts, d.Receipt)
		}
	}
	return errors.Join(failure, err, giveBack(ctx, c.client.Settle, receipts))
}

// giveBack leaves deliveries uncounted, so that the wrong key makes no dead letters.
func giveBack(ctx context.Context, settle settler, receipts []string) error {
	if len(receipts) == 0 {
		return nil
	}
	verdicts := make([]api.Verdict, len(receipts))
	for i, receipt := range receipts {
		verdicts[i] = api.Verdict{Receipt: receipt, Outcome: api.Return}
	}
	_, err := settle(ctx, verdicts...) // One that is refused has lost its lease already.
	return err
}
