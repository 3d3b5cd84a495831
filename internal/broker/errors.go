package broker

import (
	"errors"
	"fmt"
)

// The ways in which the broker refuses a call. Those of the partition and
// record packages pass through it too.
var (
	// ErrUnknownNamespace means that no namespace has the name.
	ErrUnknownNamespace = errors.New("no such namespace")
	// ErrNotFound and ErrExists are about a tenant, role or ACL, whose name follows.
	ErrNotFound, ErrExists = errors.New("there is no"), errors.New("there is already a")
	// ErrNotEmpty refuses to delete a tenant, namespace or role that is in use.
	ErrNotEmpty = errors.New("it is in use")
	// ErrUnknownTopic means that no topic has the name or id.
	ErrUnknownTopic = errors.New("no such topic")
	// ErrUnknownPartition means that the topic has fewer partitions.
	ErrUnknownPartition = errors.New("no such partition")
	// ErrTopicExists refuses to create a topic twice.
	ErrTopicExists = errors.New("the topic already exists")
	// ErrInvalidName refuses a topic's or namespace's name.
	ErrInvalidName = errors.New("invalid name")
	// ErrInvalidSetting refuses a topic setting or its value.
	ErrInvalidSetting = errors.New("invalid setting")
	// ErrInvalidPartitions refuses a number of partitions.
	ErrInvalidPartitions = errors.New("invalid number of partitions")
	// ErrInvalidReplicas refuses a replication factor.
	ErrInvalidReplicas = errors.New("invalid replication factor")
	// ErrTooLarge refuses a batch above its topic's max.message.bytes.
	ErrTooLarge = errors.New("the batch is too large")
	// ErrCompacted refuses to trim a topic whose cleanup.policy lacks delete.
	ErrCompacted = errors.New("the topic's cleanup.policy does not allow deleting its oldest messages")
	// ErrUnavailable means that the cluster's metadata could not be reached in
	// time. A change that fails with it may still take effect.
	ErrUnavailable = errors.New("the cluster's metadata is unavailable")
)

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }
