package httpapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/traffic"
)

func (s *server) trafficRoutes() []route {
	return []route{
		{get, "/v1/traffic", "Give the cluster's recent throughput and latency", call(s.clusterTraffic)},
		{get, namespacePath + "/traffic", "Give the namespace's recent throughput and latency", call(s.namespaceTraffic)},
		{get, namespacePath + "/flows", "Say who uses which topic", call(s.listFlows, "topic")},
	}
}

// product is what a client calls itself. All browsers say the same.
func product(r *http.Request) string {
	name, _, _ := strings.Cut(r.UserAgent(), " ")
	if name == "Mozilla/5.0" {
		return "browser"
	}
	return name
}

func (s *server) clusterTraffic(ctx context.Context, r *request) (api.Traffic, error) {
	return trafficAnswer(r.caller.ClusterTraffic(ctx))
}

func (s *server) namespaceTraffic(ctx context.Context, r *request) (api.Traffic, error) {
	return trafficAnswer(r.caller.Traffic(ctx))
}

func trafficAnswer(samples []traffic.Sample, partial bool, err error) (api.Traffic, error) {
	seconds := traffic.Interval.Seconds()
	rate := func(a traffic.Amount) api.Rate {
		return api.Rate{MessagesPerSecond: float64(a.Messages) / seconds, BytesPerSecond: float64(a.Bytes) / seconds}
	}
	return api.Traffic{IntervalSeconds: seconds, Partial: partial, Samples: translate(samples, func(s traffic.Sample) api.TrafficSample {
		answer := api.TrafficSample{Time: s.End().UTC(), Published: rate(s.Published), Delivered: rate(s.Delivered)}
		if l := s.Latency; len(l) > 0 {
			answer.Latency = &api.Latency{P50Seconds: l.Quantile(0.5).Seconds(), P99Seconds: l.Quantile(0.99).Seconds(), MaxSeconds: l.Quantile(1).Seconds()}
		}
		return answer
	})}, err
}

func (s *server) listFlows(ctx context.Context, r *request) (api.Flows, error) {
	flows, partial, err := r.caller.Flows(ctx, r.query.Get("topic"))
	answer := api.Flows{Producers: []api.Flow{}, Consumers: []api.Flow{}, Partial: partial}
	for _, f := range flows {
		list := &answer.Producers
		if f.Delivered {
			list = &answer.Consumers
		}
		*list = append(*list, api.Flow{
			Topic: f.TopicName, Subscription: f.SubscriptionName, Protocol: f.Protocol, Client: f.Name, Host: f.Host, User: f.User,
			Rate: api.Rate{MessagesPerSecond: f.MessagesPerSecond, BytesPerSecond: f.BytesPerSecond},
		})
	}
	return answer, err
}
