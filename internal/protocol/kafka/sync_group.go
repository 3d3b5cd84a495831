package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/group"
)

// SyncGroup, v0 to v5. It is pipelined as JoinGroup is.
func (r *request) syncGroup(req *kmsg.SyncGroupRequest) func() kmsg.Response {
	r.unanswered.Wait()
	sync := group.SyncRequest{
		Identity: memberIdentity(req.MemberID, req.InstanceID), Generation: req.Generation,
		ProtocolType: emptyIfNull(req.ProtocolType), Protocol: emptyIfNull(req.Protocol),
		Assignments: map[string][]byte{},
	}
	for _, a := range req.GroupAssignment {
		sync.Assignments[a.MemberID] = a.MemberAssignment
	}

	return func() kmsg.Response {
		synced, err := r.group(req.Group).Sync(r.ctx, sync)
		resp := kmsg.NewPtrSyncGroupResponse()
		resp.ErrorCode, resp.MemberAssignment = r.groupCode(err), synced.Assignment
		resp.ProtocolType, resp.Protocol = nullIfEmpty(synced.ProtocolType), nullIfEmpty(synced.Protocol)
		return resp
	}
}
