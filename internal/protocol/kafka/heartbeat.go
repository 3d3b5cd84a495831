package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// Heartbeat, v0 to v4.
func (r *request) heartbeat(req *kmsg.HeartbeatRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	resp := kmsg.NewPtrHeartbeatResponse()
	resp.ErrorCode = r.groupCode(r.group(req.Group).Heartbeat(ctx, memberIdentity(req.MemberID, req.InstanceID), req.Generation))
	return resp
}
