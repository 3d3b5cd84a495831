package kafka

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/quota"
)

// A quota's entity is one user, namespace or tenant, by its full name; a tenant's
// user may leave the tenant out. Nothing is set for a client id, which a client
// chooses for itself, or for an address. A limit is for the whole cluster.

// quotaKeys has Kafka's name for a resource where it has one.
var quotaKeys = map[string]quota.Resource{
	"producer_byte_rate": quota.BytesIn, "producer_message_rate": quota.MessagesIn,
	"consumer_byte_rate": quota.BytesOut, "consumer_message_rate": quota.MessagesOut,
	"storage_bytes": quota.Storage, "topics": quota.Topics, "partitions": quota.Partitions, "connections": quota.Connections,
}

var (
	quotaEntities  = []string{string(catalog.UserQuota), string(catalog.NamespaceQuota), string(catalog.TenantQuota)}
	unusedEntities = []string{"client-id", "ip"}
)

// subject takes a nil name for the default.
func (r *request) subject(kind string, name *string) catalog.Subject {
	s := catalog.Subject{Scope: catalog.QuotaScope(kind), Name: catalog.EveryUser}
	if name != nil {
		s.Name = *name
	}
	if s.Scope == catalog.UserQuota && !strings.Contains(s.Name, "/") {
		s.Name = access.FullName(r.caller.Principal().Tenant, s.Name)
	}
	return s
}

// entityName undoes subject.
func (r *request) entityName(s catalog.Subject) *string {
	if s.Scope != catalog.UserQuota || s.Tenant() != r.caller.Principal().Tenant {
		return &s.Name
	}
	if _, name := access.SplitName(s.Name); name != catalog.EveryUser {
		return &name
	}
	return nil
}

// DescribeClientQuotas, v0 and v1. Only a filter that names their type finds
// namespaces and tenants, since Kafka's tools do not know them.
func (r *request) describeClientQuotas(req *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClientQuotasResponse()
	quotas, err := r.caller.ListQuotas(r.ctx)
	if err == nil {
		err = checkQuotaFilter(req.Components)
	}
	if resp.ErrorCode, resp.ErrorMessage = r.explain(err); err != nil {
		return resp
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	for _, q := range quotas {
		if !r.matchesQuota(req, q.Subject) {
			continue
		}
		entry := kmsg.DescribeClientQuotasResponseEntry{
			Entity: []kmsg.DescribeClientQuotasResponseEntryEntity{{Type: string(q.Scope), Name: r.entityName(q.Subject)}},
		}
		for _, key := range slices.Sorted(maps.Keys(quotaKeys)) {
			if limit, ok := q.Limits[quotaKeys[key].String()]; ok {
				entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: key, Value: float64(limit)})
			}
		}
		resp.Entries = append(resp.Entries, entry)
	}
	return resp
}

func (r *request) matchesQuota(req *kmsg.DescribeClientQuotasRequest, s catalog.Subject) bool {
	if len(req.Components) != 1 {
		return len(req.Components) == 0 && !req.Strict && s.Scope == catalog.UserQuota
	}
	c := req.Components[0]
	return c.EntityType == string(s.Scope) && (c.MatchType == kmsg.QuotasMatchTypeAny || r.subject(c.EntityType, c.Match) == s)
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	var types []string
	for _, c := range components {
		switch {
		case c.EntityType == "" || slices.Contains(types, c.EntityType):
			return refuse(kerr.InvalidRequest, "each part of a filter needs an entity type of its own")
		case !slices.Contains(quotaEntities, c.EntityType) && !slices.Contains(unusedEntities, c.EntityType):
			return refuse(kerr.UnsupportedVersion, fmt.Sprintf("entity type %.100q is not user, namespace, tenant, client-id or ip", c.EntityType))
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny || (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return refuse(kerr.InvalidRequest, "a filter matches a name exactly, or with no name the default or any")
		}
		types = append(types, c.EntityType)
	}
	if len(types) > 1 && slices.Contains(types, "ip") {
		return refuse(kerr.InvalidRequest, "a filter on ip cannot name another type too")
	}
	return nil
}

// AlterClientQuotas, v0 and v1. Each entry is changed whole or not at all.
func (r *request) alterClientQuotas(req *kmsg.AlterClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	for _, entry := range req.Entries {
		var out kmsg.AlterClientQuotasResponseEntry
		out.ErrorCode, out.ErrorMessage = r.explain(r.alterQuota(entry, req.ValidateOnly))
		for _, e := range entry.Entity {
			out.Entity = append(out.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: e.Type, Name: e.Name})
		}
		resp.Entries = append(resp.Entries, out)
	}
	return resp
}

func (r *request) alterQuota(entry kmsg.AlterClientQuotasRequestEntry, dryRun bool) error {
	if len(entry.Entity) != 1 || !slices.Contains(quotaEntities, entry.Entity[0].Type) {
		return refuse(kerr.InvalidRequest, "a quota is for one user, namespace or tenant, and not for a client id or an address")
	}
	entity := entry.Entity[0]
	if entity.Name == nil && entity.Type != string(catalog.UserQuota) {
		return refuse(kerr.InvalidRequest, "only users have a default quota")
	}
	change, named := broker.QuotaChange{Set: map[string]int64{}, DryRun: dryRun}, map[string]bool{}
	for _, op := range entry.Ops {
		resource, known := quotaKeys[op.Key]
		switch {
		case !known:
			return refuse(kerr.InvalidRequest, fmt.Sprintf("%.100q is none of %s", op.Key, strings.Join(slices.Sorted(maps.Keys(quotaKeys)), ", ")))
		case named[op.Key]:
			return errRepeated
		case op.Remove:
			change.Unset = append(change.Unset, resource.String())
		case op.Value != math.Trunc(op.Value) || op.Value < 0:
			return refuse(kerr.InvalidRequest, fmt.Sprintf("%s must be a whole number, not %v", op.Key, op.Value))
		default:
			// Kafka's users write the largest long for no limit.
			change.Set[resource.String()] = int64(min(op.Value, quota.MaxLimit))
		}
		named[op.Key] = true
	}
	return r.caller.ChangeQuota(r.ctx, r.subject(entity.Type, entity.Name), change)
}
