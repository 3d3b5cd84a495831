package login

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

const (
	refetchAfter     = 2 * time.Second
	fetchLimit       = 5 * time.Second
	maxDocumentBytes = 1 << 20
	maxDocuments     = 8
)

// documents fetches a provider's description and keys. Each token with a bad
// signature asks for the keys again, so it keeps strangers from flooding the
// provider through us. While the provider is down, it gives the last good answer.
type documents struct {
	transport http.RoundTripper
	logger    *slog.Logger

	mu    sync.Mutex
	byURL map[string]document
}

type document struct {
	body  []byte
	err   error
	tried time.Time
}

func (d *documents) RoundTrip(r *http.Request) (*http.Response, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	url := r.URL.String()
	doc := d.byURL[url]
	if time.Since(doc.tried) >= refetchAfter {
		var body []byte
		if body, doc.err = d.fetch(url); doc.err == nil {
			doc.body = body
		} else {
			d.logger.Warn("cannot reach the OIDC provider", "url", url, "error", doc.err)
		}
		if d.byURL == nil || len(d.byURL) >= maxDocuments {
			d.byURL = map[string]document{}
		}
		doc.tried = time.Now()
		d.byURL[url] = doc
	}
	if doc.body == nil {
		return nil, doc.err
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(doc.body)), Request: r}, nil
}

func (d *documents) fetch(url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: d.transport}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("it answered %s", response.Status)
	case len(body) > maxDocumentBytes:
		return nil, fmt.Errorf("its answer is over %d MiB", maxDocumentBytes>>20)
	}
	return body, err
}
