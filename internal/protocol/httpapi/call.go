package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

const (
	// maxCalls bounds the /v1 calls under way, and so their memory. Others wait.
	maxCalls    = 64
	callTimeout = 20 * time.Second
	// transferTimeout bounds reading a body, and again writing an answer, so
	// that a stalled client gives up its place.
	transferTimeout = 10 * time.Second

	defaultPageSize = 1000
	maxPageSize     = 10_000
)

// request is a /v1 call that has passed the checks common to all.
type request struct {
	*http.Request
	// namespace is empty on a route without one.
	namespace string
	query     url.Values
	dryRun    bool
	body      []byte
	// status is that of a successful answer. A route may change it.
	status int
}

// call makes a handler of a route that takes the named query parameters.
func call[Answer any](s *server, answer func(context.Context, *request) (Answer, error), parameters ...string) http.Handler {
	return s.guarded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		select {
		case s.calls <- struct{}{}:
			defer func() { <-s.calls }()
		case <-ctx.Done():
			s.fail(w, r, refuse(api.Unavailable, "the node is busy with %d other calls", maxCalls))
			return
		}
		parsed, err := parseRequest(w, r, parameters)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		result, err := answer(ctx, parsed)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		writeJSON(w, parsed.status, result)
	}))
}

func parseRequest(w http.ResponseWriter, r *http.Request, parameters []string) (*request, error) {
	parsed := &request{Request: r, status: http.StatusOK}
	var err error
	if parsed.body, err = readBody(w, r); err != nil {
		return nil, err
	}
	if tenant := r.PathValue("tenant"); tenant != "" {
		if parsed.namespace = tenant + "/" + r.PathValue("namespace"); parsed.namespace != broker.DefaultNamespace {
			return nil, refuse(api.UnknownNamespace, "there is no namespace %.200q: the only one is %s", parsed.namespace, broker.DefaultNamespace)
		}
	}
	if parsed.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return nil, refuse(api.InvalidRequest, "the query is malformed: %v", err)
	}
	for name, values := range parsed.query {
		switch {
		case !slices.Contains(parameters, name):
			return nil, refuse(api.InvalidRequest, "unknown query parameter %.100q: this route takes [%s]", name, strings.Join(parameters, ", "))
		case len(values) > 1:
			return nil, refuse(api.InvalidRequest, "the query parameter %s is repeated", name)
		case (name == "dryRun" || name == "all") && values[0] != "true" && values[0] != "false":
			return nil, refuse(api.InvalidRequest, "%s must be true or false", name)
		}
	}
	parsed.dryRun = parsed.query.Get("dryRun") == "true"
	return parsed, nil
}

// page returns the part of sorted that the request's prefix, after and limit ask
// for, and the `after` of the next page if there is one.
func page[T any](r *request, sorted []T, name func(T) string) (items []T, next string, err error) {
	limit := defaultPageSize
	if r.query.Has("limit") {
		if limit, err = strconv.Atoi(r.query.Get("limit")); err != nil || limit < 1 || limit > maxPageSize {
			return nil, "", refuse(api.InvalidRequest, "limit must be from 1 to %d", maxPageSize)
		}
	}
	prefix, after := r.query.Get("prefix"), r.query.Get("after")
	for _, item := range sorted {
		if name(item) <= after || !strings.HasPrefix(name(item), prefix) {
			continue
		}
		if len(items) == limit {
			return items, name(items[limit-1]), nil
		}
		items = append(items, item)
	}
	return items, "", nil
}

// translate never returns nil, so an empty list is [] in JSON.
func translate[From, To any](items []From, one func(From) To) []To {
	translated := make([]To, len(items))
	for i, item := range items {
		translated[i] = one(item)
	}
	return translated
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	// Neither this nor the write can fail unless the client has gone.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
