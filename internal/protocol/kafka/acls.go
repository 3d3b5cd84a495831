package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DescribeAcls, CreateAcls and DeleteAcls, v0 to v3, are refused as by a Kafka
// with no authorizer. MirrorMaker and web consoles go on after that error, and
// some stop at a request that is not served.

var errNoAuthorizer = refuse(kerr.SecurityDisabled, "Millrace has no access control")

func (r *request) describeACLs(*kmsg.DescribeACLsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeACLsResponse()
	resp.ErrorCode, resp.ErrorMessage = r.explain(errNoAuthorizer)
	return resp
}

func (r *request) createACLs(req *kmsg.CreateACLsRequest) kmsg.Response {
	code, message := r.explain(errNoAuthorizer)
	refusal := []kmsg.CreateACLsResponseResult{{ErrorCode: code, ErrorMessage: message}}
	return &kmsg.CreateACLsResponse{Results: slices.Repeat(refusal, len(req.Creations))}
}

func (r *request) deleteACLs(req *kmsg.DeleteACLsRequest) kmsg.Response {
	code, message := r.explain(errNoAuthorizer)
	refusal := []kmsg.DeleteACLsResponseResult{{ErrorCode: code, ErrorMessage: message}}
	return &kmsg.DeleteACLsResponse{Results: slices.Repeat(refusal, len(req.Filters))}
}
