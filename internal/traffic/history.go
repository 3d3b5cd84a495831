package traffic

import (
	"slices"
	"sync"
	"time"
)

// Everywhere stands for all namespaces together.
const Everywhere = ""

// Five minutes are kept, or less once so many namespaces are active that they
// would have more than maxSamples.
const keptSlots, maxSamples = 150, 60_000

// Sample is one interval's traffic.
type Sample struct {
	// Slot numbers the interval, from the Unix epoch.
	Slot      int64   `json:"slot"`
	Published Amount  `json:"published"`
	Delivered Amount  `json:"delivered"`
	Latency   Latency `json:"latency"`
}

// End returns when the interval ended.
func (s Sample) End() time.Time { return time.Unix(0, s.Slot*int64(Interval)) }

// Series is a node's samples in order, less those with no traffic.
type Series struct {
	// First and Last are the slots that it covers, or 0 before the first has ended.
	First   int64    `json:"first"`
	Last    int64    `json:"last"`
	Samples []Sample `json:"samples"`
}

// total is a sample that is being added up.
type total struct {
	published, delivered Amount
	latency              buckets
}

func (t *total) add(more *total) {
	t.published.Add(more.published)
	t.delivered.Add(more.delivered)
	for bucket, n := range &more.latency {
		t.latency[bucket] += n
	}
}

type history struct {
	mu          sync.Mutex
	first, last int64
	samples     map[string][]Sample
}

func (h *history) add(slot int64, totals map[string]*total) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.samples == nil || slot <= h.last { // the clock was set back
		h.first, h.samples = slot, map[string][]Sample{}
	}
	for scope, t := range totals {
		h.samples[scope] = append(h.samples[scope], Sample{slot, t.published, t.delivered, t.latency.sparse()})
	}
	kept := max(1, min(keptSlots, maxSamples/max(1, len(h.samples))))
	h.first, h.last = max(h.first, slot-int64(kept)+1), slot
	for scope, samples := range h.samples {
		if h.samples[scope] = slices.DeleteFunc(samples, func(s Sample) bool { return s.Slot < h.first }); len(h.samples[scope]) == 0 {
			delete(h.samples, scope)
		}
	}
}

// Series returns the traffic of a namespace, or of Everywhere.
func (m *Meter) Series(namespace string) Series {
	h := &m.history
	h.mu.Lock()
	defer h.mu.Unlock()
	return Series{h.first, h.last, slices.Clone(h.samples[namespace])}
}

// Sum adds up the series of several nodes, and has a sample for every interval. It
// goes by the first one's clock, and ends with the last interval that all have ended.
func Sum(all []Series) []Sample {
	all = slices.DeleteFunc(slices.Clone(all), func(s Series) bool { return s.Last == 0 })
	if len(all) == 0 {
		return nil
	}
	// Nodes that are one slot apart were only asked at the turn of an interval.
	skew := func(s Series) int64 {
		if apart := s.Last - all[0].Last; apart < -1 || apart > 1 {
			return apart
		}
		return 0
	}
	first, last := all[0].First, all[0].Last
	for _, s := range all {
		first, last = min(first, s.First-skew(s)), min(last, s.Last-skew(s))
	}
	sum := make([]Sample, min(keptSlots, last-first+1))
	first = last - int64(len(sum)) + 1
	for i := range sum {
		sum[i] = Sample{Slot: first + int64(i), Latency: Latency{}}
	}
	for _, series := range all {
		for _, s := range series.Samples {
			if i := s.Slot - skew(series) - first; i >= 0 && i < int64(len(sum)) {
				sum[i].Published.Add(s.Published)
				sum[i].Delivered.Add(s.Delivered)
				for bucket, n := range s.Latency {
					sum[i].Latency[bucket] += n
				}
			}
		}
	}
	return sum
}
