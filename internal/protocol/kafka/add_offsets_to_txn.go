package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/txn"
)

// AddOffsetsToTxn, v0 to v4.
func (r *request) addOffsetsToTxn(req *kmsg.AddOffsetsToTxnRequest) kmsg.Response {
	ctx, cancel := r.txnContext()
	defer cancel()
	resp := kmsg.NewPtrAddOffsetsToTxnResponse()
	resp.ErrorCode = r.txnCode(r.txn(req.TransactionalID).AddGroup(ctx, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.Group), 2)
	return resp
}
