package queue

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue/dispatch"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/tracing"
)

// A partition's owner records its subscriptions' spans, so that every protocol has them, and
// a lease is followed to its end whichever node that comes through. These need a Tracer.

// leaseTraced is lease, and records a span for each sampled message that it leases.
func (e *Engine) leaseTraced(ctx context.Context, id partition.ID, r Request, keep func(record.Record)) (Acquired, error) {
	var sampled []tracing.Subject
	began, tracer, lend := time.Now(), e.config.Tracer, keep
	if keep != nil {
		lend = func(rec record.Record) {
			if subject, is := tracing.SubjectOf(rec); is {
				sampled = append(sampled, subject)
			}
			keep(rec)
		}
	}
	a, err := e.lease(ctx, id, r, lend)
	if err != nil || a.Messages == 0 {
		return a, err
	}
	// A batch has other messages beside those that are leased.
	runs := slices.SortedFunc(slices.Values(a.Runs), func(a, b Run) int { return cmp.Compare(a.First, b.First) })
	for _, batch := range a.Batches {
		sampled = tracer.Sampled(sampled, batch, runs[0].First)
	}
	for _, subject := range sampled {
		i := sort.Search(len(runs), func(i int) bool { return runs[i].End > subject.Offset })
		if i == len(runs) || subject.Offset < runs[i].First {
			continue
		}
		span := e.span(tracing.Deliver, id, a.subscription, subject, began)
		span.Consumer, span.Deliveries = cmp.Or(r.Consumer.ID, r.Consumer.Client), runs[i].Deliveries
		if tracer.Record(span); a.Lease != 0 {
			tracer.Leased(tracing.Cursor{Partition: id, Subscription: uint64(r.Subscription.ID)}, span)
		}
	}
	return a, nil
}

// traceEnding is told by the core, with the station locked, of each lease that ends.
func (s *station) traceEnding(sub catalog.SubscriptionID, r dispatch.Range, how dispatch.Ending, reason string) {
	failed := how == dispatch.Rejected || how == dispatch.TimedOut
	s.e.config.Tracer.Settled(tracing.Cursor{Partition: s.id, Subscription: uint64(sub)}, r.First, r.End, string(how), reason, failed)
}

func (s *station) traceBurial(sub *catalog.Subscription, letters []dispatch.Letter, began time.Time) {
	for _, l := range letters {
		if subject, sampled := tracing.SubjectOfMessage(l.Message, l.Offset); sampled {
			span := s.e.span(tracing.DeadLetter, s.id, sub.Name, subject, began)
			span.Deliveries, span.Reason, span.Failed = l.Deliveries, l.Reason, true
			s.e.config.Tracer.Record(span)
		}
	}
}

func (e *Engine) span(of tracing.Operation, id partition.ID, subscription string, subject tracing.Subject, began time.Time) tracing.Span {
	span := tracing.Span{Subject: subject, Operation: of, Began: began, Partition: id.Index, Subscription: subscription}
	if topic := e.config.Catalog.TopicByID(id.Topic); topic != nil {
		span.Topic = topic.Name
	}
	return span
}
