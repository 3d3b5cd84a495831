package catalog

import "strings"

// The system topics appear in every namespace under Kafka's names for them.
// Coordinators keep rows beside these partitions and no records in them, so a
// reader finds them empty, and learns nothing of other namespaces.
const (
	groupsName       = "__consumer_offsets"
	transactionsName = "__transaction_state"
)

// InternalTopics returns the system topics, by short name.
func InternalTopics() []*Topic { return []*Topic{Groups, Transactions} }

// InternalTopic returns the system topic with a short name, or nil.
func InternalTopic(name string) *Topic {
	switch name {
	case groupsName:
		return Groups
	case transactionsName:
		return Transactions
	}
	return nil
}

// Internal reports whether t is one of InternalTopics.
func (t *Topic) Internal() bool { return t.ID == Groups.ID || t.ID == Transactions.ID }

// ShortName returns the topic's name within its namespace.
func (t *Topic) ShortName() string {
	switch t.ID {
	case Groups.ID:
		return groupsName
	case Transactions.ID:
		return transactionsName
	}
	return t.Name[strings.LastIndexByte(t.Name, '/')+1:]
}
