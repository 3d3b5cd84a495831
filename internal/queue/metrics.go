package queue

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/millrace-io/millrace/internal/queue/dispatch"
)

// metrics are sums for the node, so that their number does not grow with use.
type metrics struct {
	delivered, redelivered, accepted, released, timedOut, dead, expired prometheus.Counter
}

func newMetrics(e *Engine) metrics {
	factory := promauto.With(e.config.Metrics)
	gauge := func(name, help string, of func(dispatch.Totals) int64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "millrace_queue_" + name, Help: help}, func() float64 {
			var sum int64
			for _, s := range e.allStations() {
				if s.mu.Lock(); s.core != nil {
					sum += of(s.core.Totals())
				}
				s.mu.Unlock()
			}
			return float64(sum)
		})
	}
	gauge("partitions", "Partitions whose subscriptions are loaded here. The other gauges count only these.", func(dispatch.Totals) int64 { return 1 })
	gauge("backlog_messages", "Messages that subscriptions have not settled.", func(t dispatch.Totals) int64 { return t.Backlog })
	gauge("leased_messages", "Messages that consumers hold.", func(t dispatch.Totals) int64 { return t.Leased })
	gauge("delayed_messages", "Messages that wait for their delivery time.", func(t dispatch.Totals) int64 { return t.Delayed })
	gauge("dying_messages", "Messages on their way to a dead-letter topic.", func(t dispatch.Totals) int64 { return t.Dying })
	events := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "millrace_queue_messages_total", Help: "What has happened to subscriptions' messages on this node.",
	}, []string{"event"}).WithLabelValues
	return metrics{
		events("delivered"), events("redelivered"), events("accepted"), events("released"), events("timed-out"), events("dead"), events("expired"),
	}
}

// drain counts a tally, and clears it.
func (m *metrics) drain(t *dispatch.Tally) {
	if *t == (dispatch.Tally{}) {
		return
	}
	m.delivered.Add(float64(t.Delivered))
	m.redelivered.Add(float64(t.Redelivered))
	m.accepted.Add(float64(t.Accepted))
	m.released.Add(float64(t.Released))
	m.timedOut.Add(float64(t.TimedOut))
	m.dead.Add(float64(t.Dead))
	m.expired.Add(float64(t.Expired))
	*t = dispatch.Tally{}
}
