package group

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics has no label for the group, since clients choose those names freely.
type metrics struct {
	groups, members                                      prometheus.Gauge
	rebalances, expired, commits, lapsed, loads, refused prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer, usedBytes *atomic.Int64) *metrics {
	factory := promauto.With(registerer)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "millrace_group_memory_bytes", Help: "Memory counted against the limit on groups."},
		func() float64 { return float64(usedBytes.Load()) })
	return &metrics{
		groups:     gauge("millrace_groups", "Consumer groups that this node coordinates."),
		members:    gauge("millrace_group_members", "Members of the groups that this node coordinates."),
		rebalances: counter("millrace_group_rebalances_total", "Generations begun with at least one member, and assignments made by the coordinator."),
		expired:    counter("millrace_group_members_expired_total", "Members removed by a session or rebalance timeout."),
		commits:    counter("millrace_group_offsets_committed_total", "Partition offsets made durable."),
		lapsed:     counter("millrace_group_offsets_expired_total", "Partition offsets deleted for their age."),
		loads:      counter("millrace_group_partition_loads_total", "Times that a partition of groups was loaded from storage."),
		refused:    counter("millrace_group_refusals_total", "Requests refused by the limit on groups' memory."),
	}
}
