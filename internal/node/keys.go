package node

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/config"
	"github.com/millrace-io/millrace/internal/keyring"
)

// masterKeys checks the file before anything is started, and returns what reads it.
// A node that is no broker never reads it, so all nodes can share their settings.
func (n *Node) masterKeys() (func() ([]keyring.Master, error), error) {
	if n.config.MasterKeyFile == "" || !n.config.Has(config.RoleBroker) {
		return nil, nil
	}
	read := func() ([]keyring.Master, error) { return keyring.ReadMasters(n.config.MasterKeyFile) }
	_, err := read()
	return read, err
}

func (n *Node) followKeys(keys *keyring.Keyring) {
	ctx, stop := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() { keys.Follow(ctx, n.dataDir, n.config.Has(config.RoleBroker), n.logger) })
	n.onStop(func() {
		stop()
		following.Wait()
	})
	n.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "millrace_encryption_master_keys", Help: "Master keys that stored data depends on: 0 without encryption at rest, and 2 until a rotation has ended.",
	}, func() float64 { return float64(len(keys.Masters())) }))
}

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
