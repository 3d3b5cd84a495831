package shard

import (
	"errors"
	"math"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// Volatile describes a tenure whose log is in memory, and so inherits nothing.
// Its offsets stay below Floor + catalog.OffsetStep, where a later one may start.
type Volatile struct {
	// Floor is above every offset that an earlier tenure has used.
	Floor int64
	// FirstNew is the lowest id of a topic that no earlier tenure can have served.
	// The partitions of those below it start at Floor, and all others at 0.
	FirstNew partition.TopicID
}

var errOffsetsSpent = errors.New("a partition has used all the offsets of this tenure")

// origin returns the offset at which a partition that has no head starts, and the
// lowest that a new record may get.
func (s *Shard) origin(topic *catalog.Topic) (start, floor int64) {
	switch v := s.config.Volatile; {
	case v == nil:
		return 0, topic.OffsetFloor
	case topic.ID < v.FirstNew:
		return v.Floor, v.Floor
	}
	return 0, 0
}

// checkOffset ends the tenure, and so acknowledges nothing more, if a batch at
// offset could reach into a later tenure's offsets.
func (s *Shard) checkOffset(offset int64) {
	if v := s.config.Volatile; v != nil && offset-v.Floor >= catalog.OffsetStep-math.MaxInt32 {
		s.log.Fail(errOffsetsSpent)
	}
}

func (s *Shard) errFull() error {
	if s.config.Volatile != nil {
		return memoryFullError{}
	}
	return partition.ErrDiskFull
}

// memoryFullError is partition.ErrDiskFull to a program, and says more to a person.
type memoryFullError struct{}

func (memoryFullError) Unwrap() error { return partition.ErrDiskFull }

func (memoryFullError) Error() string {
	return "the node's memory for topics with durability=memory is full: acknowledge messages, shorten retention or raise --memory-topics"
}
