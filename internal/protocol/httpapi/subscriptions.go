package httpapi

import (
	"context"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

func (s *server) listSubscriptions(ctx context.Context, r *request) (api.SubscriptionPage, error) {
	all, err := s.Broker.ListSubscriptions(ctx, r.namespace)
	if err != nil {
		return api.SubscriptionPage{}, err
	}
	subscriptions, next, err := page(r, all, func(s broker.Subscription) string { return s.Name })
	return api.SubscriptionPage{Subscriptions: translate(subscriptions, subscriptionSummary), Next: next}, err
}

func subscriptionSummary(s broker.Subscription) api.Subscription {
	return api.Subscription{
		Name: s.Name, Type: s.Type, GroupProtocol: s.GroupProtocol, State: s.State, MemberCount: s.MemberCount,
		Topics: append([]string{}, s.Topics...), Lag: s.Lag, LagSeconds: s.LagSeconds, Partial: s.Partial,
	}
}

func (s *server) describeSubscription(ctx context.Context, r *request) (api.SubscriptionDetail, error) {
	found, err := s.Broker.DescribeSubscription(ctx, r.namespace, r.PathValue("name"))
	if err != nil {
		return api.SubscriptionDetail{}, err
	}
	return api.SubscriptionDetail{
		Subscription: subscriptionSummary(found),
		Protocol:     found.Protocol,
		Generation:   found.Generation,
		Members: translate(found.Members, func(m broker.SubscriptionMember) api.Member {
			return api.Member{ID: m.ID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.Host, Assignment: m.Assignment}
		}),
		Partitions: translate(found.Partitions, func(p broker.SubscriptionPartition) api.Cursor {
			return api.Cursor{
				Topic: p.Topic, Partition: p.Partition, Committed: p.Committed, Start: p.Start, End: p.End,
				Lag: p.Lag, LagSeconds: p.LagSeconds, Member: p.Member, Error: p.Error,
			}
		}),
	}, nil
}

func (s *server) seekSubscription(ctx context.Context, r *request) (api.SeekResult, error) {
	body, err := decode[api.Seek](r)
	if err != nil {
		return api.SeekResult{}, err
	}
	if (body.Offset != nil) != (body.To == api.ToOffset) || (body.Time != nil) != (body.To == api.ToTime) {
		return api.SeekResult{}, refuse(api.InvalidRequest, `give offset exactly when to is "offset", and time exactly when it is "time"`)
	}
	seek := broker.Seek{To: broker.SeekTarget(body.To), Topics: body.Topics, Partitions: body.Partitions, DryRun: r.dryRun}
	if body.Offset != nil {
		seek.Offset = *body.Offset
	}
	if body.Time != nil {
		seek.Time = *body.Time
	}
	moves, err := s.Broker.SeekSubscription(ctx, r.namespace, r.PathValue("name"), seek)
	return api.SeekResult{DryRun: r.dryRun, Moves: translate(moves, func(m broker.SeekResult) api.Move {
		return api.Move{Topic: m.Topic, Partition: m.Partition, Before: m.Before, After: m.After}
	})}, err
}

func (s *server) deleteSubscription(ctx context.Context, r *request) (api.Deletion, error) {
	name := r.PathValue("name")
	return api.Deletion{Name: name, DryRun: r.dryRun}, s.Broker.DeleteSubscription(ctx, r.namespace, name, r.dryRun)
}
