package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
)

var (
	errReassignment   = refuse(kerr.InvalidReplicaAssignment, "Millrace places replicas itself; to empty a node, use `millrace node drain`")
	errNoReassignment = refuse(kerr.NoReassignmentInProgress, "the partition is not being reassigned")
)

// AlterPartitionReassignments, v0 and v1. Every one is refused.
func (r *request) alterPartitionReassignments(req *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	if resp.ErrorCode, resp.ErrorMessage = r.explain(r.caller.Check(access.Alter, access.OnCluster())); resp.ErrorCode != 0 {
		return resp
	}
	lookup := r.caller.Lookup(access.Describe)
	for _, t := range req.Topics {
		out := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			_, err := r.namedPartition(&lookup, t.Topic, p.Partition)
			switch {
			case err != nil:
			case p.Replicas == nil: // cancel
				err = errNoReassignment
			default:
				err = errReassignment
			}
			code, message := r.explain(err)
			out.Partitions = append(out.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: code, ErrorMessage: message})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// ListPartitionReassignments, v0. None is ever in progress: a partition moves
// without copying, and repair works on ledgers, which partitions share.
func (r *request) listPartitionReassignments(*kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	resp.ErrorCode, resp.ErrorMessage = r.explain(r.caller.CheckHere(access.Describe))
	return resp
}
