package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/group"
)

// LeaveGroup, v0 to v5.
func (r *request) leaveGroup(req *kmsg.LeaveGroupRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	if r.version < 3 {
		req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	leavers := make([]group.Identity, len(req.Members))
	for i, m := range req.Members {
		leavers[i] = memberIdentity(m.MemberID, m.InstanceID)
	}
	outcomes, err := r.group(req.Group).Leave(ctx, leavers)
	if err == nil && r.version < 3 {
		err = outcomes[0]
	}

	resp := kmsg.NewPtrLeaveGroupResponse()
	resp.ErrorCode = r.groupCode(err)
	for i, outcome := range outcomes {
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{
			MemberID: req.Members[i].MemberID, InstanceID: req.Members[i].InstanceID, ErrorCode: r.groupCode(outcome),
		})
	}
	return resp
}
