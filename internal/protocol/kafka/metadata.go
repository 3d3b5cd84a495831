package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

// maxAutoCreations bounds the topics that one request creates. The client is
// told to ask again for the rest.
const maxAutoCreations = 100

// Metadata, v0 to v13. Replicas are where a partition is written now, and none
// but the leader serves reads.
func (r *request) metadata(req *kmsg.MetadataRequest) kmsg.Response {
	resp := kmsg.NewPtrMetadataResponse()
	places := r.placement()
	for _, e := range places.endpoints {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: e.id, Host: e.host, Port: e.port, Rack: e.rack})
	}
	resp.ClusterID, resp.ControllerID = new(r.clusterName()), r.controller(places.endpoints)
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = r.operations(access.Namespace, "")
	}
	describe := func(topic *catalog.Topic) {
		out := r.topicMetadata(topic, places)
		if req.IncludeTopicAuthorizedOperations {
			out.AuthorizedOperations = r.operations(access.Topic, broker.ShortName(topic))
		}
		resp.Topics = append(resp.Topics, out)
	}

	if req.Topics == nil || r.version == 0 && len(req.Topics) == 0 {
		topics, err := r.allTopics()
		resp.ErrorCode = r.code(err)
		for _, topic := range topics {
			describe(topic)
		}
		return resp
	}

	lookup, seen, creations := r.caller.Lookup(access.Describe), map[topicRef]bool{}, 0
	for _, t := range req.Topics {
		ref := topicRef{uuid: t.TopicID, byID: true}
		if t.Topic != nil && t.TopicID == [16]byte{} {
			ref = topicRef{name: *t.Topic}
		}
		if seen[ref] {
			continue
		}
		seen[ref] = true
		topic, err := r.findTopic(&lookup, ref)
		if autoCreate, _ := r.broker.Defaults(); errors.Is(err, broker.ErrUnknownTopic) && autoCreate && (req.AllowAutoTopicCreation || r.version < 4) {
			if creations++; creations > maxAutoCreations {
				err = broker.ErrUnavailable
			} else if topic, err = r.autoCreate(&lookup, ref.name); err != nil && !errors.Is(err, access.ErrDenied) {
				creations = maxAutoCreations // the rest would wait as long to fail
			}
		}
		if err == nil {
			describe(topic)
			continue
		}
		out := kmsg.NewMetadataResponseTopic()
		out.Topic, out.TopicID, out.ErrorCode = t.Topic, t.TopicID, r.code(err)
		if errors.Is(err, broker.ErrUnavailable) {
			out.ErrorCode = kerr.LeaderNotAvailable.Code
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func (r *request) autoCreate(lookup *broker.Lookup, name string) (*catalog.Topic, error) {
	ctx, cancel := r.adminContext(0)
	defer cancel()
	return lookup.TopicOrCreate(ctx, name)
}

func (r *request) topicMetadata(topic *catalog.Topic, places placement) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.Topic, out.TopicID, out.IsInternal = new(broker.ShortName(topic)), r.topicUUID(topic.ID), topic.Internal()
	out.Partitions = make([]kmsg.MetadataResponseTopicPartition, topic.Partitions)
	for i := range topic.Partitions {
		out.Partitions[i] = places.of(topic.Partition(i))
	}
	return out
}

// controller names the node to which clients send changes to topics. Any will
// do, and this one is known to be running.
func (r *request) controller(endpoints []endpoint) int32 {
	id := int32(-1)
	for _, e := range endpoints {
		if id < 0 || e.id == int32(r.broker.Self()) {
			id = e.id
		}
	}
	return id
}
