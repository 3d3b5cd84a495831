package broker

import (
	"context"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// These serve the partitions that this node leads, whose ids come from a
// Lookup. partition.Service gives their contracts.

// Read adds to into the batches from offset on.
func (b *Broker) Read(ctx context.Context, id partition.ID, offset int64, maxBytes int, into *partition.Batches) (partition.Bounds, error) {
	return b.config.Router.Read(ctx, id, offset, maxBytes, into)
}

// Delivered counts batches from Read as sent to a consumer.
func (b *Broker) Delivered(batches *partition.Batches) {
	var records int64
	for _, batch := range batches.List {
		records += int64(batch.Count())
	}
	b.metrics.deliveredMessages.Add(float64(records))
	b.metrics.deliveredBytes.Add(float64(batches.Bytes))
}

// Bounds returns a partition's extent.
func (b *Broker) Bounds(ctx context.Context, id partition.ID) (partition.Bounds, error) {
	return b.config.Router.Bounds(ctx, id)
}

// OffsetAt finds the first record at or after a time.
func (b *Broker) OffsetAt(ctx context.Context, id partition.ID, timestamp int64) (partition.Position, error) {
	return b.config.Router.OffsetAt(ctx, id, timestamp)
}

// EpochEnd returns where a leader epoch ended.
func (b *Broker) EpochEnd(ctx context.Context, id partition.ID, epoch int32) (partition.Position, error) {
	return b.config.Router.EpochEnd(ctx, id, epoch)
}

// Trim deletes the messages before offset in one of topic's partitions.
func (b *Broker) Trim(ctx context.Context, topic *catalog.Topic, id partition.ID, offset int64) (partition.Bounds, error) {
	if err := checkTrim(topic); err != nil {
		return partition.Bounds{}, err
	}
	return b.config.Router.Trim(ctx, id, offset)
}

// TrimAnywhere is Trim for a partition on any node.
func (b *Broker) TrimAnywhere(ctx context.Context, topic *catalog.Topic, id partition.ID, offset int64) (partition.Bounds, error) {
	if err := checkTrim(topic); err != nil {
		return partition.Bounds{}, err
	}
	return b.config.Router.TrimAnywhere(ctx, id, offset)
}

// Producers lists a partition's idempotent producers.
func (b *Broker) Producers(ctx context.Context, id partition.ID) ([]partition.Producer, error) {
	return b.config.Router.Producers(ctx, id)
}

// ProducersAnywhere is Producers for a partition on any node.
func (b *Broker) ProducersAnywhere(ctx context.Context, id partition.ID) ([]partition.Producer, error) {
	return b.config.Router.ProducersAnywhere(ctx, id)
}

// Watch has w told of changes to a partition.
func (b *Broker) Watch(id partition.ID, w *partition.Watcher) { b.config.Router.Watch(id, w) }

// Unwatch undoes Watch.
func (b *Broker) Unwatch(id partition.ID, w *partition.Watcher) { b.config.Router.Unwatch(id, w) }
