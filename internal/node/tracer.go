package node

import (
	"fmt"

	"github.com/millrace-io/millrace/internal/tracing"
)

// startTracer returns nil if there is no collector. Start it before all that records spans.
func (n *Node) startTracer() (*tracing.Tracer, error) {
	if !n.config.Traces() {
		return nil, nil
	}
	tracer, err := tracing.Start(tracing.Config{URL: n.config.SpansURL, Node: fmt.Sprint(n.roster.Self()), Logger: n.logger, Metrics: n.metrics})
	if err == nil {
		n.onStop(tracer.Close)
	}
	return tracer, err
}
