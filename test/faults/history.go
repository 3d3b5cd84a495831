// Package faults runs real servers and real Kafka clients under crashes, pauses
// and network partitions, records what the clients saw, and checks that history.
//
// The run needs root and the build tag "root"; docs/testing.md has the command.
// The checker is plain code, and is tested without either.
package faults

import (
	"fmt"
	"time"
)

// Message identifies a record. A writer numbers its messages upward, and sends
// each to one partition.
type Message struct {
	Writer int32
	Number int64
}

func (m Message) String() string { return fmt.Sprintf("message %d of writer %d", m.Number, m.Writer) }

// Place is a position in the topic.
type Place struct {
	Partition int32
	Offset    int64
}

func (p Place) String() string { return fmt.Sprintf("partition %d offset %d", p.Partition, p.Offset) }

// Span is when a request was sent and when it ended, since the run began.
type Span struct{ Sent, Done time.Duration }

func (s Span) String() string {
	return fmt.Sprintf("%.3fs to %.3fs", s.Sent.Seconds(), s.Done.Seconds())
}

// Write is an attempt to publish. One that is not acknowledged may or may not
// have been stored, and its Offset means nothing.
type Write struct {
	Message
	Place
	Span
	Acknowledged bool
	// Node is who was asked, for a probe: one request to one node, never retried
	// and promised no order. It is zero for an idempotent producer.
	Node int
}

// Read is a record as a consumer received it.
type Read struct {
	Message
	Place
}

// Answer is an offset that a node gave for a partition.
type Answer struct {
	Place
	Span
	Node int
}

// Commit is an attempt to commit an offset. Attempts are made one at a time,
// each with a higher offset than the last.
type Commit struct {
	Place
	Span
	Acknowledged bool
	// Abandoned attempts got no answer, so they may take effect at any later time.
	Abandoned bool
}

// Cut is a time throughout which a node could exchange nothing with the others.
type Cut struct {
	Node     int
	From, To time.Duration
}

// History is all that the clients saw.
type History struct {
	Writes []Write
	// Reads holds what each reader received during the run. Each started at the
	// beginning and went on to the end, and may have read a record again.
	Reads map[string][]Read
	// Ends and Committed hold end offsets and the group's committed offsets.
	Ends, Committed []Answer
	Commits         []Commit
	Cuts            []Cut
	// Final is the topic, read in order after the faults were healed.
	Final []Read

	Transactional Transactional
}

// Outcome is what a producer knows of how its transaction ended.
type Outcome string

// The outcomes of a Transaction. Only the first two may have taken effect.
const (
	Committed Outcome = "committed"
	// InDoubt asked to commit, and got an error or no answer.
	InDoubt Outcome = "in doubt"
	Aborted Outcome = "aborted"
	// Abandoned was left open, to time out or to be ended by a successor.
	Abandoned Outcome = "abandoned"
	// Fenced asked to commit after a successor had taken its id.
	Fenced Outcome = "fenced"
)

// Transaction is one producer's attempt to write to several partitions at once.
// It asks to commit only after all of its writes are acknowledged.
type Transaction struct {
	Writes  []Write
	Outcome Outcome
	// Acknowledged says that the request to end it, if any, succeeded.
	Acknowledged bool
}

// Extent is a partition's last stable offset and its end.
type Extent struct {
	Topic       string
	Partition   int32
	Stable, End int64
}

// Transactional is what the clients saw of two more topics. Transactions write to
// the first, and a group copies it to the second in transactions that carry its
// offsets. Every read here is read_committed.
type Transactional struct {
	Transactions []Transaction
	// Read is what one consumer received of the first topic during the run.
	Read []Read
	// Extents were taken once every transaction had had time to end.
	Extents []Extent
	// Final and Copies are the two topics, read after the faults were healed.
	Final, Copies []Read
}
