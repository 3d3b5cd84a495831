package bench

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Progress is the state of a run, once a second.
type Progress struct {
	Elapsed      time.Duration
	WarmingUp    bool
	Acknowledged int64
	Received     int64
	// PerSecond is the rate of acknowledgements since the last report.
	PerSecond float64
}

// Result is what a run measured. A megabyte is a million bytes of payload.
type Result struct {
	Workload Workload `json:"workload"`
	Topic    string   `json:"topic"`
	// Messages were acknowledged in the Seconds after the warm-up.
	Messages           int64   `json:"messages"`
	Seconds            float64 `json:"seconds"`
	MessagesPerSecond  float64 `json:"messages_per_second"`
	MegabytesPerSecond float64 `json:"megabytes_per_second"`
	// Unsent messages were due, but the server was too far behind to take them.
	// If there are any, the latencies are lower bounds.
	Unsent int64 `json:"unsent"`
	// Received counts the messages read back and checked, the warm-up's too.
	Received int64 `json:"received"`
	// Publish runs from when a message was due to its acknowledgement, so its
	// Max is the longest wait for one.
	Publish Latency `json:"publish"`
	// EndToEnd runs from when a message was due to its arrival at the consumer.
	EndToEnd *Latency `json:"end_to_end,omitempty"`
	// Transactions were committed in the Seconds. Commit runs from when the last
	// message of one was due until its commit was answered.
	Transactions int64    `json:"transactions,omitempty"`
	Commit       *Latency `json:"commit,omitempty"`
	Drain        *Drain   `json:"drain,omitempty"`
}

// Drain is how consumers caught up with a backlog, while publishing went on.
type Drain struct {
	Seconds            float64 `json:"seconds"`
	MegabytesPerSecond float64 `json:"megabytes_per_second"`
}

// Latency is a distribution, in milliseconds, exact to three digits.
type Latency struct {
	P50  float64 `json:"p50_ms"`
	P99  float64 `json:"p99_ms"`
	P999 float64 `json:"p999_ms"`
	Max  float64 `json:"max_ms"`
}

type histogram struct{ micros *hdrhistogram.Histogram }

const longestLatency = 24 * time.Hour

func newHistogram() histogram {
	return histogram{hdrhistogram.New(1, longestLatency.Microseconds(), 3)}
}

func (h histogram) add(d time.Duration) {
	_ = h.micros.RecordValue(min(max(d, 0), longestLatency).Microseconds()) // fails only out of range
}

func (h histogram) summary() Latency {
	at := func(percent float64) float64 { return float64(h.micros.ValueAtQuantile(percent)) / 1000 }
	return Latency{P50: at(50), P99: at(99), P999: at(99.9), Max: float64(h.micros.Max()) / 1000}
}

func (r *run) summarise() Result {
	result := Result{Workload: r.Workload, Topic: r.Topic, Drain: r.backlog.result}
	publish, endToEnd := newHistogram(), newHistogram()
	for _, p := range r.publishers {
		if p.measuring {
			result.Messages += p.acked.Load() - p.ackedBefore
		}
		result.Seconds = max(result.Seconds, (p.lastAcked - r.measureFrom).Seconds())
		result.Unsent += p.unsent
		publish.micros.Merge(p.latency.micros)
	}
	result.Publish = publish.summary()
	result.MessagesPerSecond = float64(result.Messages) / result.Seconds
	result.MegabytesPerSecond = result.MessagesPerSecond * float64(r.MessageBytes) / 1e6
	if p := r.publishers[0]; r.Transaction > 0 {
		result.Transactions, result.Commit = p.commits, new(p.commitLatency.summary())
	}
	for _, c := range r.consumers {
		endToEnd.micros.Merge(c.latency.micros)
	}
	if r.Consume {
		result.Received, result.EndToEnd = r.counts().received, new(endToEnd.summary())
	}
	return result
}
