package catalog

import "github.com/millrace-io/millrace/internal/partition"

// FirstTopicID is the lowest id of a user's topic. System topics lie below it.
const FirstTopicID partition.TopicID = 64

// Groups is the system topic whose partitions hold consumer groups' state. It
// is in no listing, and its partition count can never change.
var Groups = &Topic{ID: 1, Name: "system/groups", Partitions: 64, Class: DefaultClass}

// Transactions is the like of Groups for transactions' decisions.
var Transactions = &Topic{ID: 2, Name: "system/transactions", Partitions: 64, Class: DefaultClass}

// Topic is immutable: a change makes a new one.
type Topic struct {
	ID partition.TopicID `json:"id"`
	// Name is the full name, tenant/namespace/topic.
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	Class      Class  `json:"class"`
	// Settings holds those that were set, already checked.
	Settings map[string]string `json:"settings,omitempty"`
	// OffsetFloor is the lowest offset that a new record may get. It is raised
	// when data may have been lost, so that no offset is used twice.
	OffsetFloor int64 `json:"offsetFloor,omitempty"`
}

// OffsetStep is how far an OffsetFloor is raised when messages may have been lost.
const OffsetStep = 1 << 40

// TenureSequence numbers the tenures of shards in memory. Each starts that many
// times OffsetStep up.
const TenureSequence = "tenure"

// Partition returns the id of the topic's partition with that index.
func (t *Topic) Partition(index int32) partition.ID { return partition.ID{Topic: t.ID, Index: index} }

// TopicByID returns the topic, or nil if the cache has none.
func (c *Catalog) TopicByID(id partition.TopicID) *Topic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.topicByID(id)
}

func (c *Catalog) topicByID(id partition.TopicID) *Topic {
	switch id {
	case Groups.ID:
		return Groups
	case Transactions.ID:
		return Transactions
	}
	return c.topicsByID[id]
}

// ObserveTopics has observe called for each later change to a topic. before is
// nil for a new topic and after for a deleted one. observe runs with the catalog
// locked, so it must neither block nor use the catalog.
func (c *Catalog) ObserveTopics(observe func(before, after *Topic)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.topicObservers = append(c.topicObservers, observe)
}

func (c *Catalog) indexTopic(before, after Versioned[*Topic]) {
	if before.Exists() {
		delete(c.topicsByID, before.Value.ID)
	}
	if after.Exists() {
		c.topicsByID[after.Value.ID] = after.Value
	}
	for _, observe := range c.topicObservers {
		observe(before.Value, after.Value)
	}
}
