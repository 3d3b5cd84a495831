package queue

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
)

const (
	defaultWebhookTimeout, maxWebhookTimeout         = 15 * time.Second, 5 * time.Minute
	defaultWebhookConcurrency, maxWebhookConcurrency = 8, 256
	// defaultWebhookBackoff keeps a short outage from using up every delivery.
	defaultWebhookBackoff    = time.Second
	maxURLBytes              = 2048
	minKeyBytes, maxKeyBytes = 16, 256
)

// SigningKey returns the key that a webhook's secret stands for, which is empty if
// the secret is. Its error never quotes the secret.
func SigningKey(secret string) (key []byte, err error) {
	key = []byte(secret)
	if encoded, found := strings.CutPrefix(secret, "whsec_"); found {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, fmt.Errorf("%w: a webhook's secret that starts with whsec_ goes on in base64", ErrInvalid)
		}
	}
	if secret != "" && (len(key) < minKeyBytes || len(key) > maxKeyBytes) {
		return nil, fmt.Errorf("%w: a webhook's secret has %d to %d bytes", ErrInvalid, minKeyBytes, maxKeyBytes)
	}
	return key, nil
}

// checkWebhook fills in the defaults of terms that have a webhook. Where it may
// lead is checked at each connection, since what a name means can change.
func checkWebhook(t *catalog.Terms) error {
	if t.Webhook == nil {
		return nil
	}
	w := *t.Webhook
	if t.Type == catalog.Exclusive || t.Type == catalog.Failover {
		w.Concurrency = cmp.Or(w.Concurrency, 1)
	}
	w.Timeout, w.Concurrency = cmp.Or(w.Timeout, defaultWebhookTimeout), cmp.Or(w.Concurrency, defaultWebhookConcurrency)
	t.Webhook, t.Backoff = &w, cmp.Or(t.Backoff, min(defaultWebhookBackoff, t.MaxBackoff))
	u, err := url.Parse(w.URL)
	switch {
	case err != nil || len(w.URL) > maxURLBytes || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return fmt.Errorf("%w: a webhook's URL is like https://example.com/hook, and has at most %d bytes", ErrInvalid, maxURLBytes)
	case u.User != nil:
		return fmt.Errorf("%w: a webhook's URL is shown in listings, so it takes no password; use its secret", ErrInvalid)
	case w.Timeout < time.Millisecond || w.Timeout > maxWebhookTimeout:
		return fmt.Errorf("%w: a webhook's timeout is from 1ms to %s, not %s", ErrInvalid, maxWebhookTimeout, w.Timeout)
	case w.Concurrency < 1 || w.Concurrency > maxWebhookConcurrency:
		return fmt.Errorf("%w: a webhook's concurrency is from 1 to %d, not %d", ErrInvalid, maxWebhookConcurrency, w.Concurrency)
	}
	if w.EncryptedSecret == "" {
		_, err = SigningKey(w.Secret)
	}
	return err
}

// storable is CheckTerms for terms that the catalog is to hold.
func (e *Engine) storable(terms catalog.Terms) (catalog.Terms, error) {
	terms, err := CheckTerms(terms)
	if err != nil {
		return terms, err
	}
	if terms, err = e.config.Keys.Protect(terms); err != nil {
		err = fmt.Errorf("%w: this node cannot encrypt a webhook's secret, so ask a broker: %w", ErrInvalid, err)
	}
	return terms, err
}
