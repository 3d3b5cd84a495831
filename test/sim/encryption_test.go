package sim

import (
	"github.com/millrace-io/millrace/internal/keyring"
	"github.com/millrace-io/millrace/internal/secret"
)

type encryption string

const (
	never  encryption = "never"
	always encryption = "always"
	// midway gives a node the key at its first restart, so encryption starts, over
	// data in the clear, once faults have restarted them all.
	midway encryption = "midway"
)

func (p *process) masterKeys() func() ([]keyring.Master, error) {
	if first := p.starts.Add(1) == 1; p.world.encryption == never || (p.world.encryption == midway && first) {
		return nil
	}
	return func() ([]keyring.Master, error) {
		return keyring.ParseMasters(secret.New("iC5ZQ0sV3n1yq8mJx7Rk2wTfB9dHuLpAeG4oNcX6vYM="))
	}
}

// explains reports whether that many batches may take extraBytes more as stored than as read.
func (e encryption) explains(extraBytes, batches int64) bool {
	switch e {
	case always:
		return extraBytes == batches*keyring.Overhead
	case midway:
		return extraBytes%keyring.Overhead == 0 && extraBytes >= 0 && extraBytes <= batches*keyring.Overhead
	}
	return extraBytes == 0
}
