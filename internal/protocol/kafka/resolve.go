package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"net"
	"slices"
	"strconv"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// topicUUID is the cluster's id and then the topic's, so that a client that
// meets a new cluster at an old address does not take one topic for another.
func (s *Server) topicUUID(id partition.TopicID) (uuid [16]byte) {
	binary.BigEndian.PutUint64(uuid[:], s.clusterID)
	binary.BigEndian.PutUint64(uuid[8:], uint64(id))
	return uuid
}

// topicByUUID fails with errUnknownTopicID where a name would be unknown.
func (c *conn) topicByUUID(lookup *broker.Lookup, uuid [16]byte) (*catalog.Topic, error) {
	if binary.BigEndian.Uint64(uuid[:]) != c.clusterID {
		return nil, errUnknownTopicID
	}
	topic, err := lookup.TopicByID(c.ctx, partition.TopicID(binary.BigEndian.Uint64(uuid[8:])))
	if errors.Is(err, broker.ErrUnknownTopic) {
		err = errUnknownTopicID
	}
	return topic, err
}

// A topicRef is how a request names a topic: by name in old versions, by id in
// new ones.
type topicRef struct {
	name string
	uuid [16]byte
	byID bool
}

func (c *conn) findTopic(lookup *broker.Lookup, ref topicRef) (*catalog.Topic, error) {
	if ref.byID {
		return c.topicByUUID(lookup, ref.uuid)
	}
	return lookup.Topic(c.ctx, ref.name)
}

// allTopics yields the client's topics by name, and then the internal ones, as they
// were when it was called.
func (c *conn) allTopics() (iter.Seq[*catalog.Topic], error) {
	topics, err := c.caller.Topics(c.ctx, "")
	internal := c.caller.InternalTopics()
	return func(yield func(*catalog.Topic) bool) {
		for topic := range topics {
			if !yield(topic) {
				return
			}
		}
		slices.Values(internal)(yield)
	}, err
}

// badNameAsUnknown serves the requests for which Kafka does not check names.
func badNameAsUnknown(err error, name string) error {
	if errors.Is(err, broker.ErrInvalidName) && broker.CheckName(name) != nil {
		return broker.ErrUnknownTopic
	}
	return err
}

// namedPartition finds a partition for a request that any node answers.
func (c *conn) namedPartition(lookup *broker.Lookup, name string, index int32) (partition.ID, error) {
	topic, err := lookup.Topic(c.ctx, name)
	if err != nil {
		return partition.ID{}, badNameAsUnknown(err, name)
	}
	return lookup.Partition(c.ctx, topic, index)
}

// dataTopic finds a topic for a request that is sent to a partition's leader.
// Clients expect only a few errors from those.
func (c *conn) dataTopic(lookup *broker.Lookup, ref topicRef) (*catalog.Topic, error) {
	topic, err := c.findTopic(lookup, ref)
	return topic, unsureAsNotOwner(badNameAsUnknown(err, ref.name))
}

// dataPartition goes on from dataTopic's results.
func (c *conn) dataPartition(lookup *broker.Lookup, topic *catalog.Topic, topicErr error, index int32) (partition.ID, error) {
	if topicErr != nil {
		return partition.ID{}, topicErr
	}
	id, err := lookup.Partition(c.ctx, topic, index)
	return id, unsureAsNotOwner(err)
}

// unsureAsNotOwner sends a client elsewhere when this node cannot tell whether
// a partition exists.
func unsureAsNotOwner(err error) error {
	if err != nil && errors.Is(err, broker.ErrUnavailable) {
		return partition.ErrNotOwner
	}
	return err
}

// An endpoint is where clients of one listener reach a node.
type endpoint struct {
	id   int32
	host string
	port int32
	rack *string
}

// endpoint returns false for a node that lacks the client's listener.
func (c *conn) endpoint(node catalog.Node) (endpoint, bool) {
	host, portText, err := net.SplitHostPort(node.Advertised[c.listener])
	port, portErr := strconv.ParseUint(portText, 10, 16)
	e := endpoint{id: int32(node.ID), host: host, port: int32(port)}
	if node.Zone != "" {
		e.rack = &node.Zone
	}
	return e, err == nil && portErr == nil
}

// endpoints returns the running brokers that the client can reach.
func (c *conn) endpoints() []endpoint {
	var all []endpoint
	for _, node := range c.broker.Brokers() {
		if e, ok := c.endpoint(node); ok {
			all = append(all, e)
		}
	}
	return all
}

func (s *Server) clusterName() string { return fmt.Sprintf("%016x", s.clusterID) }
