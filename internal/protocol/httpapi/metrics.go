package httpapi

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/millrace-io/millrace/internal/api"
)

// requestMetrics has no label for the route, since each would add a whole histogram.
type requestMetrics struct {
	// seconds leaves out the lanes whose requests are meant to wait, and scrapes.
	seconds  map[*lane]prometheus.Observer
	failures *prometheus.CounterVec
}

func newRequestMetrics(s *server) requestMetrics {
	factory := promauto.With(s.Metrics)
	seconds := factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "millrace_http_request_seconds",
		Help:    "Time to answer an HTTP request that publishes or settles messages, or an admin call.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 2, 16),
	}, []string{"kind"})
	return requestMetrics{
		seconds: map[*lane]prometheus.Observer{s.calls: seconds.WithLabelValues("admin"), s.messages: seconds.WithLabelValues("messages")},
		failures: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "millrace_http_errors_total", Help: "HTTP requests that were answered with an error.",
		}, []string{"status", "error"}),
	}
}

func (m requestMetrics) observe(l *lane, began time.Time) {
	if seconds := m.seconds[l]; seconds != nil {
		seconds.Observe(time.Since(began).Seconds())
	}
}

func (m requestMetrics) count(code api.Code) {
	m.failures.WithLabelValues(strconv.Itoa(code.Status()), string(code)).Inc()
}
