package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Subscription is a named, durable position in some topics.
type Subscription struct {
	Name string `json:"name"`
	// Type is "kafka-group", or else that of a subscription to the one Topic, which
	// Client.Queue describes.
	Type  string `json:"type"`
	Topic string `json:"topic,omitempty"`
	// GroupProtocol is "classic", or "consumer" for KIP-848.
	GroupProtocol string   `json:"groupProtocol,omitempty"`
	State         string   `json:"state"`
	MemberCount   int      `json:"memberCount"`
	Topics        []string `json:"topics"`
	// Lag counts the messages not yet acknowledged, and LagSeconds is the age
	// of the oldest.
	Lag        int64   `json:"lag"`
	LagSeconds float64 `json:"lagSeconds"`
	// Partial means that some partition did not answer, so the lag may be greater.
	Partial bool `json:"partial,omitempty"`
}

// SubscriptionPage is part of a namespace's subscriptions, in order of name.
type SubscriptionPage struct {
	Subscriptions []Subscription `json:"subscriptions"`
	// Next, unless this is the last page, is the `after` that gets the next.
	Next string `json:"next,omitempty"`
}

// SubscriptionDetail is a subscription with its members and positions.
type SubscriptionDetail struct {
	Subscription
	Protocol   string   `json:"protocol"`
	Generation int32    `json:"generation"`
	Members    []Member `json:"members"`
	Partitions []Cursor `json:"partitions"`
}

// Member is a consumer that belongs to a subscription now.
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instanceId,omitempty"`
	ClientID   string `json:"clientId"`
	Host       string `json:"host"`
	// Assignment maps a topic to the partitions that the member reads.
	Assignment map[string][]int32 `json:"assignment"`
}

// Cursor is a subscription's position in one partition.
type Cursor struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Committed is the next offset to be read, or -1 if none was committed.
	Committed int64 `json:"committed"`
	Start     int64 `json:"start"`
	// End is -1 if Error says why the partition's owner did not answer.
	End        int64   `json:"end"`
	Lag        int64   `json:"lag"`
	LagSeconds float64 `json:"lagSeconds"`
	Member     string  `json:"member,omitempty"`
	Error      string  `json:"error,omitempty"`
}

// Target is a kind of place in a partition.
type Target string

// The places that a subscription can be moved to.
const (
	ToStart  Target = "start"
	ToEnd    Target = "end"
	ToOffset Target = "offset"
	ToTime   Target = "time"
)

// Seek moves a subscription.
type Seek struct {
	To Target `json:"to"`
	// Offset goes with ToOffset, and Time with ToTime.
	Offset *int64     `json:"offset,omitempty"`
	Time   *time.Time `json:"time,omitempty"`
	// Topics is by default those with a committed offset. Naming any creates
	// the subscription if need be.
	Topics []string `json:"topics,omitempty"`
	// Partitions is by default all.
	Partitions []int32 `json:"partitions,omitempty"`
}

// SeekResult says how each partition's committed offset moved.
type SeekResult struct {
	Moves  []Move `json:"moves"`
	DryRun bool   `json:"dryRun"`
}

// Move is a committed offset on either side of a seek.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Before is -1 if none was committed.
	Before int64 `json:"before"`
	After  int64 `json:"after"`
}

func (c *Client) subscriptionsPath() string {
	return "/v1/namespaces/" + c.namespace + "/subscriptions"
}

func (c *Client) subscriptionPath(name string) string {
	return c.subscriptionsPath() + "/" + escape(name)
}

// Subscriptions returns a page of the subscriptions whose names begin with prefix.
func (c *Client) Subscriptions(ctx context.Context, prefix, after string) (SubscriptionPage, error) {
	query := url.Values{"prefix": {prefix}, "after": {after}}
	return call[SubscriptionPage](ctx, c, http.MethodGet, c.subscriptionsPath()+"?"+query.Encode(), nil)
}

// Subscription returns a subscription's members and positions.
func (c *Client) Subscription(ctx context.Context, name string) (SubscriptionDetail, error) {
	return call[SubscriptionDetail](ctx, c, http.MethodGet, c.subscriptionPath(name), nil)
}

// Seek moves a subscription that has no members.
func (c *Client) Seek(ctx context.Context, name string, seek Seek, dryRun bool) (SeekResult, error) {
	return call[SeekResult](ctx, c, http.MethodPost, c.subscriptionPath(name)+"/seek"+dryRunQuery(dryRun), seek)
}

// DeleteSubscription deletes a subscription that has no members.
func (c *Client) DeleteSubscription(ctx context.Context, name string, dryRun bool) (Deletion, error) {
	return call[Deletion](ctx, c, http.MethodDelete, c.subscriptionPath(name)+dryRunQuery(dryRun), nil)
}
