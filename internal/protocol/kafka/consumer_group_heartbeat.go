package kafka

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
)

// ConsumerGroupHeartbeat, v0 and v1. A rack is kept and described, but no
// assignor uses it. A member that waits for partitions is told to call back sooner
// than the group's interval.
func (r *request) consumerGroupHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) kmsg.Response {
	resp := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	if err := checkHeartbeat(req); err != nil {
		resp.ErrorCode, resp.ErrorMessage = r.explain(err)
		return resp
	}
	ctx, cancel := r.groupContext()
	defer cancel()
	result, err := r.group(req.Group).Beat(ctx, group.BeatRequest{
		Identity: memberIdentity(req.MemberID, req.InstanceID), Epoch: req.MemberEpoch,
		ClientID: r.clientID, Host: r.host, Rack: emptyIfNull(req.RackID), Assignor: emptyIfNull(req.ServerAssignor),
		RebalanceTimeout: time.Duration(req.RebalanceTimeoutMillis) * time.Millisecond,
		Topics:           req.SubscribedTopicNames, Pattern: req.SubscribedTopicRegex, Owned: r.ownedPartitions(req.Topics),
	})
	if resp.ErrorCode, resp.ErrorMessage = r.explainGroup(err); err != nil {
		return resp
	}
	resp.MemberID, resp.MemberEpoch = &result.MemberID, result.Epoch
	resp.HeartbeatIntervalMillis = int32(result.Interval.Milliseconds())
	if result.Assignment != nil {
		resp.Assignment = r.heartbeatAssignment(result.Assignment)
	}
	return resp
}

func blank(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }

// checkHeartbeat refuses an empty string where only a null may stand for nothing.
func checkHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	switch {
	case req.Version >= 1 && blank(&req.MemberID):
		return refuse(kerr.InvalidRequest, "the member id is empty")
	case blank(&req.Group), blank(req.InstanceID), blank(req.RackID):
		return refuse(kerr.InvalidRequest, "the group's name, the instance id or the rack is empty")
	case blank(req.ServerAssignor):
		return refuse(kerr.UnsupportedAssignor, "the assignor's name is empty")
	}
	return nil
}

// ownedPartitions does not look topics up, since a member owns a deleted topic's
// partitions until it gives them up.
func (r *request) ownedPartitions(topics []kmsg.ConsumerGroupHeartbeatRequestTopic) []partition.ID {
	if topics == nil {
		return nil
	}
	ids := []partition.ID{}
	for _, t := range topics {
		topic := partition.TopicID(binary.BigEndian.Uint64(t.TopicID[8:]))
		if r.topicUUID(topic) != t.TopicID {
			topic = 0 // which is never assigned
		}
		for _, index := range t.Partitions {
			ids = append(ids, partition.ID{Topic: topic, Index: index})
		}
	}
	return ids
}

func (r *request) heartbeatAssignment(sorted []partition.ID) *kmsg.ConsumerGroupHeartbeatResponseAssignment {
	var topics []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic
	for i, id := range sorted {
		if i == 0 || sorted[i-1].Topic != id.Topic {
			topics = append(topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: r.topicUUID(id.Topic)})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, id.Index)
	}
	return &kmsg.ConsumerGroupHeartbeatResponseAssignment{Topics: topics}
}
