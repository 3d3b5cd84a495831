package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/group"
)

// DescribeGroups, v0 to v6. A group that a request repeats is answered once. One
// on the consumer protocol is not found, as in Kafka: ConsumerGroupDescribe is
// for those.
func (r *request) describeGroups(req *kmsg.DescribeGroupsRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	resp, seen := kmsg.NewPtrDescribeGroupsResponse(), onlyOnce[string]{}
	for _, name := range req.Groups {
		if !seen.first(name) {
			continue
		}
		d, err := r.describeGroup(ctx, name, group.Classic)
		answer := describedGroup(name, d)
		if errors.Is(err, group.ErrNotFound) {
			if answer.State = "Dead"; r.version < 6 {
				err = nil
			}
		}
		if answer.ErrorCode, answer.ErrorMessage = r.explainGroup(err); err == nil && req.IncludeAuthorizedOperations {
			answer.AuthorizedOperations = r.operations(access.Group, name)
		}
		resp.Groups = append(resp.Groups, answer)
	}
	return resp
}

func (r *request) describeGroup(ctx context.Context, name string, kind group.Type) (group.Description, error) {
	d, err := r.group(name).Describe(ctx)
	if err == nil && d.Type != kind {
		return group.Description{}, fmt.Errorf("%w on the %s protocol", group.ErrNotFound, kind)
	}
	return d, err
}

// clientHost is an address as Java prints it, which tools expect.
func clientHost(m group.Member) string { return "/" + m.Host }

func describedGroup(name string, d group.Description) kmsg.DescribeGroupsResponseGroup {
	answer := kmsg.NewDescribeGroupsResponseGroup()
	answer.Group, answer.State, answer.ProtocolType = name, string(d.State), d.ProtocolType
	// During a rebalance the members' metadata belongs to no one generation.
	stable := d.State == group.Stable
	if stable {
		answer.Protocol = d.Protocol
	}
	for _, m := range d.Members {
		member := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.ID, InstanceID: nullIfEmpty(m.InstanceID), ClientID: m.ClientID, ClientHost: clientHost(m),
			MemberAssignment: m.Assignment,
		}
		if stable {
			member.ProtocolMetadata = m.Metadata
		}
		answer.Members = append(answer.Members, member)
	}
	return answer
}
