package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DescribeCluster, v0 to v2. It lists running brokers only.
func (r *request) describeCluster(req *kmsg.DescribeClusterRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.EndpointType != resp.EndpointType {
		resp.ErrorCode, resp.ErrorMessage = r.explain(refuse(kerr.MismatchedEndpointType, "Millrace has no controller endpoints"))
		return resp
	}
	endpoints := r.endpoints()
	resp.ClusterID, resp.ControllerID = r.clusterName(), r.controller(endpoints)
	for _, e := range endpoints {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: e.id, Host: e.host, Port: e.port, Rack: e.rack})
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations
	}
	return resp
}
