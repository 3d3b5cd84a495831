package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/txn"
)

// EndTxn, v0 to v5. From v5 it moves the producer to a new epoch (KIP-890). A repeat
// succeeds at once, where Kafka has it wait for the markers.
func (r *request) endTxn(req *kmsg.EndTxnRequest) kmsg.Response {
	ctx, cancel := r.txnContext()
	defer cancel()
	next, err := r.txn(req.TransactionalID).End(ctx, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.Commit, r.version >= 5)
	resp := kmsg.NewPtrEndTxnResponse()
	resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = r.txnCode(err, 2), next.ID, next.Epoch
	return resp
}
