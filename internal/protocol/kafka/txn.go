package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/tenure"
	"github.com/millrace-io/millrace/internal/txn"
)

func txnAPIs() []api {
	return []api{
		handle(0, 5, 64*kib, (*request).initProducerID),
		handle(0, 3, 1*mib, (*request).addPartitionsToTxn),
		handle(0, 4, 128*kib, (*request).addOffsetsToTxn),
		handle(0, 5, 64*kib, (*request).endTxn),
		handle(1, 2, 4*kib, (*request).writeTxnMarkers),
		handle(0, 0, 1*mib, (*request).describeProducers),
		handle(0, 0, 256*kib, (*request).describeTransactions),
		handle(0, 2, 256*kib, (*request).listTransactions),
	}
}

// txnPatience bounds a transaction request's wait for storage, after which its
// client is sent to look for the coordinator again.
const txnPatience = 10 * time.Second

// txnWireErrors is wireErrors for calls on transactions, and is consulted first.
var txnWireErrors = []struct {
	err  error
	wire *kerr.Error
}{
	// Clients retry these.
	{txn.ErrBusy, kerr.ConcurrentTransactions},
	{tenure.ErrNotCoordinator, kerr.NotCoordinator},
	{tenure.ErrUnavailable, kerr.CoordinatorNotAvailable},
	{broker.ErrUnavailable, kerr.CoordinatorNotAvailable},

	// The client aborts, and can then go on.
	{txn.ErrNotAdded, kerr.TransactionAbortable},

	// Sending the same again does not help with these.
	{txn.ErrFenced, kerr.ProducerFenced},
	{txn.ErrUnknownProducer, kerr.InvalidProducerIDMapping},
	{txn.ErrState, kerr.InvalidTxnState},
	{txn.ErrNotFound, kerr.TransactionalIDNotFound},
	{txn.ErrInvalidTimeout, kerr.InvalidTransactionTimeout},
	{txn.ErrInvalidID, kerr.InvalidRequest},
	{txn.ErrTooLarge, kerr.PolicyViolation},
	{txn.ErrFull, kerr.PolicyViolation},
}

func txnWireError(err error) *kerr.Error {
	for _, known := range txnWireErrors {
		if errors.Is(err, known.err) {
			return known.wire
		}
	}
	return nil
}

// txnCode is code for a request to a transaction's coordinator, which has had
// PRODUCER_FENCED since version fencedFrom.
func (r *request) txnCode(err error, fencedFrom int16) int16 {
	switch wire := txnWireError(err); {
	case wire == nil:
		return r.code(err)
	case wire == kerr.ProducerFenced && r.version < fencedFrom:
		return kerr.InvalidProducerEpoch.Code
	case wire == kerr.PolicyViolation:
		r.warn("a transaction was refused", "error", err) // these answers carry no message
		fallthrough
	default:
		return wire.Code
	}
}

// txnProduceCode gives Produce's code for a failure of JoinTxn. Clients expect no
// news of a coordinator from a partition's leader.
func txnProduceCode(err error, version int16) (*kerr.Error, bool) {
	const abortableFrom, addsFrom = 11, 12
	switch wire := txnWireError(err); {
	case errors.Is(err, broker.ErrUnavailable):
		return nil, false // not the coordinator's doing
	case wire == kerr.ProducerFenced:
		return kerr.InvalidProducerEpoch, true
	case wire == kerr.TransactionAbortable && version < abortableFrom:
		return kerr.InvalidTxnState, true
	case wire == kerr.ConcurrentTransactions && version < addsFrom, wire == kerr.NotCoordinator, wire == kerr.CoordinatorNotAvailable:
		return kerr.NotEnoughReplicas, true // which every client retries
	default:
		return wire, wire != nil
	}
}

func (c *conn) txn(id string) broker.Txn { return c.caller.Txn(id) }

func (c *conn) txnContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.ctx, txnPatience)
}

// txnStateNames gives Kafka's name for each state. It has none for a prepared
// transaction, which it too shows as ongoing.
var txnStateNames = map[txn.State]string{
	txn.Empty: "Empty", txn.Open: "Ongoing", txn.Prepared: "Ongoing",
	txn.Committing: "PrepareCommit", txn.Aborting: "PrepareAbort", txn.Committed: "CompleteCommit", txn.Aborted: "CompleteAbort",
}
