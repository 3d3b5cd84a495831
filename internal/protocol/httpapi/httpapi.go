// Package httpapi serves a node's HTTP listener: health, metrics and the /v1
// admin routes, whose types are in package api.
//
// It only translates: every rule about names and settings is the broker's. Any
// node answers for the whole cluster. A request is refused unless all of it is
// understood, so that a misspelt dryRun cannot delete a topic.
package httpapi

import (
	"cmp"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/operator"
)

// maxScrapes bounds the answers of /metrics that are being built at once.
const maxScrapes = 8

// Config is what the routes stand on.
type Config struct {
	// Broker is used only by the /v1 routes.
	Broker *broker.Broker
	// Operator is nil while the node starts. Only /v1/status can do without it.
	Operator *operator.Operator
	Gatherer prometheus.Gatherer
	// Ready says why the node cannot serve clients yet, or returns nil.
	Ready func() error
	// Hosts lists names by which the node is known, besides localhost and the
	// machine's own.
	Hosts []string
	// Logger may be nil.
	Logger *slog.Logger
}

type server struct {
	Config
	guard *guard
	// calls holds a token for each /v1 call under way.
	calls chan struct{}
}

type route struct {
	method, path string
	handler      http.Handler
}

// routes is every route. A /v1 route is a function from a request to its answer,
// and the query parameters that it takes.
func (s *server) routes() []route {
	const (
		topics        = "/v1/namespaces/{tenant}/{namespace}/topics"
		subscriptions = "/v1/namespaces/{tenant}/{namespace}/subscriptions"
		transactions  = "/v1/namespaces/{tenant}/{namespace}/transactions"
		hanging       = "/v1/namespaces/{tenant}/{namespace}/hanging-transactions"
	)
	metrics := promhttp.HandlerFor(s.Gatherer, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
	return []route{
		{http.MethodGet, "/healthz", http.HandlerFunc(s.health)},
		{http.MethodGet, "/readyz", http.HandlerFunc(s.readiness)},
		{http.MethodGet, "/metrics", s.guarded(metrics)},
		{http.MethodGet, "/v1/server", call(s, s.describeServer)},

		{http.MethodGet, "/v1/status", call(s, s.status)},
		{http.MethodGet, "/v1/nodes", call(s, s.listNodes)},
		{http.MethodDelete, "/v1/nodes/{id}", call(s, s.removeNode, "dryRun", "acceptLoss")},
		{http.MethodPut, "/v1/nodes/{id}/drain", call(s, s.drainNode)},
		{http.MethodDelete, "/v1/nodes/{id}/drain", call(s, s.drainNode)},
		{http.MethodGet, "/v1/loss", call(s, s.describeLoss)},
		{http.MethodPost, "/v1/loss/accept", call(s, s.acceptLoss)},

		{http.MethodGet, topics, call(s, s.listTopics, "prefix", "after", "limit")},
		{http.MethodPost, topics, call(s, s.createTopic)},
		{http.MethodGet, topics + "/{name}", call(s, s.describeTopic)},
		{http.MethodPatch, topics + "/{name}", call(s, s.alterTopic, "dryRun")},
		{http.MethodDelete, topics + "/{name}", call(s, s.deleteTopic, "dryRun")},
		{http.MethodGet, topics + "/{name}/partitions", call(s, s.listPartitions)},
		{http.MethodPost, topics + "/{name}/trim", call(s, s.trimTopic, "dryRun")},

		{http.MethodGet, subscriptions, call(s, s.listSubscriptions, "prefix", "after", "limit")},
		{http.MethodGet, subscriptions + "/{name}", call(s, s.describeSubscription)},
		{http.MethodDelete, subscriptions + "/{name}", call(s, s.deleteSubscription, "dryRun")},
		{http.MethodPost, subscriptions + "/{name}/seek", call(s, s.seekSubscription, "dryRun")},

		{http.MethodGet, transactions, call(s, s.listTransactions, "prefix", "after", "limit", "topic", "all")},
		{http.MethodGet, transactions + "/{id}", call(s, s.describeTransaction)},
		{http.MethodPost, transactions + "/{id}/abort", call(s, s.abortTransaction, "dryRun")},
		{http.MethodPost, transactions + "/{id}/resolve", call(s, s.resolveTransaction, "dryRun")},
		{http.MethodGet, hanging, call(s, s.listHanging, "topic")},
		{http.MethodPost, hanging + "/abort", call(s, s.abortHanging, "dryRun")},
	}
}

// New returns the handler of a node's HTTP listener.
func New(config Config) http.Handler {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &server{Config: config, guard: newGuard(config.Hosts), calls: make(chan struct{}, maxCalls)}

	// Left to itself, the mux refuses in plain text and redirects in HTML.
	mux := http.NewServeMux()
	allowed := map[string][]string{}
	for _, route := range s.routes() {
		mux.Handle(route.method+" "+route.path, route.handler)
		allowed[route.path] = append(allowed[route.path], route.method)
	}
	for path, methods := range allowed {
		allow := strings.Join(slices.Sorted(slices.Values(methods)), ", ")
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", allow)
			s.fail(w, r, refuse(api.MethodNotAllowed, "this route takes %s", allow))
		})
	}
	mux.HandleFunc("/", s.unknownRoute)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if escaped := r.URL.EscapedPath(); path.Clean("/"+escaped) != escaped {
			s.unknownRoute(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (s *server) unknownRoute(w http.ResponseWriter, r *http.Request) {
	s.fail(w, r, refuse(api.UnknownRoute, "there is no route %.200q; try /v1/server or /v1/namespaces/%s/topics", r.URL.Path, broker.DefaultNamespace))
}
