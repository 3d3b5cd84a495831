package broker

import (
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
)

// The system topics appear in every namespace under Kafka's names for them.
// Coordinators keep rows beside these partitions and no records in them, so a
// reader finds them empty, and learns nothing of other namespaces.
const (
	groupsName       = "__consumer_offsets"
	transactionsName = "__transaction_state"
)

// InternalTopics returns the system topics by name, which ListTopics leaves out.
// There are none until the shards that hold them have been made.
func (b *Broker) InternalTopics() []*catalog.Topic {
	if len(b.config.Catalog.Ring(catalog.Groups.Class)) == 0 {
		return nil
	}
	return []*catalog.Topic{catalog.Groups, catalog.Transactions}
}

// IsInternal reports whether topic is one of InternalTopics.
func IsInternal(topic *catalog.Topic) bool { return topic.ID != 0 && topic.ID < catalog.FirstTopicID }

// internalTopic returns nil for any other name.
func internalTopic(name string) *catalog.Topic {
	switch name {
	case groupsName:
		return catalog.Groups
	case transactionsName:
		return catalog.Transactions
	}
	return nil
}

// checkWritable refuses any change to an internal topic or its records.
func checkWritable(topic *catalog.Topic) error {
	if IsInternal(topic) {
		return fmt.Errorf("%w: %s is internal, and cannot be written to, altered or deleted", ErrInvalidName, ShortName(topic))
	}
	return nil
}
