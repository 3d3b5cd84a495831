package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/quota"
	"github.com/millrace-io/millrace/internal/record"
)

// wireErrors gives the code for each way in which a call on topics or partitions
// fails. The first match counts.
var wireErrors = []struct {
	err  error
	wire *kerr.Error
}{
	// Clients retry these. Only REQUEST_TIMED_OUT leaves it open whether a write
	// was stored; after the others a client may give its sequence to a new batch.
	{partition.ErrOutcomeUnknown, kerr.RequestTimedOut},
	{broker.ErrUnavailable, kerr.RequestTimedOut},
	{partition.ErrNotOwner, kerr.NotLeaderForPartition},
	{context.DeadlineExceeded, kerr.NotLeaderForPartition}, // its shard is still opening
	{context.Canceled, kerr.NotLeaderForPartition},
	{partition.ErrDiskFull, kerr.KafkaStorageError},
	{partition.ErrUnreadable, kerr.KafkaStorageError},
	{partition.ErrDeleted, kerr.UnknownTopicOrPartition},
	{broker.ErrUnknownTopic, kerr.UnknownTopicOrPartition},
	{broker.ErrUnknownPartition, kerr.UnknownTopicOrPartition},
	{record.ErrCorrupt, kerr.CorruptMessage},

	// Sending the same again does not help with these.
	{partition.ErrOutOfRange, kerr.OffsetOutOfRange},
	{partition.ErrOutOfSequence, kerr.OutOfOrderSequenceNumber},
	{partition.ErrStaleProducer, kerr.InvalidProducerEpoch},
	{partition.ErrUnexpectedOffset, kerr.InvalidRecord},
	{partition.ErrBacklog, kerr.PolicyViolation},
	{quota.ErrExceeded, kerr.PolicyViolation},
	{quota.ErrInvalid, kerr.InvalidRequest},
	{partition.ErrTxnState, kerr.InvalidTxnState},
	{broker.ErrCompacted, kerr.PolicyViolation},
	{record.ErrTimestamp, kerr.InvalidTimestamp},
	{record.ErrInvalid, kerr.InvalidRecord},
	{record.ErrUnsupported, kerr.UnsupportedForMessageFormat},
	{record.ErrExpansion, kerr.MessageTooLarge},
	{broker.ErrTooLarge, kerr.MessageTooLarge},
	{broker.ErrTopicExists, kerr.TopicAlreadyExists},
	{broker.ErrUnknownNamespace, kerr.PolicyViolation},
	{broker.ErrLimit, kerr.PolicyViolation},
	{broker.ErrNotFound, kerr.InvalidRequest},
	{access.ErrInvalid, kerr.InvalidRequest},
	{broker.ErrInvalidName, kerr.InvalidTopicException},
	{broker.ErrInvalidSetting, kerr.InvalidConfig},
	{broker.ErrInvalidPartitions, kerr.InvalidPartitions},
	{broker.ErrInvalidReplicas, kerr.InvalidReplicationFactor},
}

// refusalError is a failure that only this protocol has.
type refusalError struct {
	wire *kerr.Error
	why  string
}

func refuse(wire *kerr.Error, why string) error { return &refusalError{wire, why} }

func (e *refusalError) Error() string { return e.why }

var (
	errUnknownTopicID = refuse(kerr.UnknownTopicID, "no topic has this id")
	errFencedEpoch    = refuse(kerr.FencedLeaderEpoch, "the partition has a newer leader epoch")
	errFutureEpoch    = refuse(kerr.UnknownLeaderEpoch, "this node has not yet heard of that leader epoch")
	errRepeated       = refuse(kerr.InvalidRequest, "the request names it more than once")
)

// code returns err's code on the wire.
func (s *Server) code(err error) int16 {
	if err == nil {
		return 0
	}
	if refusal, ok := errors.AsType[*refusalError](err); ok {
		return refusal.wire.Code
	}
	if code, ok := deniedCode(err); ok {
		return code
	}
	for _, known := range wireErrors {
		if errors.Is(err, known.err) {
			return known.wire.Code
		}
	}
	s.warn("a Kafka request failed unexpectedly", "error", err)
	return kerr.UnknownServerError.Code
}

// explain returns err's code and message.
func (s *Server) explain(err error) (int16, *string) {
	if err == nil {
		return 0, nil
	}
	return s.code(err), new(err.Error())
}
