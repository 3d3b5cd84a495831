package kafka

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/group"
)

// JoinGroup, v0 to v9. It takes effect after the requests before it, like any
// other, and is pipelined only so that its wait ends if the client hangs up.
func (r *request) joinGroup(req *kmsg.JoinGroupRequest) func() kmsg.Response {
	r.unanswered.Wait()
	join := group.JoinRequest{
		Identity: memberIdentity(req.MemberID, req.InstanceID),
		ClientID: r.clientID, Host: r.host,
		SessionTimeout:    time.Duration(req.SessionTimeoutMillis) * time.Millisecond,
		RebalanceTimeout:  time.Duration(req.RebalanceTimeoutMillis) * time.Millisecond,
		ProtocolType:      req.ProtocolType,
		TwoStep:           r.version >= 4,
		CanSkipAssignment: r.version >= 9,
	}
	for _, p := range req.Protocols {
		join.Protocols = append(join.Protocols, group.Protocol{Name: p.Name, Metadata: p.Metadata})
	}

	return func() kmsg.Response {
		joined, err := r.group(req.Group).Join(r.ctx, join)
		resp := kmsg.NewPtrJoinGroupResponse()
		resp.ErrorCode, resp.MemberID = r.groupCode(err), cmp.Or(joined.MemberID, req.MemberID)
		if err != nil {
			resp.Generation = group.NoGeneration
			return resp
		}
		resp.Generation, resp.LeaderID, resp.SkipAssignment = joined.Generation, joined.Leader, joined.SkipAssignment
		resp.ProtocolType, resp.Protocol = &joined.ProtocolType, &joined.Protocol
		for _, m := range joined.Members {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: m.ID, InstanceID: nullIfEmpty(m.InstanceID), ProtocolMetadata: m.Metadata,
			})
		}
		return resp
	}
}
