package bench

import (
	"errors"
	"fmt"
	"strings"
	"time"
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
)

// Workload is the shape of a load.
type Workload struct {
	Name         string `json:"name"`
	MessageBytes int    `json:"message_bytes"`
	Partitions   int32  `json:"partitions"`
	// Replicas is the replication factor. Zero takes the server's default.
	Replicas int16 `json:"replicas"`
	// Rate is in messages a second. Zero sends as fast as the server accepts.
	Rate   int           `json:"rate"`
	Linger time.Duration `json:"linger_ns"`
	// Scatter sends each message to the next partition, as distinct keys would.
	// Otherwise the client's default applies, which moves on every 64 KiB.
	Scatter bool `json:"scatter"`
	// Transaction is how many messages make one. Zero uses no transactions.
	Transaction int `json:"transaction"`
	// Consume reads every message back while the load runs.
	Consume bool `json:"consume"`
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
	if w.Consume {
		text += ", with a consumer"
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
	}
	return nil
}
