package store

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// RegisterMetrics reports on each disk through r, which may be nil.
func RegisterMetrics(r prometheus.Registerer, stores []*Store) {
	factory := promauto.With(r)
	for _, s := range stores {
		options := func(name, help string) prometheus.Opts {
			return prometheus.Opts{Namespace: "millrace", Name: name, Help: help, ConstLabels: prometheus.Labels{"disk": s.id.String()}}
		}
		gauge := func(name, help string, value func() int64) {
			factory.NewGaugeFunc(prometheus.GaugeOpts(options(name, help)), func() float64 { return float64(value()) })
		}
		gauge("disk_free_bytes", "Free space on the disk's file system.", s.space.free.Load)
		gauge("disk_total_bytes", "Size of the disk's file system.", s.space.total.Load)
		gauge("disk_reserve_bytes", "Free space below which the disk takes no publishes.", s.space.reserve)
		factory.NewCounterFunc(prometheus.CounterOpts(options("disk_appended_bytes_total", "Bytes appended to the disk's ledgers.")),
			func() float64 { return float64(s.written.Load()) })
	}
}
