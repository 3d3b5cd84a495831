package node

import (
	"context"

	"github.com/millrace-io/millrace/internal/catalog"
)

// startKeys brings the catalog up to date, and checks a broker's master keys.
func (c *Core) startKeys(ctx context.Context, config CoreConfig) (ids []string, waitingFor []catalog.NodeID, err error) {
	if err := config.Catalog.Sync(ctx); err != nil || !config.Self.Broker {
		return nil, nil, err
	}
	return c.Keys.Start(ctx, config.Self.ID)
}

// confirmKeys follows registration. Of two brokers that start at once, one thus
// sees the other's keys, or the encryption that it has turned on.
func (c *Core) confirmKeys(ctx context.Context, config CoreConfig) error {
	_, waitingFor, err := c.startKeys(ctx, config)
	if len(waitingFor) > 0 {
		c.logger.Warn("encryption at rest is off until these brokers are restarted with the same master key", "nodes", waitingFor)
	}
	return err
}
