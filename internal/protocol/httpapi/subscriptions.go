package httpapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

// subscriptionKey orders a listing by name and then topic. No name has a tab.
func subscriptionKey(name, topic string) string {
	if topic == "" {
		return name
	}
	return name + "\t" + topic
}

// listSubscriptions merges Kafka's groups with the topics' subscriptions.
func (s *server) listSubscriptions(ctx context.Context, r *request) (api.SubscriptionPage, error) {
	topic := r.query.Get("topic")
	groups, noGroups := r.caller.ListSubscriptions(ctx)
	subs, noSubs := s.queues(r).List(ctx, topic, "")
	if err := cmp.Or(noGroups, noSubs); err != nil {
		return api.SubscriptionPage{}, err
	}
	if topic != "" {
		groups = slices.DeleteFunc(groups, func(g broker.Subscription) bool { return !slices.Contains(g.Topics, topic) })
	}
	type entry struct {
		key    string
		answer func() (api.Subscription, error)
	}
	all := slices.Concat(translate(groups, func(g broker.Subscription) entry {
		return entry{g.Name, func() (api.Subscription, error) { return subscriptionSummary(g), nil }}
	}), translate(subs, func(sub broker.Sub) entry {
		return entry{subscriptionKey(sub.Name, sub.TopicName), func() (api.Subscription, error) {
			described, err := s.queueAnswer(ctx, r, sub)
			return queueSummary(described), err
		}}
	}))
	slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	entries, next, err := page(r, all, func(e entry) string { return e.key })
	if err != nil {
		return api.SubscriptionPage{}, err
	}
	subscriptions, err := askEach(entries, func(e entry) (api.Subscription, error) { return e.answer() })
	return api.SubscriptionPage{Subscriptions: subscriptions, Next: next}, err
}

func queueSummary(q api.Queue) api.Subscription {
	state := "idle"
	if q.Paused {
		state = "paused"
	} else if len(q.Consumers) > 0 || q.Leased > 0 {
		state = "active"
	}
	return api.Subscription{
		Name: q.Subscription, Type: q.Type, Topic: q.Topic, State: state, MemberCount: len(q.Consumers),
		Topics: []string{q.Topic}, Lag: q.Backlog, LagSeconds: q.LagSeconds, Partial: q.Partial,
	}
}

func subscriptionSummary(s broker.Subscription) api.Subscription {
	return api.Subscription{
		Name: s.Name, Type: s.Type, GroupProtocol: s.GroupProtocol, State: s.State, MemberCount: s.MemberCount,
		Topics: append([]string{}, s.Topics...), Lag: s.Lag, LagSeconds: s.LagSeconds, Partial: s.Partial,
	}
}

func (s *server) describeSubscription(ctx context.Context, r *request) (api.SubscriptionDetail, error) {
	found, err := r.caller.DescribeSubscription(ctx, r.PathValue("name"))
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
	moves, err := r.caller.SeekSubscription(ctx, r.PathValue("name"), seek)
	return api.SeekResult{DryRun: r.dryRun, Moves: translate(moves, func(m broker.SeekResult) api.Move {
		return api.Move{Topic: m.Topic, Partition: m.Partition, Before: m.Before, After: m.After}
	})}, err
}

func (s *server) deleteSubscription(ctx context.Context, r *request) (api.Deletion, error) {
	name := r.PathValue("name")
	return api.Deletion{Name: name, DryRun: r.dryRun}, r.caller.DeleteSubscription(ctx, name, r.dryRun)
}
