//go:build long && linux

package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type change = kmsg.IncrementalAlterConfigsRequestResourceConfig

func set(name, value string) change { return change{Name: name, Value: &value} }

func alterRequest(kind kmsg.ConfigResourceType, name string, changes ...change) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: changes}}}
}

func replaceRequest(topic string, settings ...string) *kmsg.AlterConfigsRequest {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}
	for _, c := range newTopic(topic, 0, 0, settings...).Configs {
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: c.Name, Value: c.Value})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{resource}}
}

func describeRequest(kind kmsg.ConfigResourceType, name string, settings ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: settings}}}
}

var settingNames = []string{
	"cleanup.policy", "retention.ms", "max.message.bytes", "message.timestamp.type", "min.compaction.lag.ms",
	"max.compaction.lag.ms", "min.cleanable.dirty.ratio", "compression.type", "segment.ms",
}

func randomSetting(s *session) string {
	return pick(s,
		"cleanup.policy=compact", "cleanup.policy=delete", "cleanup.policy=compact,delete", "cleanup.policy=delete,compact", "cleanup.policy=shred",
		"retention.ms=-1", "retention.ms=-2", "retention.ms=86400000", "retention.ms=9223372036854775807", "retention.ms=1h",
		"max.message.bytes=100", "max.message.bytes=-1", "message.timestamp.type=LogAppendTime", "message.timestamp.type=Never",
		"min.compaction.lag.ms=2000", "max.compaction.lag.ms=1000", "max.compaction.lag.ms=0",
		"min.cleanable.dirty.ratio=0.25", "min.cleanable.dirty.ratio=2", "compression.type=zstd", "compression.type=zip", "segment.ms=100", "no.such.setting=1",
	)
}

func configCases(s *session) {
	const topics, brokers, groups = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeGroupConfig
	topic := s.topic("t", 1, "retention.ms=5000000")
	s.as("every setting").askAt(newest, newest, describeRequest(topics, topic))
	synonyms := describeRequest(topics, topic, "retention.ms", "cleanup.policy", "no.such.setting")
	synonyms.IncludeSynonyms = true
	s.as("synonyms").ask(synonyms)
	for _, setting := range []string{
		"cleanup.policy=", "cleanup.policy=compact,compact", "cleanup.policy=compact,", "cleanup.policy=Compact", "retention.ms= 1", "preallocate=TRUE", "preallocate=yes",
		"message.timestamp.type=createtime", "retention.bytes=-2", "segment.bytes=1000", "segment.bytes=52428800", "max.message.bytes=104857600",
		"max.message.bytes=104857601", "min.insync.replicas=0", "min.insync.replicas=3", "unclean.leader.election.enable=true", "remote.storage.enable=true",
		"local.retention.ms=1000", "compression.gzip.level=10", "compression.zstd.level=22", "message.format.version=2.8", "message.downconversion.enable=true",
		"message.timestamp.difference.max.ms=1", "message.timestamp.after.max.ms=-1", "delete.retention.ms=0", "leader.replication.throttled.replicas=*", "durability=sync",
	} {
		name, value, _ := strings.Cut(setting, "=")
		req := alterRequest(topics, topic, set(name, value))
		req.ValidateOnly = true
		s.as(setting).ask(req)
	}
	s.ask(replaceRequest(s.name("missing"), "retention.ms=soon"))
	s.ask(alterRequest(topics, topic, set("cleanup.policy", "compact,delete")))
	s.ask(alterRequest(topics, topic, change{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpSubtract, Value: new(" compact")}))
	s.settle()
	s.as("subtract with a space").ask(describeRequest(topics, topic, "cleanup.policy"))
	s.as("no value").ask(alterRequest(topics, topic, change{Name: "retention.ms"}))
	s.as("no value").ask(replaceRequest(topic, "retention.ms"))
	s.as("twice").ask(alterRequest(topics, topic, set("retention.ms", "1"), set("retention.ms", "2")))
	s.as("twice").ask(replaceRequest(topic, "retention.ms=1", "retention.ms=2"))
	s.as("unknown operation").ask(alterRequest(topics, topic, change{Name: "retention.ms", Op: 9, Value: new("1")}))
	twice := alterRequest(topics, topic, set("retention.ms", "1"))
	twice.Resources = append(twice.Resources, twice.Resources[0])
	s.as("twice").ask(twice)
	s.as("unknown kind").ask(alterRequest(3, topic, set("retention.ms", "1")))
	s.as("unknown kind").ask(describeRequest(3, topic))

	s.as("cluster defaults").ask(describeRequest(brokers, "", "num.partitions"))
	s.as("another broker").ask(describeRequest(brokers, "99"))
	s.as("another broker").ask(describeRequest(brokers, "x"))
	broker := alterRequest(brokers, "", set("log.retention.ms", "1000000"))
	broker.ValidateOnly = true
	s.as("broker").ask(broker)
	s.as("client metrics").ask(describeRequest(kmsg.ConfigResourceTypeClientMetrics, s.name("m")))

	group := s.name("g")
	const session, heartbeat = "consumer.session.timeout.ms", "consumer.heartbeat.interval.ms"
	s.coordinator(group, 0)
	s.as("group").ask(describeRequest(groups, group, session, heartbeat))
	for _, c := range []change{set(session, "50000"), set(session, "x"), set(session, "1"), set("no.such.setting", "1"), set(heartbeat, "6000"), {Name: heartbeat, Op: 1}} {
		s.as("group").ask(alterRequest(groups, group, c))
		s.settle()
		s.as("group").ask(describeRequest(groups, group, session, heartbeat))
	}
	s.as("no group").ask(describeRequest(groups, ""))
	s.as("no group").ask(alterRequest(groups, "", set(session, "50000")))
	for _, kinds := range [][]int8{nil, {int8(topics)}, {int8(groups)}, {int8(kmsg.ConfigResourceTypeClientMetrics)}, {3}} {
		s.askAt(1, newest, &kmsg.ListConfigResourcesRequest{ResourceTypes: kinds})
	}
	s.askAt(0, 0, kmsg.NewPtrListConfigResourcesRequest())
}
