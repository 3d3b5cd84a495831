package httpapi

import (
	"context"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/version"
)

// health consults nothing, so that losing a quorum gets no node restarted.
func (s *server) health(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, api.Health{Status: "ok"})
}

func (s *server) readiness(w http.ResponseWriter, r *http.Request) {
	if err := s.Ready(); err != nil {
		s.fail(w, r, refuse(api.Unavailable, "%v", err))
		return
	}
	writeJSON(w, http.StatusOK, api.Health{Status: "ok"})
}

func (s *server) describeServer(context.Context, *request) (api.Server, error) {
	answer := api.Server{
		Version:   version.String(),
		ClusterID: fmt.Sprintf("%016x", s.Broker.ClusterID()),
		NodeID:    int32(s.Broker.Self()),
		Kafka:     []string{},
		KafkaTLS:  s.KafkaTLS,
		Auth:      s.Auth,
	}
	for _, node := range s.Broker.Brokers() {
		if address := node.Advertised["kafka"]; address != "" {
			answer.Kafka = append(answer.Kafka, address)
		}
	}
	return answer, nil
}

func (s *server) metrics(_ context.Context, w http.ResponseWriter, r *request) error {
	if err := r.caller.Check(access.Describe, access.OnCluster()); err != nil {
		return err
	}
	promhttp.HandlerFor(s.Gatherer, promhttp.HandlerOpts{}).ServeHTTP(w, r.Request)
	return nil
}
