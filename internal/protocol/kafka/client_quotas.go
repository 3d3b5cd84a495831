package kafka

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var errNoQuotas = refuse(kerr.InvalidRequest, "Millrace has no client quotas")

// DescribeClientQuotas, v0 and v1. There are none, so a valid filter matches nothing.
func (r *request) describeClientQuotas(req *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClientQuotasResponse()
	if resp.ErrorCode, resp.ErrorMessage = r.explain(checkQuotaFilter(req.Components)); resp.ErrorCode == 0 {
		resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	}
	return resp
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	var types []string
	for _, c := range components {
		switch {
		case c.EntityType == "" || slices.Contains(types, c.EntityType):
			return refuse(kerr.InvalidRequest, "each part of a filter needs an entity type of its own")
		case c.EntityType != "user" && c.EntityType != "client-id" && c.EntityType != "ip":
			return refuse(kerr.UnsupportedVersion, fmt.Sprintf("entity type %.100q is not user, client-id or ip", c.EntityType))
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny || (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return refuse(kerr.InvalidRequest, "a filter matches a name exactly, or with no name the default or any")
		}
		types = append(types, c.EntityType)
	}
	if len(types) > 1 && slices.Contains(types, "ip") {
		return refuse(kerr.InvalidRequest, "a filter on ip cannot name a user or client-id too")
	}
	return nil
}

// AlterClientQuotas, v0 and v1. Every change is refused.
func (r *request) alterClientQuotas(req *kmsg.AlterClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	code, message := r.explain(errNoQuotas)
	for _, entry := range req.Entries {
		out := kmsg.AlterClientQuotasResponseEntry{ErrorCode: code, ErrorMessage: message}
		for _, e := range entry.Entity {
			out.Entity = append(out.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: e.Type, Name: e.Name})
		}
		resp.Entries = append(resp.Entries, out)
	}
	return resp
}
