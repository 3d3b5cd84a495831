package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// InitProducerID, v0 to v5, for idempotent producers. A transactional id is
// refused. As in Kafka, a producer that asks again gets a new id.
func (r *request) initProducerID(req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := kmsg.NewPtrInitProducerIDResponse()
	resp.ProducerEpoch = -1
	if req.TransactionalID != nil {
		resp.ErrorCode = kerr.InvalidRequest.Code
		return resp
	}
	ctx, cancel := r.adminContext(0)
	defer cancel()
	id, err := r.broker.NewProducerID(ctx)
	if err != nil {
		resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code // which every client retries
		return resp
	}
	resp.ProducerID, resp.ProducerEpoch = id, 0
	return resp
}
