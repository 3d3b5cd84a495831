package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

// There is no access control, so every client may do everything.
const (
	configOperations = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	topicOperations   = configOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete
	clusterOperations = configOperations | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)

// maxAutoCreations bounds the topics that one request creates. The client is
// told to ask again for the rest.
const maxAutoCreations = 100

// Metadata, v0 to v13. A partition lists its leader as its only replica: copies
// belong to ledgers, which move from disk to disk, and no follower serves reads.
func (r *request) metadata(req *kmsg.MetadataRequest) kmsg.Response {
	resp := kmsg.NewPtrMetadataResponse()
	endpoints := r.endpoints()
	reachable := map[catalog.NodeID][]int32{} // to its list of replicas
	for _, e := range endpoints {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: e.id, Host: e.host, Port: e.port, Rack: e.rack})
		reachable[catalog.NodeID(e.id)] = []int32{e.id}
	}
	resp.ClusterID, resp.ControllerID = new(r.clusterName()), r.controller(endpoints)
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = clusterOperations
	}
	describe := func(topic *catalog.Topic) {
		out := r.topicMetadata(topic, reachable)
		if req.IncludeTopicAuthorizedOperations {
			out.AuthorizedOperations = topicOperations
		}
		resp.Topics = append(resp.Topics, out)
	}

	if req.Topics == nil || r.version == 0 && len(req.Topics) == 0 {
		topics, err := r.broker.ListTopics(r.ctx, r.namespace)
		resp.ErrorCode = r.code(err)
		for _, topic := range topics {
			describe(topic)
		}
		return resp
	}

	lookup, seen, creations := r.broker.Lookup(r.namespace), map[topicRef]bool{}, 0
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
			} else if topic, err = r.autoCreate(&lookup, ref.name); err != nil {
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

func (r *request) topicMetadata(topic *catalog.Topic, reachable map[catalog.NodeID][]int32) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.Topic, out.TopicID = new(broker.ShortName(topic)), r.topicUUID(topic.ID)
	out.Partitions = make([]kmsg.MetadataResponseTopicPartition, topic.Partitions)
	for i := range topic.Partitions {
		leader, _ := r.broker.Leader(topic.Partition(i))
		p := kmsg.MetadataResponseTopicPartition{Partition: i, Leader: int32(leader.Node), LeaderEpoch: leader.Epoch}
		if p.ISR = reachable[leader.Node]; p.ISR != nil {
			p.Replicas = p.ISR
		} else {
			p.Replicas = []int32{p.Leader}
			p.Leader, p.OfflineReplicas, p.ErrorCode = -1, p.Replicas, kerr.LeaderNotAvailable.Code
		}
		out.Partitions[i] = p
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
