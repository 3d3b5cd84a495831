package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
)

var memberTypes = map[group.Type]int8{group.Classic: 0, group.Consumer: 1}

// ConsumerGroupDescribe, v0 and v1. A group that a request repeats is answered
// once, and a classic one is not found.
func (r *request) consumerGroupDescribe(req *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	resp, seen := kmsg.NewPtrConsumerGroupDescribeResponse(), onlyOnce[string]{}
	for _, name := range req.Groups {
		if !seen.first(name) {
			continue
		}
		d, err := r.describeGroup(ctx, name, group.Consumer)
		answer := kmsg.NewConsumerGroupDescribeResponseGroup()
		if answer.ErrorCode, answer.ErrorMessage = r.explainGroup(err); err == nil && req.IncludeAuthorizedOperations {
			answer.AuthorizedOperations = r.operations(access.Group, name)
		}
		answer.Group, answer.State, answer.AssignorName = name, string(d.State), d.Protocol
		answer.Epoch, answer.AssignmentEpoch = d.Generation, d.AssignmentEpoch
		for _, m := range d.Members {
			answer.Members = append(answer.Members, kmsg.ConsumerGroupDescribeResponseGroupMember{
				MemberID: m.ID, InstanceID: nullIfEmpty(m.InstanceID), RackID: nullIfEmpty(m.Rack), MemberEpoch: m.Epoch,
				ClientID: m.ClientID, ClientHost: clientHost(m), MemberType: memberTypes[m.Type],
				SubscribedTopics: m.Topics, SubscribedTopicRegex: &m.Pattern,
				Assignment: r.describeAssignment(m.Assigned), TargetAssignment: r.describeAssignment(m.Target),
			})
		}
		resp.Groups = append(resp.Groups, answer)
	}
	return resp
}

func (r *request) describeAssignment(ids []partition.ID) (described kmsg.Assignment) {
	for _, t := range r.caller.PartitionsByTopic(ids) {
		described.TopicPartitions = append(described.TopicPartitions, kmsg.AssignmentTopicPartition{
			TopicID: r.topicUUID(t.Topic.ID), Topic: broker.ShortName(t.Topic), Partitions: t.Indexes,
		})
	}
	return described
}
