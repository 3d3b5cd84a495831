package broker

import (
	"fmt"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
)

// InternalTopics returns the system topics by name, which ListTopics leaves out.
// There are none until the shards that hold them have been made.
func (c *Caller) InternalTopics() []*catalog.Topic {
	if len(c.broker.config.Catalog.Ring(catalog.Groups.Class)) == 0 {
		return nil
	}
	return visible(c, access.Topic, catalog.InternalTopics(), ShortName)
}

// checkWritable refuses any change to an internal topic or its records.
func checkWritable(topic *catalog.Topic) error {
	if topic.Internal() {
		return fmt.Errorf("%w: %s is internal, and cannot be written to, altered or deleted", ErrInvalidName, ShortName(topic))
	}
	return nil
}
