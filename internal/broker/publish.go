package broker

import (
	"context"
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

// Publication gathers checked batches to be stored by one call. The zero value
// is ready, and Reset makes a finished one so again.
type Publication struct {
	appends []partition.Append
	sizes   []batchSize
}

// batchSize outlives the batch, which is only borrowed.
type batchSize struct{ records, bytes int32 }

// Add checks a batch for one of topic's partitions, on the caller's goroutine,
// and adds it unless it is refused. It may correct the batch's header.
func (p *Publication) Add(topic *catalog.Topic, id partition.ID, batch record.Batch) error {
	if limit := maxBatchBytes(topic); len(batch) > limit {
		return fmt.Errorf("%w: it has %d bytes, and the max.message.bytes of topic %s is %d", ErrTooLarge, len(batch), ShortName(topic), limit)
	}
	if err := record.Validate(batch); err != nil {
		return err
	}
	p.appends = append(p.appends, partition.Append{ID: id, Batch: batch})
	p.sizes = append(p.sizes, batchSize{batch.Offsets(), int32(len(batch))})
	return nil
}

// Results returns the outcome of each batch added, in order. Call it only once
// Publish has called done.
func (p *Publication) Results() []partition.Append { return p.appends }

// Reset empties the publication.
func (p *Publication) Reset() {
	clear(p.appends)
	p.appends, p.sizes = p.appends[:0], p.sizes[:0]
}

// Publish stores p's batches, as partition.Service's Append does: the batches
// are borrowed until it returns and p until done, which must not block, is
// called. strict is as for partition.Append.
func (b *Broker) Publish(ctx context.Context, p *Publication, strict bool, done func(allStored bool)) (accepted bool) {
	if len(p.appends) == 0 {
		done(true)
		return true
	}
	for i := range p.appends {
		p.appends[i].Strict = strict
	}
	return b.config.Router.Append(ctx, p.appends, func() {
		var records, bytes int64
		allStored := true
		for i, size := range p.sizes {
			if p.appends[i].Err != nil {
				allStored = false
				continue
			}
			records, bytes = records+int64(size.records), bytes+int64(size.bytes)
		}
		b.metrics.publishedMessages.Add(float64(records))
		b.metrics.publishedBytes.Add(float64(bytes))
		done(allStored)
	})
}

// NewProducerID returns an id that no other idempotent producer has had.
func (b *Broker) NewProducerID(ctx context.Context) (int64, error) {
	id, err := b.producerIDs.Next(ctx)
	if err != nil {
		return 0, unavailable(err)
	}
	return int64(id), nil
}
