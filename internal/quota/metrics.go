package quota

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/millrace-io/millrace/internal/catalog"
)

// namedLimits bounds the series that name a tenant, however many there are.
const namedLimits = 100

type metrics struct{ throttled, refused *prometheus.CounterVec }

func newMetrics(m *Meters) metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(m.config.Metrics).NewCounterVec(prometheus.CounterOpts{Namespace: "millrace", Name: name, Help: help}, labels)
	}
	if m.config.Metrics != nil {
		m.config.Metrics.MustRegister(fullest{m})
	}
	return metrics{
		throttled: counter("quota_throttled_total", "Publishes and deliveries after which a client had to wait.", "scope", "flow"),
		refused:   counter("quota_refused_total", "Requests that a quota turned away.", "scope", "resource"),
	}
}

func (m metrics) refuse(s catalog.Subject, r Resource) {
	m.refused.WithLabelValues(string(s.Scope), r.String()).Inc()
}

var useRatio = prometheus.NewDesc("millrace_quota_use_ratio",
	"A tenant's use of a resource in the whole cluster, over its limit, for the 100 limits that are most used.", []string{"tenant", "resource"}, nil)

// fullest collects useRatio.
type fullest struct{ *Meters }

func (fullest) Describe(into chan<- *prometheus.Desc) { into <- useRatio }

func (f fullest) Collect(into chan<- prometheus.Metric) {
	type series struct {
		tenant, resource string
		ratio            float64
	}
	var all []series
	for _, q := range f.config.Catalog.Quotas.All() {
		if q.Value.Scope != catalog.TenantQuota {
			continue
		}
		for _, u := range f.Uses(q.Value.Subject) {
			if u.Limit > 0 {
				all = append(all, series{q.Value.Name, u.Resource.String(), float64(u.Used) / float64(u.Limit)})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b series) int { return cmp.Compare(b.ratio, a.ratio) })
	for _, s := range all[:min(len(all), namedLimits)] {
		into <- prometheus.MustNewConstMetric(useRatio, prometheus.GaugeValue, s.ratio, s.tenant, s.resource)
	}
}
