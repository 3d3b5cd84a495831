package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/group"
)

// The ways in which a call on subscriptions fails.
var (
	// ErrUnknownSubscription means that no subscription has the name.
	ErrUnknownSubscription = errors.New("no such subscription")
	// ErrSubscriptionActive refuses to move or delete one that is being read.
	ErrSubscriptionActive = errors.New("the subscription has live members")
	// ErrInvalidSubscription refuses a subscription's name, or a seek.
	ErrInvalidSubscription = errors.New("invalid subscription request")
	// ErrSubscriptionUnavailable means that a node which is needed did not
	// answer in time. A change that fails with it may still take effect.
	ErrSubscriptionUnavailable = errors.New("the subscription is unavailable")
)

// KafkaGroup is the Type of a subscription that is a Kafka consumer group.
const KafkaGroup = "kafka-group"

// Subscription is a named reader of topics, and how far behind it is.
type Subscription struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	State string `json:"state"`
	// GroupProtocol is "classic" or "consumer", and Protocol the assignor.
	GroupProtocol string   `json:"groupProtocol,omitempty"`
	Protocol      string   `json:"protocol,omitempty"`
	Generation    int32    `json:"generation"`
	MemberCount   int      `json:"memberCount"`
	Topics        []string `json:"topics"`
	// Lag is the sum over the partitions, and LagSeconds the largest.
	Lag        int64   `json:"lag"`
	LagSeconds float64 `json:"lagSeconds"`
	// Partial says that some partition has an Error, so the lag may be greater.
	Partial    bool                    `json:"partial,omitempty"`
	Members    []SubscriptionMember    `json:"members,omitempty"`
	Partitions []SubscriptionPartition `json:"partitions,omitempty"`
}

// SubscriptionMember is one consumer, and its partitions by topic.
type SubscriptionMember struct {
	ID         string             `json:"id"`
	InstanceID string             `json:"instanceId,omitempty"`
	ClientID   string             `json:"clientId"`
	Host       string             `json:"host"`
	Assignment map[string][]int32 `json:"assignment,omitempty"`
}

// SubscriptionPartition is a partition that has an offset or is assigned.
type SubscriptionPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Committed is -1 if there is no offset yet.
	Committed int64 `json:"committed"`
	// Start and End are -1 if the partition's leader did not answer.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Lag counts the kept records that are yet to be read, and LagSeconds is
	// the age of the first of them.
	Lag        int64   `json:"lag"`
	LagSeconds float64 `json:"lagSeconds"`
	Member     string  `json:"member,omitempty"`
	// Error says why a figure is missing.
	Error string `json:"error,omitempty"`
}

// ListSubscriptions returns a namespace's subscriptions by name, without their
// members and partitions. Like the calls below, it works on any node.
func (c *Caller) ListSubscriptions(ctx context.Context) ([]Subscription, error) {
	found, err := atEveryHome(ctx, c.broker, c.namespace, listGroupsCall)
	if err != nil {
		return nil, err
	}
	found = visible(c, access.Group, found, func(d group.Description) string { return d.Name })
	// A share group is shown as the subscriptions that it reads.
	list := c.measure(ctx, slices.DeleteFunc(found, func(d group.Description) bool { return d.Type == group.Share }))
	for i := range list {
		list[i].Members, list[i].Partitions = nil, nil
	}
	slices.SortFunc(list, func(a, b Subscription) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// atEveryHome gathers what a call finds in each partition of catalog.Groups.
func atEveryHome[T any](ctx context.Context, b *Broker, namespace string, call ownerCall[listGroupsRequest, []T]) ([]T, error) {
	if err := CheckNamespace(namespace); err != nil {
		return nil, err
	}
	_ = b.sync(ctx) // what this node last heard is the next best thing
	if len(b.config.Catalog.Ring(catalog.Groups.Class)) == 0 {
		return nil, nil
	}
	found := make([][]T, catalog.Groups.Partitions)
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxPeerCalls)
	for index := range catalog.Groups.Partitions {
		calls.Go(func() (err error) {
			found[index], err = call.at(ctx, b, catalog.Groups.Partition(index), listGroupsRequest{namespace, index})
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, subscriptionError(err, "")
	}
	return slices.Concat(found...), nil
}

// DescribeSubscription returns a subscription with its members and partitions.
func (c *Caller) DescribeSubscription(ctx context.Context, name string) (Subscription, error) {
	key, err := c.subscriptionKey(ctx, access.Describe, name)
	if err != nil {
		return Subscription{}, err
	}
	d, err := describeGroupCall.at(ctx, c.broker, key.Partition(), key)
	if err == nil && d.Type == group.Share {
		err = group.ErrNotFound
	}
	if err != nil {
		return Subscription{}, subscriptionError(err, name)
	}
	return c.measure(ctx, []group.Description{d})[0], nil
}

// DeleteSubscription deletes a subscription that has no members, and its
// offsets. A dry run changes nothing.
func (c *Caller) DeleteSubscription(ctx context.Context, name string, dryRun bool) error {
	key, err := c.subscriptionKey(ctx, access.Delete, name)
	if err != nil {
		return err
	}
	_, err = deleteGroupCall.at(ctx, c.broker, key.Partition(), deleteGroupRequest{key, dryRun})
	if err == nil && !dryRun {
		c.auditChange("delete group", access.Group, name, "")
	}
	return subscriptionError(err, name)
}

// subscriptionKey checks a right and a name, and readies this node to locate its group and
// to name that group's topics.
func (c *Caller) subscriptionKey(ctx context.Context, action access.Action, name string) (group.Key, error) {
	if err := c.check(action, access.Group, name); err != nil {
		return group.Key{}, err
	}
	key := group.Key{Namespace: c.namespace, Name: name}
	if err := cmp.Or(CheckNamespace(c.namespace), subscriptionError(key.Check(), name)); err != nil {
		return key, err
	}
	_ = c.broker.sync(ctx) // what this node last heard is the next best thing
	return key, subscriptionError(c.broker.config.Router.EnsureRing(ctx, catalog.Groups.Class), name)
}

func subscriptionError(err error, name string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, group.ErrNotFound):
		return fmt.Errorf("%w: %s", ErrUnknownSubscription, name)
	case errors.Is(err, group.ErrNotEmpty):
		return fmt.Errorf("%w: stop the consumers of %s first", ErrSubscriptionActive, name)
	case errors.Is(err, group.ErrInvalidName):
		return fmt.Errorf("%w: %w", ErrInvalidSubscription, err)
	}
	return fmt.Errorf("%w: %w", ErrSubscriptionUnavailable, err)
}
