package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace"
)

const internalTopics = 2

func (c *client) metadata(version int16, create bool, topics ...string) *kmsg.MetadataResponse {
	req := &kmsg.MetadataRequest{Version: version, AllowAutoTopicCreation: create}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return call[*kmsg.MetadataResponse](c, req)
}

// settings returns those that were set.
func (c *client) settings(topic string) (set []string) {
	resource := call[*kmsg.DescribeConfigsResponse](c, &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
	}}}).Resources[0]
	c.code("describe", resource.ErrorCode, nil)
	for _, config := range resource.Configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			set = append(set, config.Name+"="+*config.Value)
		}
	}
	return set
}

func TestTooNewApiVersionsIsToldWhatToUse(t *testing.T) {
	c := start(t, millrace.Config{})
	c.send(&kmsg.ApiVersionsRequest{Version: 99})
	resp := receive[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
	c.code("error", resp.ErrorCode, kerr.UnsupportedVersion)
	i := slices.IndexFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == kmsg.ApiVersions.Int16() })
	resp = call[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: resp.ApiKeys[i].MaxVersion, NodeID: -1})
	c.code("retry", resp.ErrorCode, nil)
	c.equal("Produce starts at", resp.ApiKeys[0].MinVersion, 0)

	// Every advertised version answers a request that asks for nothing.
	for _, key := range resp.ApiKeys {
		for version := key.MinVersion; version <= key.MaxVersion; version++ {
			req := kmsg.RequestForKey(key.ApiKey)
			if produce, ok := req.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			req.SetVersion(version)
			if key.ApiKey == kmsg.SASLHandshake.Int16() || key.ApiKey == kmsg.SASLAuthenticate.Int16() {
				call[kmsg.Response](c.another(), req) // Out of turn, it closes its connection.
				continue
			}
			call[kmsg.Response](c, req)
		}
	}
}

func TestMetadataCreatesTopicsOnlyWhenAskedAndAllowed(t *testing.T) {
	c := start(t, millrace.Config{DefaultPartitions: 2})
	c.code("not asked", c.metadata(13, false, "a").Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)
	c.code("a bad name", c.metadata(13, true, "a b").Topics[0].ErrorCode, kerr.InvalidTopicException)
	resp := c.metadata(13, true, "a", "a")
	c.equal("created once", []int{len(resp.Topics), len(resp.Topics[0].Partitions)}, "[1 2]")
	c.equal("leader", resp.Topics[0].Partitions[1].Leader, resp.Brokers[0].NodeID)
	c.equal("address", fmt.Sprint(resp.Brokers[0].Host, ":", resp.Brokers[0].Port), c.server.KafkaAddr())
	c.code("implied by old versions", c.metadata(3, false, "b").Topics[0].ErrorCode, nil)
	c.equal("all", len(c.metadata(13, false).Topics), 2+internalTopics)
	for version, want := range []int{2 + internalTopics, 0} {
		empty := &kmsg.MetadataRequest{Version: int16(version), Topics: []kmsg.MetadataRequestTopic{}}
		c.equal("an empty list", len(call[*kmsg.MetadataResponse](c, empty).Topics), want)
	}
	byID := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: resp.Topics[0].TopicID}}}
	c.equal("by id", *call[*kmsg.MetadataResponse](c, byID).Topics[0].Topic, "a")
	cluster := call[*kmsg.DescribeClusterResponse](c, kmsg.NewPtrDescribeClusterRequest())
	c.equal("cluster", []any{cluster.ClusterID, cluster.ControllerID}, []any{*resp.ClusterID, resp.Brokers[0].NodeID})
}

func TestBadTopicsAreRefusedWithTheCause(t *testing.T) {
	c := start(t, millrace.Config{NoAutoCreateTopics: true})
	c.code("no auto-creation", c.metadata(13, true, "a").Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)
	c.code("five replicas on one node", c.tryCreate(topicRequest("taken", 1, 5, "min.insync.replicas=3", "segment.ms=5")).ErrorCode, nil)
	assigned := topicRequest("t", -1, -1)
	assigned.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}}
	for _, bad := range []struct {
		topic kmsg.CreateTopicsRequestTopic
		code  error
		cause string
	}{
		{topicRequest("taken", 1, 1), kerr.TopicAlreadyExists, "taken"},
		{topicRequest("", 1, 1), kerr.InvalidTopicException, "empty"},
		{topicRequest("..", 1, 1), kerr.InvalidTopicException, "reserved"},
		{topicRequest("a/b", 1, 1), kerr.InvalidTopicException, "'/'"},
		{topicRequest(strings.Repeat("a", 250), 1, 1), kerr.InvalidTopicException, "249"},
		{topicRequest("t", 0, 1), kerr.InvalidPartitions, "0"},
		{topicRequest("t", 100_001, 1), kerr.InvalidPartitions, "100000"},
		{topicRequest("t", 1, -2), kerr.InvalidReplicationFactor, "-2"},
		{topicRequest("t", 1, 1, "retension.ms=1"), kerr.InvalidConfig, "nearest is retention.ms"},
		{topicRequest("t", 1, 1, "retention.ms=1h"), kerr.InvalidConfig, "whole number"},
		{topicRequest("t", 1, 1, "cleanup.policy=compact,shred"), kerr.InvalidConfig, "a list of compact and delete"},
		{topicRequest("t", 1, 1, "min.compaction.lag.ms=2", "max.compaction.lag.ms=1"), kerr.InvalidConfig, "above the 1"},
		{topicRequest("t", 1, 1, "max.message.bytes=104857601"), kerr.InvalidConfig, "to 104857600"},
		{topicRequest("t", 1, 1, "durability=tape"), kerr.InvalidConfig, "sync or replicated or memory"},
		{topicRequest("t", 1, 1, "message.format.version=1"), kerr.InvalidConfig, "not supported"},
		{topicRequest("t", 1, 3, "min.insync.replicas=3"), kerr.InvalidConfig, "2 of 3"},
		{assigned, kerr.InvalidReplicaAssignment, "places replicas"},
	} {
		got := c.tryCreate(bad.topic)
		c.code(bad.cause, got.ErrorCode, bad.code)
		if !strings.Contains(*got.ErrorMessage, bad.cause) {
			t.Errorf("%q does not say %q", *got.ErrorMessage, bad.cause)
		}
	}
	c.code("twice", c.tryCreate(topicRequest("t", 1, 1), topicRequest("t", 2, 1)).ErrorCode, kerr.InvalidRequest)
	check := &kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{topicRequest("t", -1, -1)}}
	checked := call[*kmsg.CreateTopicsResponse](c, check).Topics[0]
	c.equal("only checked", []any{checked.ErrorCode, checked.NumPartitions, checked.ReplicationFactor}, "[0 1 3]")
	c.equal("topics", len(c.metadata(13, false).Topics), 1)
}

func TestTopicsAreAlteredWholeOrNotAtAll(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 1, "retention.ms=60000", "durability=replicated")
	admin, ctx := kadm.NewClient(c.franz()), t.Context()
	set := func(name, value string) kadm.AlterConfig { return kadm.AlterConfig{Name: name, Value: &value} }
	outcome := func(results kadm.AlterConfigsResponses, err error) error {
		must(t, err)
		return results[0].Err
	}
	alter := func(changes ...kadm.AlterConfig) error { return outcome(admin.AlterTopicConfigs(ctx, changes, "t")) }

	c.equal("set", alter(set("max.message.bytes", " 100")), nil)
	c.code("it applies at once", c.tryProduce("t", 0, seal(batch(strings.Repeat("x", 100)))).ErrorCode, kerr.MessageTooLarge)
	c.equal("one bad value", alter(set("retention.ms", "1"), set("retention.bytes", "-2")), kerr.InvalidConfig)
	c.equal("durability", alter(set("durability", "sync")), kerr.InvalidConfig)
	c.equal("only checked", outcome(admin.ValidateAlterTopicConfigs(ctx, []kadm.AlterConfig{set("retention.ms", "1")}, "t")), nil)
	c.equal("a node's", outcome(admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{set("num.partitions", "2")})), kerr.InvalidRequest)
	for _, want := range []error{nil, kerr.InvalidPartitions} {
		grown, err := admin.UpdatePartitions(ctx, 3, "t")
		must(t, err)
		c.equal("grow", grown["t"].Err, want)
	}
	c.equal("a new partition", c.produce("t", 2, batch("x")), 0)
	c.equal("settings", c.settings("t"), "[retention.ms=60000 max.message.bytes=100 durability=replicated]")

	c.equal("delete", alter(kadm.AlterConfig{Op: kadm.DeleteConfig, Name: "retention.ms"}), nil)
	c.equal("settings", c.settings("t"), "[max.message.bytes=100 durability=replicated]")
	c.equal("replace", outcome(admin.AlterTopicConfigsState(ctx, []kadm.AlterConfig{set("retention.bytes", "5")}, "t")), nil)
	c.equal("settings", c.settings("t"), "[retention.bytes=5 durability=replicated]")

	nodes, err := admin.DescribeBrokerConfigs(ctx, c.metadata(13, false).Brokers[0].NodeID)
	must(t, err)
	c.equal("a node's", []string{nodes[0].Configs[0].Key, nodes[0].Configs[0].MaybeValue()}, "[auto.create.topics.enable true]")
}

func TestATopicMadeAgainStartsEmptyUnderANewID(t *testing.T) {
	c := start(t, millrace.Config{})
	c.create("t", 1)
	c.produce("t", 0, batch("old"))
	byName := c.fetchRequest("t", 0)
	byName.Version = 12
	c.equal("before", c.contents(c.fetch(byName)), "[0:[0=old]]")
	byID := &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: c.ids["t"]}}}
	c.equal("deleted", *call[*kmsg.DeleteTopicsResponse](c, byID).Topics[0].Topic, "t")
	c.code("produce", c.tryProduce("t", 0, seal(batch("x"))).ErrorCode, kerr.UnknownTopicOrPartition)

	c.create("t", 1)
	c.code("the old id", call[*kmsg.DeleteTopicsResponse](c, byID).Topics[0].ErrorCode, kerr.UnknownTopicID)
	c.equal("offset", c.produce("t", 0, batch("new")), 0)
	c.equal("after", c.contents(c.fetch(byName)), "[0:[0=new]]")
}
