package tracing

import (
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// leaseGeneration is how many later deliveries a lease is remembered for, at least.
const leaseGeneration = 16384

// Cursor is a subscription, by its id, in one partition.
type Cursor struct {
	Partition    partition.ID
	Subscription uint64
}

type leaseKey struct {
	Cursor
	offset int64
}

// leases has the Settle spans that have begun, since an acknowledgement names only an
// offset. Not every lease is heard to end, so the older half is forgotten to make room.
type leases struct {
	mu           sync.Mutex
	newer, older map[leaseKey]Span
}

// Leased begins the Settle span of a delivery.
func (t *Tracer) Leased(at Cursor, delivery Span) {
	l, key := &t.leases, leaseKey{at, delivery.Offset}
	delivery.Operation, delivery.Began = Settle, time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.newer == nil || len(l.newer) >= leaseGeneration {
		t.dropped.Add(float64(len(l.older)))
		l.newer, l.older = map[leaseKey]Span{}, l.newer
	}
	delete(l.older, key)
	l.newer[key] = delivery
}

// Settled records those that have begun for the offsets from first up to end.
func (t *Tracer) Settled(at Cursor, first, end int64, outcome, reason string, failed bool) {
	l := &t.leases
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, begun := range [...]map[leaseKey]Span{l.newer, l.older} {
		for key := (leaseKey{at, first}); key.offset < end && len(begun) > 0; key.offset++ {
			if s, found := begun[key]; found {
				delete(begun, key)
				s.Outcome, s.Reason, s.Failed = outcome, reason, failed
				t.Record(s)
			}
		}
	}
}
