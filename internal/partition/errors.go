package partition

import "errors"

// The ways in which a call fails. Only ErrOutcomeUnknown leaves it open whether
// a write was stored; after any other, it was not.
var (
	// ErrNotOwner means that the caller should look the owner up again.
	ErrNotOwner = errors.New("the partition is not served by this node")
	// ErrOutcomeUnknown means that the shard ended with the write in flight.
	ErrOutcomeUnknown = errors.New("the write may or may not have been stored")
	// ErrDiskFull refuses publishes until space is freed.
	ErrDiskFull = errors.New("the disk is full: delete a topic, shorten its retention or add space")
	// ErrDeleted means that the partition's topic no longer exists.
	ErrDeleted = errors.New("the topic has been deleted")
	// ErrOutOfRange means that an offset is outside the partition's bounds.
	ErrOutOfRange = errors.New("the offset is out of range")
	// ErrUnreadable means that no intact copy of stored data could be read.
	ErrUnreadable = errors.New("stored data cannot be read")
	// ErrOutOfSequence refuses a batch that is not its producer's next.
	ErrOutOfSequence = errors.New("the batch is out of sequence")
	// ErrStaleProducer refuses a batch from an older epoch of its producer.
	ErrStaleProducer = errors.New("the producer has a newer epoch")
	// ErrUnexpectedOffset refuses a batch that would not get the offset it expects.
	ErrUnexpectedOffset = errors.New("the partition does not end at the expected offset")
	// ErrBacklog refuses publishes until subscriptions have caught up.
	ErrBacklog = errors.New("the backlog is full")
	// ErrTxnState refuses a batch or marker that does not fit its producer's
	// transaction, such as a write to one that has ended.
	ErrTxnState = errors.New("the transaction is not open")
)
