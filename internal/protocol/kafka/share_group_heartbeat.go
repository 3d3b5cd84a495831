package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/group"
)

// ShareGroupHeartbeat, v1. Every member is assigned every partition of its topics.
func (r *request) shareGroupHeartbeat(req *kmsg.ShareGroupHeartbeatRequest) kmsg.Response {
	resp := kmsg.NewPtrShareGroupHeartbeatResponse()
	if blank(&req.GroupID) || blank(&req.MemberID) || blank(req.RackID) {
		resp.ErrorCode, resp.ErrorMessage = r.explain(refuse(kerr.InvalidRequest, "the group's name, the member id or the rack is empty"))
		return resp
	}
	ctx, cancel := r.groupContext()
	defer cancel()
	result, err := r.group(req.GroupID).ShareBeat(ctx, group.BeatRequest{
		Identity: group.Identity{MemberID: req.MemberID}, Epoch: req.MemberEpoch,
		ClientID: r.clientID, Host: r.host, Rack: emptyIfNull(req.RackID), Topics: req.SubscribedTopicNames,
	})
	if resp.ErrorCode, resp.ErrorMessage = r.explainShareGroup(err); err != nil {
		return resp
	}
	resp.MemberID, resp.MemberEpoch = &result.MemberID, result.Epoch
	resp.HeartbeatIntervalMillis = int32(result.Interval.Milliseconds())
	if result.Assignment != nil {
		resp.Assignment = &kmsg.ShareGroupHeartbeatResponseAssignment{}
		for _, t := range r.heartbeatAssignment(result.Assignment).Topics {
			resp.Assignment.TopicPartitions = append(resp.Assignment.TopicPartitions, kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition(t))
		}
	}
	return resp
}
