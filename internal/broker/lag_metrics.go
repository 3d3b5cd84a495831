package broker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// surveyPatience is how long a scrape waits for fresh figures before it takes the last.
	surveyPatience = time.Second
	// surveyRest is the least time between surveys.
	surveyRest = time.Second
)

var (
	laggardMessages = prometheus.NewDesc("millrace_subscription_lag_messages",
		"Messages that a group or subscription has yet to consume, for those furthest behind.", []string{"type", "topic", "subscription"}, nil)
	laggardSeconds = prometheus.NewDesc("millrace_subscription_lag_seconds",
		"Age of the oldest of those messages.", []string{"type", "topic", "subscription"}, nil)
	lagMessages = prometheus.NewDesc("millrace_lag_messages",
		"Messages yet to be consumed, over all the groups and subscriptions that this node measures.", []string{"type"}, nil)
	lagSeconds = prometheus.NewDesc("millrace_lag_max_seconds",
		"Age of the oldest of those messages.", []string{"type"}, nil)
	lagUnmeasured = prometheus.NewDesc("millrace_lag_unmeasured",
		"Groups and subscriptions that could not be measured in full.", nil, nil)
	lagAge = prometheus.NewDesc("millrace_lag_survey_age_seconds",
		"Time since the survey that gave these figures began.", nil, nil)
)

// lagCollector reports the latest survey. Only a scrape starts one, so a node that is
// not scraped does no such work, and one that is scraped often does no more than its pace.
type lagCollector struct {
	// wanted is received from only when a survey may begin. What is sent is closed at its end.
	wanted chan chan struct{}
	latest atomic.Pointer[lagSurvey]
}

// ReportLag adds the lag of groups and subscriptions to a registry, until stop is called.
func (b *Broker) ReportLag(registry prometheus.Registerer) (stop func()) {
	c := &lagCollector{wanted: make(chan chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.run(ctx, b) })
	registry.MustRegister(c)
	return func() {
		registry.Unregister(c)
		cancel()
		running.Wait()
	}
}

func (c *lagCollector) run(ctx context.Context, b *Broker) {
	for {
		var survey *lagSurvey
		select {
		case done := <-c.wanted:
			survey = b.surveyLag(ctx)
			c.latest.Store(survey)
			close(done)
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(max(surveyRest, time.Until(survey.paidUntil))):
		case <-ctx.Done():
			return
		}
	}
}

func (*lagCollector) Describe(into chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{laggardMessages, laggardSeconds, lagMessages, lagSeconds, lagUnmeasured, lagAge} {
		into <- desc
	}
}

func (c *lagCollector) Collect(into chan<- prometheus.Metric) {
	done := make(chan struct{})
	select {
	case c.wanted <- done:
		select {
		case <-done:
		case <-time.After(surveyPatience):
		}
	default:
	}
	survey := c.latest.Load()
	if survey == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		into <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(lagUnmeasured, float64(survey.unmeasured))
	gauge(lagAge, time.Since(survey.began).Seconds())
	for kind, total := range survey.totals {
		gauge(lagMessages, float64(total.messages), kind)
		gauge(lagSeconds, total.seconds, kind)
		// A series that came twice would fail the whole scrape.
		seen := map[[2]string]bool{}
		for _, l := range slices.Concat(total.largest, total.oldest) {
			if names := [2]string{l.topic, l.name}; !seen[names] {
				seen[names] = true
				gauge(laggardMessages, float64(l.messages), kind, l.topic, l.name)
				gauge(laggardSeconds, l.seconds, kind, l.topic, l.name)
			}
		}
	}
}
