package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
)

const preferredElection, uncleanElection = 0, 1

var errLeaderInPlace = refuse(kerr.ElectionNotNeeded, "the partition has a leader, and Millrace balances leaders itself")

// ElectLeaders, v0 to v2. It never changes a leader: a running one is the
// preferred replica, and the controller is already replacing any other.
func (r *request) electLeaders(req *kmsg.ElectLeadersRequest) kmsg.Response {
	resp := kmsg.NewPtrElectLeadersResponse()
	const underWay = "the partition's leader is down, and Millrace is choosing another"
	leaderless := refuse(kerr.PreferredLeaderNotAvailable, underWay)
	var invalid error
	switch req.ElectionType {
	case preferredElection:
	case uncleanElection:
		leaderless = refuse(kerr.EligibleLeadersNotAvailable, underWay)
	default:
		invalid = refuse(kerr.InvalidRequest, "the type of election is unknown")
		resp.ErrorCode = r.code(invalid)
	}
	if err := r.caller.Check(access.Alter, access.OnCluster()); err != nil {
		invalid, resp.ErrorCode = err, r.code(err)
	}
	asked := req.Topics
	if asked == nil && invalid == nil { // every partition that needs an election
		topics, err := r.allTopics()
		resp.ErrorCode = r.code(err)
		for topic := range topics {
			t := kmsg.ElectLeadersRequestTopic{Topic: broker.ShortName(topic)}
			for i := range topic.Partitions {
				if _, live := r.broker.Leader(topic.Partition(i)); !live {
					t.Partitions = append(t.Partitions, i)
				}
			}
			asked = append(asked, t)
		}
	}
	lookup := r.caller.Lookup(access.Describe)
	for _, t := range asked {
		out := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			id, err := r.namedPartition(&lookup, t.Topic, index)
			switch _, live := r.broker.Leader(id); {
			case invalid != nil:
				err = invalid
			case err != nil:
			case live:
				err = errLeaderInPlace
			default:
				err = leaderless
			}
			code, message := r.explain(err)
			out.Partitions = append(out.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: code, ErrorMessage: message})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}
