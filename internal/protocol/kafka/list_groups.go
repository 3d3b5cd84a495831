package kafka

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ListGroups, v0 to v5. A client asks every broker for the groups it coordinates.
func (r *request) listGroups(req *kmsg.ListGroupsRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	passes := func(filter []string, value string) bool {
		return len(filter) == 0 || slices.ContainsFunc(filter, func(s string) bool { return strings.EqualFold(strings.TrimSpace(s), value) })
	}
	groups, err := r.caller.LocalGroups(ctx)
	resp := kmsg.NewPtrListGroupsResponse()
	resp.ErrorCode = r.groupCode(err)
	for _, g := range groups {
		if passes(req.StatesFilter, string(g.State)) && passes(req.TypesFilter, string(g.Type)) {
			resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{
				Group: g.Name, ProtocolType: g.ProtocolType, GroupState: string(g.State), GroupType: string(g.Type),
			})
		}
	}
	return resp
}
