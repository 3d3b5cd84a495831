package kafka

import (
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// metadataTopic is the name by which clients ask about the quorum.
const metadataTopic = "__cluster_metadata"

// Web consoles go on after this code, as they do on a Kafka that has ZooKeeper.
var errOutsideQuorum = refuse(kerr.UnsupportedVersion, "an outside etcd holds this cluster's metadata; ask it")

// DescribeQuorum, v0 to v2, describes the embedded etcd: its term is the epoch,
// and its revisions are the offsets. It has no observers, and no times of fetches.
func (r *request) describeQuorum(req *kmsg.DescribeQuorumRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeQuorumResponse()
	if len(req.Topics) != 1 || req.Topics[0].Topic != metadataTopic || len(req.Topics[0].Partitions) != 1 || req.Topics[0].Partitions[0].Partition != 0 {
		code, message := r.explain(refuse(kerr.UnknownTopicOrPartition, "ask for partition 0 of "+metadataTopic+" alone"))
		for _, t := range req.Topics {
			out := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				out.Partitions = append(out.Partitions, kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition, ErrorCode: code, ErrorMessage: message})
			}
			resp.Topics = append(resp.Topics, out)
		}
		return resp
	}
	quorum, err := r.operator.Quorum(r.ctx, r.caller)
	if resp.ErrorCode, resp.ErrorMessage = r.explain(err); err != nil {
		return resp
	}
	if len(quorum.Voters) == 0 {
		resp.ErrorCode, resp.ErrorMessage = r.explain(errOutsideQuorum)
		return resp
	}
	out := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: int32(quorum.Leader), LeaderEpoch: int32(quorum.Term)}
	if quorum.Leader == 0 {
		out.LeaderID = -1
		out.ErrorCode, out.ErrorMessage = r.explain(refuse(kerr.NotLeaderForPartition, "the metadata quorum has no leader"))
	}
	for _, v := range quorum.Voters {
		if v.Node == quorum.Leader {
			out.HighWatermark = v.Revision
		}
		out.CurrentVoters = append(out.CurrentVoters, kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			ReplicaID: int32(v.Node), LogEndOffset: v.Revision, LastFetchTimestamp: -1, LastCaughtUpTimestamp: -1,
		})
		host, portText, _ := net.SplitHostPort(v.Peer) // it was checked when the node joined
		port, _ := strconv.ParseUint(portText, 10, 16)
		resp.Nodes = append(resp.Nodes, kmsg.DescribeQuorumResponseNode{
			NodeID: int32(v.Node), Listeners: []kmsg.DescribeQuorumResponseNodeListener{{Name: "PEER", Host: host, Port: uint16(port)}},
		})
	}
	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{out}}}
	return resp
}
