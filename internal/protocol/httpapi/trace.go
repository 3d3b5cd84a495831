package httpapi

import (
	"context"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

// traceRoutes are under a topic.
func (s *server) traceRoutes() []route {
	return []route{
		{get, "/messages/{partition}/{offset}/trace", "Say where a message stands in each subscription", call(s.trace).in(s.peeks)},
		{get, "/traces", "Trace the messages that have an id, or are in a W3C trace", call(s.searchTraces, "of", "after").in(s.peeks)},
	}
}

func (s *server) trace(ctx context.Context, r *request) (api.Trace, error) {
	partition, offset, err := r.messagePlace()
	if err != nil {
		return api.Trace{}, err
	}
	t, err := r.caller.Trace(ctx, r.PathValue("topic"), partition, offset)
	return traceAnswer(t), err
}

func (s *server) searchTraces(ctx context.Context, r *request) (api.TraceMatches, error) {
	found, err := r.caller.SearchTraces(ctx, r.PathValue("topic"), r.query.Get("of"), r.query.Get("after"))
	return api.TraceMatches{Traces: translate(found.Traces, traceAnswer), Next: found.Next, Scanned: found.Scanned}, err
}

func traceAnswer(t broker.Trace) api.Trace {
	answer := api.Trace{
		Topic: t.Topic, Partition: t.Partition, Offset: t.Offset, Node: int32(t.Node), State: string(t.Presence), TraceID: t.TraceID,
		Subscriptions: translate(t.Fates, fateAnswer), Incomplete: t.Incomplete,
	}
	if m := t.Message; m != nil {
		answer.Message = &api.Stored{
			Partition: m.Partition, Offset: m.Offset, Message: messageAnswer(m.Message), Cut: m.Cut, KeyBytes: m.KeyBytes, ValueBytes: m.ValueBytes,
		}
	}
	return answer
}

func fateAnswer(f broker.Fate) api.Fate {
	answer := api.Fate{
		Name: f.Name, Type: f.Type, State: string(f.State), Reason: f.Reason, Deliveries: f.Deliveries,
		Consumer: f.Consumer.ID, Client: f.Consumer.Client, Host: f.Consumer.Host, Until: timeOf(f.Until),
	}
	if l := f.Letter; l != nil {
		answer.DeadLetter = &api.Grave{Topic: l.Topic, Partition: l.Partition, Offset: l.Offset, Died: timeOf(l.Died.UnixMilli())}
	}
	return answer
}
