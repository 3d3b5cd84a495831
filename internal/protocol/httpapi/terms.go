package httpapi

import (
	"cmp"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/catalog"
)

func termsFrom(t api.Terms) (catalog.Terms, error) {
	start, err := startFrom("from", cmp.Or(t.From, api.ToStart), t.Offset, t.Time)
	return catalog.Terms{
		Type: catalog.SubscriptionType(t.Type), Selector: t.Selector, Start: start, Lease: time.Duration(t.Lease),
		MaxDeliveries: t.MaxDeliveries, Backoff: time.Duration(t.Backoff), MaxBackoff: time.Duration(t.MaxBackoff),
		DeadLetter: t.DeadLetter, DropDead: t.DropDead, KeepExpired: t.KeepExpired, AtMostOnce: t.AtMostOnce,
		PerKey: t.PerKey, Paused: t.Paused, Webhook: webhookFrom(t.Webhook),
	}, err
}

func startFrom(field string, place api.Target, offset *int64, at *time.Time) (catalog.Start, error) {
	start := catalog.Start{From: catalog.From(place)}
	switch {
	case (offset != nil) != (place == api.ToOffset) || (at != nil) != (place == api.ToTime):
		return start, refuse(api.InvalidRequest, `give offset exactly when %s is "offset", and time exactly when it is "time"`, field)
	case offset != nil:
		start.At = *offset
	case at != nil:
		start.At = at.UnixMilli()
	}
	return start, nil
}

func webhookFrom(w *api.Webhook) *catalog.Webhook {
	if w == nil || *w == (api.Webhook{}) {
		return nil
	}
	return &catalog.Webhook{URL: w.URL, Secret: w.Secret, Timeout: time.Duration(w.Timeout), Concurrency: w.Concurrency}
}

// termsAnswer leaves out a webhook's secret.
func termsAnswer(t catalog.Terms) api.Terms {
	answer := api.Terms{
		Type: string(t.Type), Selector: t.Selector, From: api.Target(t.Start.From), Lease: api.Duration(t.Lease),
		MaxDeliveries: t.MaxDeliveries, Backoff: api.Duration(t.Backoff), MaxBackoff: api.Duration(t.MaxBackoff),
		DeadLetter: t.DeadLetter, DropDead: t.DropDead, KeepExpired: t.KeepExpired, AtMostOnce: t.AtMostOnce,
		PerKey: t.PerKey, Paused: t.Paused,
	}
	switch t.Start.From {
	case catalog.FromOffset:
		answer.Offset = &t.Start.At
	case catalog.FromTime:
		answer.Time = new(timeOf(t.Start.At))
	}
	if w := t.Webhook; w != nil {
		answer.Webhook = &api.Webhook{URL: w.URL, Timeout: api.Duration(w.Timeout), Concurrency: w.Concurrency}
	}
	return answer
}

func changeTerms(t *catalog.Terms, c api.TermsChange) {
	set((*api.Duration)(&t.Lease), c.Lease)
	set(&t.MaxDeliveries, c.MaxDeliveries)
	set((*api.Duration)(&t.Backoff), c.Backoff)
	set((*api.Duration)(&t.MaxBackoff), c.MaxBackoff)
	set(&t.DeadLetter, c.DeadLetter)
	set(&t.DropDead, c.DropDead)
	set(&t.KeepExpired, c.KeepExpired)
	set(&t.AtMostOnce, c.AtMostOnce)
	set(&t.PerKey, c.PerKey)
	set(&t.Paused, c.Paused)
	if c.Webhook != nil {
		t.Webhook = webhookFrom(c.Webhook)
	}
}

func set[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}
