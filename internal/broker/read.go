package broker

import (
	"context"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/quota"
)

// These serve the partitions that this node leads, whose ids come from a
// Lookup. partition.Service gives their contracts.

// Read adds to into the batches from offset on. An Answer counts those that are then sent.
func (c *Caller) Read(ctx context.Context, id partition.ID, offset int64, maxBytes int, into *partition.Batches) (partition.Bounds, error) {
	if err := c.checkTopic(access.Read, id.Topic); err != nil {
		return partition.Bounds{}, err
	}
	if _, err := c.account.Wait(ctx, quota.Out); err != nil {
		return partition.Bounds{}, err
	}
	return c.broker.config.Router.Read(ctx, id, offset, maxBytes, into)
}

// Bounds returns a partition's extent.
func (c *Caller) Bounds(ctx context.Context, id partition.ID) (partition.Bounds, error) {
	if err := c.checkTopic(access.Describe, id.Topic); err != nil {
		return partition.Bounds{}, err
	}
	return c.broker.config.Router.Bounds(ctx, id)
}

// BoundsProved is Bounds for one of the many partitions of a request.
func (c *Caller) BoundsProved(ctx context.Context, id partition.ID, proofs *Proofs) (partition.Bounds, error) {
	if err := c.checkTopic(access.Describe, id.Topic); err != nil {
		return partition.Bounds{}, err
	}
	return c.broker.config.Router.BoundsProved(ctx, id, proofs)
}

// OffsetAt finds the first record at or after a time.
func (c *Caller) OffsetAt(ctx context.Context, id partition.ID, timestamp int64) (partition.Position, error) {
	if err := c.checkTopic(access.Describe, id.Topic); err != nil {
		return partition.Position{}, err
	}
	return c.broker.config.Router.OffsetAt(ctx, id, timestamp)
}

// EpochEnd returns where a leader epoch ended.
func (c *Caller) EpochEnd(ctx context.Context, id partition.ID, epoch int32) (partition.Position, error) {
	if err := c.checkTopic(access.Describe, id.Topic); err != nil {
		return partition.Position{}, err
	}
	return c.broker.config.Router.EpochEnd(ctx, id, epoch)
}

// Trim deletes the messages before offset in one of topic's partitions.
func (c *Caller) Trim(ctx context.Context, topic *catalog.Topic, id partition.ID, offset int64) (partition.Bounds, error) {
	if err := c.checkTopic(access.Delete, id.Topic); err != nil {
		return partition.Bounds{}, err
	}
	if err := checkTrim(topic); err != nil {
		return partition.Bounds{}, err
	}
	bounds, err := c.broker.config.Router.Trim(ctx, id, offset)
	c.auditTrim(topic, id, bounds, err)
	return bounds, err
}

// TrimAnywhere is Trim for a partition on any node.
func (c *Caller) TrimAnywhere(ctx context.Context, topic *catalog.Topic, id partition.ID, offset int64) (partition.Bounds, error) {
	if err := c.checkTopic(access.Delete, id.Topic); err != nil {
		return partition.Bounds{}, err
	}
	if err := checkTrim(topic); err != nil {
		return partition.Bounds{}, err
	}
	bounds, err := c.broker.config.Router.TrimAnywhere(ctx, id, offset)
	c.auditTrim(topic, id, bounds, err)
	return bounds, err
}

func (c *Caller) auditTrim(topic *catalog.Topic, id partition.ID, after partition.Bounds, err error) {
	if err == nil {
		c.auditChange("trim topic", access.Topic, topic.ShortName(), "partition=%d start=%d", id.Index, after.Start)
	}
}

// Producers lists a partition's idempotent producers.
func (c *Caller) Producers(ctx context.Context, id partition.ID) ([]partition.Producer, error) {
	if err := c.checkTopic(access.Read, id.Topic); err != nil {
		return nil, err
	}
	return c.broker.config.Router.Producers(ctx, id)
}

// ProducersAnywhere is Producers for a partition on any node.
func (c *Caller) ProducersAnywhere(ctx context.Context, id partition.ID) ([]partition.Producer, error) {
	if err := c.checkTopic(access.Read, id.Topic); err != nil {
		return nil, err
	}
	return c.broker.config.Router.ProducersAnywhere(ctx, id)
}

// Watch has w told of changes to a partition.
func (c *Caller) Watch(id partition.ID, w *partition.Watcher) {
	c.broker.config.Router.Watch(id, w)
}

// Unwatch undoes Watch.
func (c *Caller) Unwatch(id partition.ID, w *partition.Watcher) {
	c.broker.config.Router.Unwatch(id, w)
}
