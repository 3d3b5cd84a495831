package kafka

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/txn"
)

// InitProducerID, v0 to v5. As in Kafka, a producer without a transactional id
// gets a new id whenever it asks. Where Kafka has the client retry while it aborts
// the id's open transaction, the answer here waits for that.
func (r *request) initProducerID(req *kmsg.InitProducerIDRequest) kmsg.Response {
	ctx, cancel := r.txnContext()
	defer cancel()
	resp := kmsg.NewPtrInitProducerIDResponse()
	resp.ProducerEpoch = -1
	who := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	switch {
	case (who.ID == -1) != (who.Epoch == -1):
		resp.ErrorCode = kerr.InvalidRequest.Code
	case req.TransactionalID != nil:
		p, err := r.txn(*req.TransactionalID).Init(ctx, who, time.Duration(req.TransactionTimeoutMillis)*time.Millisecond)
		resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = r.txnCode(err, 4), p.ID, p.Epoch
	default:
		if id, err := r.caller.NewProducerID(ctx); errors.Is(err, access.ErrDenied) {
			resp.ErrorCode = r.code(err)
		} else if err != nil {
			resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code // which every client retries
		} else {
			resp.ProducerID, resp.ProducerEpoch = id, 0
		}
	}
	return resp
}
