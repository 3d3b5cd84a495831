package txn

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics has no label for the id, since clients choose those freely.
type metrics struct {
	ids                                                map[State]prometheus.Gauge
	ended                                              *prometheus.CounterVec
	timedOut, expired, refused, markers, markerRetries prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer, usedBytes *atomic.Int64) *metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "millrace_txn_memory_bytes", Help: "Memory counted against the limit on transactional ids."},
		func() float64 { return float64(usedBytes.Load()) })
	m := &metrics{
		ids: map[State]prometheus.Gauge{},
		ended: factory.NewCounterVec(
			prometheus.CounterOpts{Name: "millrace_txn_ended_total", Help: "Transactions whose markers have all been stored."}, []string{"outcome"}),
		timedOut:      counter("millrace_txn_timeouts_total", "Transactions aborted by their timeout."),
		expired:       counter("millrace_txn_ids_expired_total", "Transactional ids forgotten for being idle."),
		refused:       counter("millrace_txn_refusals_total", "Requests refused by the limit on transactions' memory."),
		markers:       counter("millrace_txn_markers_total", "Markers that this node's coordinator has had stored."),
		markerRetries: counter("millrace_txn_marker_retries_total", "Attempts to store a marker that failed, and will be made again."),
	}
	ids := factory.NewGaugeVec(
		prometheus.GaugeOpts{Name: "millrace_txn_ids", Help: "Transactional ids that this node coordinates, by the state of their latest transaction."}, []string{"state"})
	for _, state := range storedStates {
		m.ids[state] = ids.WithLabelValues(string(state))
	}
	m.ended.WithLabelValues(string(Committed))
	m.ended.WithLabelValues(string(Aborted))
	return m
}

// moved counts an id's change of state. "" is that of one that does not exist.
func (m *metrics) moved(from, to State) {
	if from != "" {
		m.ids[from].Dec()
	}
	if to != "" {
		m.ids[to].Inc()
	}
}
