package broker

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/tracing"
)

// traceStore notes p's sampled messages while its batches are still borrowed, and returns
// a done that first records their spans. It needs a Tracer.
func (b *Broker) traceStore(p *Publication, done func(allStored bool)) func(allStored bool) {
	// part is a batch's subjects, whose offsets count from base.
	type part struct {
		append, first, end int
		base               int64
	}
	var subjects []tracing.Subject
	var parts []part
	for i, a := range p.appends {
		if a.Err != nil {
			continue // one who may not publish may not make spans either
		}
		first, base := len(subjects), a.Batch.BaseOffset()
		if subjects = b.config.Tracer.Sampled(subjects, a.Batch, base); len(subjects) > first {
			parts = append(parts, part{i, first, len(subjects), base})
		}
	}
	if parts == nil {
		return done
	}
	began := time.Now()
	return func(allStored bool) {
		for _, part := range parts {
			a := &p.appends[part.append]
			if errors.Is(a.Err, partition.ErrNotOwner) && !errors.Is(a.Err, partition.ErrOutcomeUnknown) {
				continue // it goes on to the owner
			}
			for _, subject := range subjects[part.first:part.end] {
				span := b.span(tracing.Store, a.ID, subject, began)
				index := subject.Offset - part.base
				span.Offset, span.Outcome = a.Offset+index, "stored"
				if a.Err != nil {
					span.Offset, span.Outcome, span.Reason, span.Failed = -1, "failed", a.Err.Error(), true
				} else if original, repeated := originalOf(a, int32(index)); repeated {
					span.Offset, span.Outcome = original, "duplicate"
				}
				b.config.Tracer.Record(span)
			}
		}
		done(allStored)
	}
}

// originalOf returns the offset of the message whose id the one at index repeats.
func originalOf(a *partition.Append, index int32) (offset int64, repeated bool) {
	if a.Demands == nil {
		return 0, false
	}
	ids := a.Demands.IDs
	i, found := slices.BinarySearchFunc(ids, index, func(id partition.MessageID, index int32) int { return cmp.Compare(id.Index, index) })
	if !found {
		return 0, false
	}
	return ids[i].Original, ids[i].Original >= 0
}

// TraceRead records the delivery of what a Read from an offset gave, once it is sure to
// be sent. aborted is what the consumer will leave out, and consumer its name for itself.
func (c *Caller) TraceRead(id partition.ID, from int64, batches []record.Batch, aborted []partition.Aborted, consumer string) {
	tracer := c.broker.config.Tracer
	if tracer == nil {
		return
	}
	var subjects []tracing.Subject
	began := time.Now()
	for _, batch := range batches {
		if !hidden(batch, aborted) {
			subjects = tracer.Sampled(subjects, batch, from)
		}
	}
	for _, subject := range subjects {
		span := c.broker.span(tracing.Deliver, id, subject, began)
		span.Consumer = consumer
		tracer.Record(span)
	}
}

func (b *Broker) span(of tracing.Operation, id partition.ID, subject tracing.Subject, began time.Time) tracing.Span {
	span := tracing.Span{Subject: subject, Operation: of, Began: began, Partition: id.Index}
	if topic := b.config.Catalog.TopicByID(id.Topic); topic != nil {
		span.Topic = topic.Name
	}
	return span
}
