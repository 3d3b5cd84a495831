package bench

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/words"
)

// Limits on a workload.
const (
	// MinMessageBytes leaves room for a message's number and due time.
	MinMessageBytes = 16
	// MaxMessageBytes lets a message fit in one batch.
	MaxMessageBytes = batchBytes - 1000
	// MaxPartitions bounds the client's memory.
	MaxPartitions = 100_000
	// MaxRate keeps the schedule's arithmetic in range.
	MaxRate = 100_000_000
	// MaxClients bounds the producers and consumers, each of which is a client.
	MaxClients = 1000
	// maxSequences bounds the orders that are checked: one for each producer and
	// partition of a topic, in each group.
	maxSequences = 10_000_000
)

// Workload is the shape of a load.
type Workload struct {
	Name         string `json:"name"`
	MessageBytes int    `json:"message_bytes"`
	// Partitions and Producers are of each topic. Zero Topics or Producers is one.
	Partitions int32 `json:"partitions"`
	Topics     int   `json:"topics,omitempty"`
	Producers  int   `json:"producers,omitempty"`
	// Replicas is the replication factor. Zero takes the server's default.
	Replicas int16 `json:"replicas"`
	// Rate is in messages a second. Zero sends as fast as the server accepts.
	Rate   int           `json:"rate"`
	Linger time.Duration `json:"linger_ns"`
	// Scatter sends each message to the next partition, as distinct keys would.
	// Otherwise the client's default applies, which moves on every 64 KiB.
	Scatter bool `json:"scatter"`
	// Keys gives each message one of 10,000 keys, which decides its partition.
	Keys KeyOrder `json:"keys,omitempty"`
	// Transaction is how many messages make one. Zero uses no transactions.
	Transaction int `json:"transaction"`
	// Consume reads every message back while the load runs.
	Consume bool `json:"consume"`
	// Groups is how many consumer groups read each topic, each with Members. With
	// none, a topic has one consumer, in no group.
	Groups  int `json:"groups,omitempty"`
	Members int `json:"members,omitempty"`
	// BacklogBytes stops the consumers, after the warm-up, until they are so far
	// behind. The run's duration starts when all but the share BacklogLeft is read.
	BacklogBytes int64   `json:"backlog_bytes,omitempty"`
	BacklogLeft  float64 `json:"backlog_left,omitempty"`
}

// KeyOrder is how keys are chosen. The zero value sends none.
type KeyOrder string

// The orders of keys.
const (
	KeysInTurn   KeyOrder = "in turn"
	KeysAtRandom KeyOrder = "at random"
)

func (w Workload) topics() int    { return max(1, w.Topics) }
func (w Workload) producers() int { return w.topics() * max(1, w.Producers) }

// copies is how many times each message is read.
func (w Workload) copies() int {
	if !w.Consume {
		return 0
	}
	return max(1, w.Groups)
}

// Workloads returns the named workloads.
func Workloads() []Workload {
	const linger = 5 * time.Millisecond
	return []Workload{
		{Name: "partition", MessageBytes: 100, Partitions: 1, Linger: linger},
		{Name: "wide", MessageBytes: 1024, Partitions: 1000, Linger: linger},
		{Name: "latency", MessageBytes: 1024, Partitions: 16, Rate: 50_000, Consume: true},
		{Name: "replicated", MessageBytes: 1024, Partitions: 100, Replicas: 3, Linger: linger},
		{Name: "transactions", MessageBytes: 1024, Partitions: 100, Replicas: 3, Linger: linger, Transaction: 1000, Consume: true},
	}
}

// Named returns the workload of that name.
func Named(name string) (Workload, error) {
	var names []string
	for _, w := range Workloads() {
		if w.Name == name {
			return w, nil
		}
		names = append(names, w.Name)
	}
	return Workload{}, fmt.Errorf("no workload is named %q: choose one of %s", name, strings.Join(names, ", "))
}

// String describes the workload in a line.
func (w Workload) String() string {
	text := fmt.Sprintf("%d B messages, %d partition", w.MessageBytes, w.Partitions)
	if w.Partitions != 1 {
		text += "s"
	}
	if w.Topics > 1 {
		text += fmt.Sprintf(" in each of %d topics", w.Topics)
	}
	if w.producers() > 1 {
		text += fmt.Sprintf(", %d producers", w.producers())
	}
	if w.Keys != "" {
		text += ", keys " + string(w.Keys)
	}
	if w.Replicas > 1 {
		text += fmt.Sprintf(", %d replicas", w.Replicas)
	}
	if w.Rate > 0 {
		text += fmt.Sprintf(", %d a second", w.Rate)
	}
	if w.Transaction > 0 {
		text += fmt.Sprintf(", %d to a transaction", w.Transaction)
	}
	if w.Scatter {
		text += ", scattered"
	}
	switch {
	case w.Consume && w.Groups > 0:
		text += fmt.Sprintf(", with %s of %d", words.Count(w.topics()*w.Groups, "group"), max(1, w.Members))
	case w.Consume:
		text += ", with a consumer"
	}
	if w.BacklogBytes > 0 {
		text += fmt.Sprintf(", after a backlog of %d MiB", w.BacklogBytes>>20)
	}
	return text
}

func (w Workload) validate() error {
	switch {
	case w.MessageBytes < MinMessageBytes || w.MessageBytes > MaxMessageBytes:
		return fmt.Errorf("the message size must be from %d to %d bytes, not %d", MinMessageBytes, MaxMessageBytes, w.MessageBytes)
	case w.Partitions < 1 || w.Partitions > MaxPartitions:
		return fmt.Errorf("the number of partitions must be from 1 to %d, not %d", MaxPartitions, w.Partitions)
	case w.Rate < 0 || w.Rate > MaxRate:
		return fmt.Errorf("the rate must be from 0 (unlimited) to %d a second, not %d", MaxRate, w.Rate)
	case w.Replicas < 0:
		return errors.New("the number of replicas cannot be negative")
	case w.Transaction < 0:
		return errors.New("the number of messages to a transaction cannot be negative")
	case w.Linger < 0 || w.Linger > time.Minute:
		return fmt.Errorf("the linger must be from 0 to a minute, not %s", w.Linger)
	case w.Transaction > 0 && w.producers() > 1:
		return errors.New("transactions need a workload with one producer")
	case w.BacklogBytes < 0 || w.BacklogBytes > 0 && (!w.Consume || w.Rate == 0):
		return errors.New("a backlog must be positive, and needs a rate and a consumer")
	}
	return w.validateClients()
}

// validateClients counts in floats, which cannot overflow.
func (w Workload) validateClients() error {
	topics, producers, copies := float64(w.topics()), float64(max(1, w.Producers)), float64(w.copies())
	partitions := topics * float64(w.Partitions)
	switch clients := topics * (producers + copies*float64(max(1, w.Members))); {
	case clients > MaxClients:
		return fmt.Errorf("the workload has %.0f producers and consumers, and the limit is %d", clients, MaxClients)
	case partitions > MaxPartitions:
		return fmt.Errorf("the topics have %.0f partitions in all, and the limit is %d", partitions, MaxPartitions)
	case partitions*producers*copies > maxSequences:
		return fmt.Errorf("partitions, times a topic's producers, times its groups must be at most %d", maxSequences)
	}
	return nil
}
