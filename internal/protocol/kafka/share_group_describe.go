package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
)

// ShareGroupDescribe, v1. A group that a request repeats is answered once.
func (r *request) shareGroupDescribe(req *kmsg.ShareGroupDescribeRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	resp, seen := kmsg.NewPtrShareGroupDescribeResponse(), onlyOnce[string]{}
	lookup := r.caller.Lookup(access.Describe)
	for _, name := range req.GroupIDs {
		if !seen.first(name) {
			continue
		}
		d, err := r.describeGroup(ctx, name, group.Share)
		answer := kmsg.NewShareGroupDescribeResponseGroup()
		if answer.ErrorCode, answer.ErrorMessage = r.explainGroup(err); err == nil && req.IncludeAuthorizedOperations {
			answer.AuthorizedOperations = r.operations(access.Group, name)
		}
		answer.GroupID, answer.GroupState, answer.Assignor = name, string(d.State), d.Protocol
		answer.GroupEpoch, answer.AssignmentEpoch = d.Generation, d.AssignmentEpoch
		for _, m := range d.Members {
			member := kmsg.ShareGroupDescribeResponseGroupMember{
				MemberID: m.ID, RackID: nullIfEmpty(m.Rack), MemberEpoch: m.Epoch,
				ClientID: m.ClientID, ClientHost: clientHost(m), SubscribedTopicNames: m.Topics,
			}
			for _, name := range m.Topics {
				if topic, err := lookup.Topic(ctx, name); err == nil && !topic.Internal() {
					member.Assignment.TopicPartitions = append(member.Assignment.TopicPartitions, kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition{
						TopicID: r.topicUUID(topic.ID), Topic: name, Partitions: allIndexes(topic),
					})
				}
			}
			answer.Members = append(answer.Members, member)
		}
		resp.Groups = append(resp.Groups, answer)
	}
	return resp
}

func allIndexes(topic *catalog.Topic) []int32 {
	indexes := make([]int32, topic.Partitions)
	for i := range indexes {
		indexes[i] = int32(i)
	}
	return indexes
}
