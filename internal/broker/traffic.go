package broker

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/rpc"
	"github.com/millrace-io/millrace/internal/traffic"
)

// trafficPatience is how long a node may take to say what it has measured.
const trafficPatience = 1500 * time.Millisecond

// A brokerCall runs on every broker.
type brokerCall[Req, Resp any] struct {
	name string
	run  func(*Broker, Req) Resp
}

type flowsRequest struct {
	Namespace string            `json:"namespace"`
	Topic     partition.TopicID `json:"topic"`
}

var (
	seriesCall = brokerCall[string, traffic.Series]{"traffic.series", func(b *Broker, namespace string) traffic.Series { return b.traffic.Series(namespace) }}
	flowsCall  = brokerCall[flowsRequest, []traffic.Flow]{"traffic.flows", func(b *Broker, r flowsRequest) []traffic.Flow { return b.traffic.Flows(r.Namespace, r.Topic) }}
)

// serveViews answers the other nodes' questions about traffic and messages.
func (b *Broker) serveViews() {
	if b.config.Server != nil {
		seriesCall.serve(b)
		flowsCall.serve(b)
		scanCall.serve(b)
	}
}

func (c brokerCall[Req, Resp]) serve(b *Broker) {
	rpc.Handle(b.config.Server, c.name, func(_ context.Context, req Req) (Resp, error) { return c.run(b, req), nil })
}

// everywhere returns this node's answer and then the others', which are zero if they gave none.
func (c brokerCall[Req, Resp]) everywhere(ctx context.Context, b *Broker, req Req) (answers []Resp, partial bool) {
	ctx, cancel := context.WithTimeout(ctx, trafficPatience)
	defer cancel()
	others := slices.DeleteFunc(slices.Clone(b.Brokers()), func(n catalog.Node) bool { return n.ID == b.Self() })
	answers = make([]Resp, 1+len(others))
	var calls errgroup.Group
	calls.SetLimit(maxPeerCalls)
	for i, node := range others {
		calls.Go(func() (err error) {
			answers[1+i], err = rpc.Call[Resp](ctx, b.config.Client, node.Peer, c.name, req)
			return err
		})
	}
	answers[0] = c.run(b, req)
	return answers, calls.Wait() != nil
}

// ClusterTraffic returns the last few minutes of all namespaces together. It is
// partial if a running broker did not answer.
func (c *Caller) ClusterTraffic(ctx context.Context) (samples []traffic.Sample, partial bool, err error) {
	if err := c.Check(access.Describe, access.OnCluster()); err != nil {
		return nil, false, err
	}
	series, partial := seriesCall.everywhere(ctx, c.broker, traffic.Everywhere)
	return traffic.Sum(series), partial, nil
}

// Traffic is ClusterTraffic for the caller's namespace. It tells of every topic
// there, so it is for one who may describe them all.
func (c *Caller) Traffic(ctx context.Context) (samples []traffic.Sample, partial bool, err error) {
	if _, all := c.reach(access.Describe); !all {
		return nil, false, c.deny(access.Describe, c.Resource(access.Topic, access.Any))
	}
	series, partial := seriesCall.everywhere(ctx, c.broker, c.namespace)
	return traffic.Sum(series), partial, nil
}

// Flow is a traffic.Flow with its names. Either is empty if its id is 0, and the
// subscription's also if it is not durable or may not be described.
type Flow struct {
	traffic.Flow
	TopicName, SubscriptionName string
}

// Flows returns who uses a topic or, if name is empty, each that the caller may
// describe. partial is as for ClusterTraffic.
func (c *Caller) Flows(ctx context.Context, name string) (flows []Flow, partial bool, err error) {
	request := flowsRequest{Namespace: c.namespace}
	if name != "" {
		topic, err := c.Topic(ctx, name)
		if err != nil {
			return nil, false, err
		}
		request.Topic = topic.ID
	}
	found, partial := flowsCall.everywhere(ctx, c.broker, request)
	_, seesAll := c.reach(access.Describe)
	for _, f := range traffic.Merge(slices.Concat(found...)) {
		if topic := c.broker.config.Catalog.TopicByID(f.Topic); f.Topic == 0 && seesAll {
			flows = append(flows, Flow{Flow: f})
		} else if f.Topic != 0 && topic != nil && c.mayUse(access.Describe, f.Topic) {
			flows = append(flows, Flow{f, topic.ShortName(), c.subscriptionName(topic, catalog.SubscriptionID(f.Subscription))})
		}
	}
	return flows, partial, nil
}

func (c *Caller) subscriptionName(topic *catalog.Topic, id catalog.SubscriptionID) string {
	for _, sub := range c.broker.config.Catalog.SubscriptionsOf(topic.ID) {
		if sub.ID == id && (queuesOwn(topic.ShortName(), sub.Name) || c.may(access.Describe, access.Group, sub.Name)) {
			return sub.Name
		}
	}
	return ""
}
