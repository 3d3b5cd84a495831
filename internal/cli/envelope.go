package cli

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/envelope"
	"github.com/millrace-io/millrace/internal/secret"
)

func readKeys[Key any](flag string, paths []string, parse func([]byte) ([]Key, error)) (all []Key, _ error) {
	for _, path := range paths {
		text, err := secret.Read(path)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
		keys, err := parse([]byte(text.Reveal()))
		if err != nil {
			return nil, fmt.Errorf("--%s %s: %w", flag, path, err)
		}
		all = append(all, keys...)
	}
	return all, nil
}

func newSealer(paths []string) (*envelope.Sealer, error) {
	keys, err := readKeys("encrypt-to", paths, envelope.ParsePublicKeys)
	if err != nil {
		return nil, err
	}
	return envelope.NewSealer(keys)
}

func newOpener(paths []string) (*envelope.Opener, error) {
	keys, err := readKeys("decrypt-with", paths, envelope.ParsePrivateKeys)
	return envelope.NewOpener(keys), err
}

// decrypt replaces a value that is encrypted end to end.
func (c *consumer) decrypt(record *kgo.Record) error {
	if c.raw {
		return nil
	}
	value, err := c.opener.Open(record.Value)
	if err == nil {
		record.Value = value
		return nil
	}
	advice := "--raw takes it as it is"
	if errors.Is(err, envelope.ErrNoKey) {
		advice = "give its private key with --decrypt-with, or take it as it is with --raw"
	}
	return fmt.Errorf("cannot read offset %d of partition %d of %s: %w; %s", record.Offset, record.Partition, record.Topic, err, advice)
}
