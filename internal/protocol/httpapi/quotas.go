package httpapi

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/quota"
)

func (s *server) quotaRoutes() []route {
	const one, pin = "/v1/quotas/{scope}/{subject}", "/v1/tenants/{tenant}/pin"
	return []route{
		{get, "/v1/quotas", "List quotas, with their use", call(s.listQuotas, paging...)},
		{get, one, "Give the limits and use of a tenant, a namespace or a user", call(s.describeQuota)},
		{patch, one, "Set or remove limits", call(s.changeQuota).taking(api.QuotaChange{})},
		{del, one, "Remove a quota", call(s.deleteQuota)},
		{get, pin, "Give a tenant's pools", call(s.describePin)},
		{put, pin, "Pin a tenant to pools", call(s.setPin).taking(api.NewPin{})},
		{del, pin, "Unpin a tenant", call(s.unpin)},
	}
}

// setRetryAfter rounds up, since the header has only whole seconds.
func setRetryAfter(w http.ResponseWriter, err error) {
	if throttled, ok := errors.AsType[*quota.Throttled](err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(throttled.Delay.Seconds()))))
	}
}

// discardBody comes before a refusal that the client must hear. Closing on one that
// is still sending would reset the connection, and leave it unsure what was stored.
func discardBody(w http.ResponseWriter, r *http.Request, limit int64) {
	if r.Header.Get("Expect") != "" {
		return // It sends nothing until it is told to.
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTimeout))
	_, _ = io.CopyN(io.Discard, r.Body, limit) // However that ends, the refusal follows.
}

func (r *request) subject() catalog.Subject {
	return catalog.Subject{Scope: catalog.QuotaScope(r.PathValue("scope")), Name: r.PathValue("subject")}
}

func quotaAnswer(r *request, of catalog.Subject) (api.Quota, error) {
	uses, err := r.caller.QuotaUses(of)
	return api.Quota{Scope: string(of.Scope), Name: of.Name, Resources: translate(uses, func(u quota.Use) api.QuotaUse {
		answer := api.QuotaUse{Resource: u.Resource.String(), Used: u.Used}
		if u.Limited {
			answer.Limit = &u.Limit
		}
		return answer
	})}, err
}

func (s *server) listQuotas(ctx context.Context, r *request) (api.QuotaPage, error) {
	all, err := r.caller.ListQuotas(ctx)
	if err != nil {
		return api.QuotaPage{}, err
	}
	quotas, next, err := page(r, all, catalog.Quota.Key)
	answer := api.QuotaPage{Quotas: make([]api.Quota, len(quotas)), Next: next}
	for i := 0; i < len(quotas) && err == nil; i++ {
		answer.Quotas[i], err = quotaAnswer(r, quotas[i].Subject)
	}
	return answer, err
}

func (s *server) describeQuota(ctx context.Context, r *request) (api.Quota, error) {
	if err := r.caller.FindSubject(ctx, r.subject()); err != nil {
		return api.Quota{}, err
	}
	return quotaAnswer(r, r.subject())
}

func (s *server) changeQuota(ctx context.Context, r *request) (api.Quota, error) {
	body, err := decode[api.QuotaChange](r)
	if err == nil {
		err = r.caller.ChangeQuota(ctx, r.subject(), broker.QuotaChange{Set: body.Set, Unset: body.Unset})
	}
	if err != nil {
		return api.Quota{}, err
	}
	return quotaAnswer(r, r.subject())
}

func (s *server) deleteQuota(ctx context.Context, r *request) (api.Quota, error) {
	was, err := s.describeQuota(ctx, r)
	if err != nil {
		return api.Quota{}, err
	}
	return was, r.caller.DeleteQuota(ctx, r.subject())
}

func pinAnswer(p broker.PinState, err error) (api.Pin, error) {
	return api.Pin{Tenant: p.Tenant, Brokers: p.Brokers, Storage: p.Storage, Outside: p.Outside}, err
}

func (s *server) describePin(ctx context.Context, r *request) (api.Pin, error) {
	return pinAnswer(r.caller.Pin(ctx, r.PathValue("tenant")))
}

func (s *server) setPin(ctx context.Context, r *request) (api.Pin, error) {
	body, err := decode[api.NewPin](r)
	if err == nil && body.Brokers == "" && body.Storage == "" {
		err = refuse(api.InvalidRequest, "name a pool for brokers, for storage or for both")
	}
	if err != nil {
		return api.Pin{}, err
	}
	pin := catalog.Pin{Tenant: r.PathValue("tenant"), Brokers: body.Brokers, Storage: body.Storage}
	return pinAnswer(r.caller.SetPin(ctx, pin, body.LeaveExisting))
}

func (s *server) unpin(ctx context.Context, r *request) (api.Pin, error) {
	return pinAnswer(r.caller.SetPin(ctx, catalog.Pin{Tenant: r.PathValue("tenant")}, false))
}
