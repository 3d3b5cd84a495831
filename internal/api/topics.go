package api

import (
	"context"
	"net/http"
	"net/url"
)

// Topic is a topic as it was created or last altered.
type Topic struct {
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	// Replicas is the number asked for, which a small cluster may not reach.
	Replicas   int    `json:"replicas"`
	Durability string `json:"durability"`
	// BrokerPool and StoragePool are the pools that it is confined to, if any. They
	// and Settings are left out of listings.
	BrokerPool  string    `json:"brokerPool,omitempty"`
	StoragePool string    `json:"storagePool,omitempty"`
	Settings    []Setting `json:"settings,omitempty"`
}

// Setting returns the value that applies to the topic, or "".
func (t Topic) Setting(name string) string {
	for _, setting := range t.Settings {
		if setting.Name == name {
			return setting.Value
		}
	}
	return ""
}

// Setting is one setting of one topic.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Set tells a value that was given from a default.
	Set bool `json:"set"`
	// Inherited marks a value that comes from the policy of the namespace or its tenant.
	Inherited bool `json:"inherited,omitempty"`
	// NoEffect marks one that is accepted only for the sake of Kafka's tools.
	NoEffect bool `json:"noEffect,omitempty"`
}

// TopicPage is part of a namespace's topics, in order of name.
type TopicPage struct {
	Topics []Topic `json:"topics"`
	// Next, unless this is the last page, is the `after` that gets the next.
	Next string `json:"next,omitempty"`
	// Total is how many topics the namespace has, whatever was asked for. It is
	// left out if it is zero, or if the caller may not describe them all.
	Total int `json:"total,omitempty"`
}

// NewTopic asks for a topic. What is left out takes the server's default.
type NewTopic struct {
	Name       string            `json:"name"`
	Partitions *int32            `json:"partitions,omitempty"`
	Replicas   *int              `json:"replicas,omitempty"`
	Settings   map[string]string `json:"settings,omitempty"`
}

// Alteration is a change to a topic, made whole or not at all.
type Alteration struct {
	// Partitions is the new and larger number of partitions.
	Partitions *int32            `json:"partitions,omitempty"`
	Set        map[string]string `json:"set,omitempty"`
	// Unset returns settings to their defaults.
	Unset []string `json:"unset,omitempty"`
}

// AlteredTopic is a topic on either side of a change.
type AlteredTopic struct {
	Before Topic `json:"before"`
	After  Topic `json:"after"`
	DryRun bool  `json:"dryRun"`
}

// Deletion names what was deleted, or in a dry run what would be.
type Deletion struct {
	Name   string `json:"name"`
	DryRun bool   `json:"dryRun"`
}

// PartitionList is all of a topic's partitions, in order.
type PartitionList struct {
	Partitions []Partition `json:"partitions"`
}

// Partition is where a partition is served and what it holds.
type Partition struct {
	Partition int32 `json:"partition"`
	Owner     int32 `json:"owner"`
	Epoch     int32 `json:"epoch"`
	// Start is the first offset kept, and End the one that the next message
	// gets. Stable is where the first open transaction began, or else End. They
	// and Bytes are -1 if Error says why the owner did not answer.
	Start  int64  `json:"start"`
	Stable int64  `json:"stable"`
	End    int64  `json:"end"`
	Bytes  int64  `json:"bytes"`
	Error  string `json:"error,omitempty"`
}

func (c *Client) topicsPath() string { return "/v1/namespaces/" + c.namespace + "/topics" }

func (c *Client) topicPath(name string) string { return c.topicsPath() + "/" + escape(name) }

func dryRunQuery(dryRun bool) string {
	if dryRun {
		return "?dryRun=true"
	}
	return ""
}

// Topics returns a page of the topics whose names begin with prefix.
func (c *Client) Topics(ctx context.Context, prefix, after string) (TopicPage, error) {
	return c.SearchTopics(ctx, prefix, "", after)
}

// SearchTopics is Topics for those whose names also have contains in them, in
// either case. A page before the last may be empty.
func (c *Client) SearchTopics(ctx context.Context, prefix, contains, after string) (TopicPage, error) {
	query := url.Values{"prefix": {prefix}, "contains": {contains}, "after": {after}}
	return call[TopicPage](ctx, c, http.MethodGet, c.topicsPath()+"?"+query.Encode(), nil)
}

// CreateTopic creates a topic.
func (c *Client) CreateTopic(ctx context.Context, topic NewTopic) (Topic, error) {
	return call[Topic](ctx, c, http.MethodPost, c.topicsPath(), topic)
}

// Topic returns a topic with its settings.
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	return call[Topic](ctx, c, http.MethodGet, c.topicPath(name), nil)
}

// Partitions asks the owner of each of a topic's partitions what it holds.
func (c *Client) Partitions(ctx context.Context, topic string) ([]Partition, error) {
	list, err := call[PartitionList](ctx, c, http.MethodGet, c.topicPath(topic)+"/partitions", nil)
	return list.Partitions, err
}

// AlterTopic changes a topic's settings or adds partitions.
func (c *Client) AlterTopic(ctx context.Context, name string, change Alteration, dryRun bool) (AlteredTopic, error) {
	return call[AlteredTopic](ctx, c, http.MethodPatch, c.topicPath(name)+dryRunQuery(dryRun), change)
}

// DeleteTopic deletes a topic and its messages.
func (c *Client) DeleteTopic(ctx context.Context, name string, dryRun bool) (Deletion, error) {
	return call[Deletion](ctx, c, http.MethodDelete, c.topicPath(name)+dryRunQuery(dryRun), nil)
}
