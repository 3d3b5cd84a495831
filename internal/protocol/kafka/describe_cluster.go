package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
)

const brokerEndpoints, controllerEndpoints = 1, 2

// DescribeCluster, v0 to v2. A broker that is not running counts as fenced.
func (r *request) describeCluster(req *kmsg.DescribeClusterRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.EndpointType != brokerEndpoints {
		wire := kerr.UnsupportedEndpointType
		if req.EndpointType == controllerEndpoints {
			wire = kerr.MismatchedEndpointType
		}
		resp.ErrorCode, resp.ErrorMessage = r.explain(refuse(wire, "Millrace has only broker endpoints"))
		return resp
	}
	running := r.endpoints()
	resp.ClusterID, resp.ControllerID = r.clusterName(), r.controller(running)
	for _, node := range r.broker.AllBrokers() {
		e, listens := r.endpoint(node)
		fenced := !slices.ContainsFunc(running, func(other endpoint) bool { return other.id == e.id })
		if listens && (!fenced || req.IncludeFencedBrokers) {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: e.id, Host: e.host, Port: e.port, Rack: e.rack, IsFenced: fenced})
		}
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = r.operations(access.Namespace, "")
	}
	return resp
}
