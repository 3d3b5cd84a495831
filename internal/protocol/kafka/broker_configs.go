package kafka

import (
	"fmt"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

// topicDefaults gives Kafka's name, on a broker, for the default of a topic setting.
var topicDefaults = map[string]string{
	"retention.ms":                    "log.retention.ms",
	"retention.bytes":                 "log.retention.bytes",
	"max.message.bytes":               "message.max.bytes",
	"cleanup.policy":                  "log.cleanup.policy",
	"delete.retention.ms":             "log.cleaner.delete.retention.ms",
	"min.compaction.lag.ms":           "log.cleaner.min.compaction.lag.ms",
	"max.compaction.lag.ms":           "log.cleaner.max.compaction.lag.ms",
	"min.cleanable.dirty.ratio":       "log.cleaner.min.cleanable.ratio",
	"message.timestamp.type":          "log.message.timestamp.type",
	"message.timestamp.before.max.ms": "log.message.timestamp.before.max.ms",
	"message.timestamp.after.max.ms":  "log.message.timestamp.after.max.ms",
	"unclean.leader.election.enable":  "unclean.leader.election.enable",
	"min.insync.replicas":             "min.insync.replicas",
	"compression.type":                "compression.type",
}

// brokerSettings describes this node under the names of Kafka's broker settings.
func (r *request) brokerSettings() []broker.Setting {
	var all []broker.Setting
	add := func(name string, kind broker.SettingType, value any, doc string) {
		text := fmt.Sprint(value)
		all = append(all, broker.Setting{Name: name, Type: kind, Value: text, Default: text, Doc: doc, ReadOnly: true})
	}
	autoCreate, partitions := r.broker.Defaults()
	maxTimeout, idExpiry := r.broker.TxnLimits()
	self, _ := r.broker.Node(r.broker.Self())
	add("auto.create.topics.enable", broker.Boolean, autoCreate, "Whether a topic is created on first use.")
	add("delete.topic.enable", broker.Boolean, true, "Topics can always be deleted.")
	add("num.partitions", broker.Int, partitions, "The default number of partitions.")
	add("default.replication.factor", broker.Int, catalog.DefaultClass.Replicas, "The default replication factor.")
	add("node.id", broker.Int, self.ID, "This node's id.")
	add("broker.id", broker.Int, self.ID, "This node's id.")
	add("broker.rack", broker.String, self.Zone, "This node's zone.")
	add("transaction.max.timeout.ms", broker.Int, maxTimeout.Milliseconds(), "The longest timeout that a transaction may ask for.")
	add("transactional.id.expiration.ms", broker.Long, idExpiry.Milliseconds(), "How long an idle transactional id is remembered.")
	for _, s := range broker.Settings(&catalog.Topic{}) {
		if name, ok := topicDefaults[s.Name]; ok {
			add(name, s.Type, s.Default, "The default of the topic setting "+s.Name+".")
		}
	}
	return all
}
