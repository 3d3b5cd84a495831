package broker

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	publishedMessages, publishedBytes prometheus.Counter
	deliveredMessages, deliveredBytes prometheus.Counter
	auditEvents                       *prometheus.CounterVec
}

func newMetrics(config Config) metrics {
	factory := promauto.With(config.Metrics)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "millrace_topics", Help: "Topics in the cluster."},
		func() float64 { return float64(config.Catalog.Topics.Len()) })
	return metrics{
		auditEvents: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "millrace_audit_events_total", Help: "Changes, failed logins and denials on this node, and whether the audit topic had room for them.",
		}, []string{"type", "outcome"}),
		publishedMessages: counter("millrace_published_messages_total", "Messages that this node acknowledged, retries included."),
		publishedBytes:    counter("millrace_published_bytes_total", "Bytes of the batches that this node acknowledged."),
		deliveredMessages: counter("millrace_delivered_messages_total", "Messages that this node sent to consumers."),
		deliveredBytes:    counter("millrace_delivered_bytes_total", "Bytes of the batches that this node sent to consumers."),
	}
}
