package httpapi

import (
	"context"
	"slices"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

func (s *server) listTopics(ctx context.Context, r *request) (api.TopicPage, error) {
	query := broker.TopicQuery{
		Prefix: r.query.Get("prefix"), Contains: r.query.Get("contains"), After: r.query.Get("after"),
		Limit: int(r.number("limit", 1, maxPageSize, defaultPageSize)),
	}
	if r.err != nil {
		return api.TopicPage{}, r.err
	}
	found, err := r.caller.FindTopics(ctx, query)
	return api.TopicPage{Topics: translate(found.Topics, topicSummary), Next: found.Next, Total: found.Total}, err
}

func (s *server) createTopic(ctx context.Context, r *request) (api.Topic, error) {
	body, err := decode[api.NewTopic](r)
	if err != nil {
		return api.Topic{}, err
	}
	spec, err := topicSpec(body)
	if err != nil {
		return api.Topic{}, err
	}
	topic, err := r.caller.CreateTopic(ctx, spec)
	if err != nil {
		return api.Topic{}, err
	}
	return r.topicWithSettings(topic), nil
}

func topicSpec(body api.NewTopic) (spec broker.TopicSpec, err error) {
	spec = broker.TopicSpec{Name: body.Name, Settings: body.Settings}
	if spec.Partitions, err = optionalCount("partitions", body.Partitions); err == nil {
		spec.Replicas, err = optionalCount("replicas", body.Replicas)
	}
	return spec, err
}

// optionalCount refuses a zero, which the broker would take for "left out".
func optionalCount[N int | int32](field string, count *N) (N, error) {
	switch {
	case count == nil:
		return 0, nil
	case *count == 0:
		return 0, refuse(api.InvalidRequest, "%s must be at least 1", field)
	}
	return *count, nil
}

func (s *server) describeTopic(ctx context.Context, r *request) (api.Topic, error) {
	topic, err := s.currentTopic(ctx, r)
	if err != nil {
		return api.Topic{}, err
	}
	return r.topicWithSettings(topic), nil
}

// currentTopic shows a change just made through another node. Without a quorum,
// it shows the topic as this node last heard.
func (s *server) currentTopic(ctx context.Context, r *request) (*catalog.Topic, error) {
	lookup := r.caller.Lookup(access.Describe)
	_ = lookup.Refresh(ctx)
	return lookup.Topic(ctx, r.PathValue("topic"))
}

func (s *server) listPartitions(ctx context.Context, r *request) (api.PartitionList, error) {
	topic, err := s.currentTopic(ctx, r)
	if err != nil {
		return api.PartitionList{}, err
	}
	return api.PartitionList{Partitions: translate(r.caller.DescribePartitions(ctx, topic), func(p broker.PartitionState) api.Partition {
		answer := api.Partition{
			Partition: p.Index, Owner: int32(p.Leader.Node), Epoch: p.Leader.Epoch,
			Start: p.Bounds.Start, Stable: p.Bounds.Stable, End: p.Bounds.End, Bytes: p.Bounds.Bytes,
		}
		if p.Err != nil {
			answer.Start, answer.Stable, answer.End, answer.Bytes, answer.Error = -1, -1, -1, -1, p.Err.Error()
		}
		return answer
	})}, nil
}

func (s *server) alterTopic(ctx context.Context, r *request) (api.AlteredTopic, error) {
	body, err := decode[api.Alteration](r)
	if err != nil {
		return api.AlteredTopic{}, err
	}
	if body.Partitions == nil && len(body.Set)+len(body.Unset) == 0 {
		return api.AlteredTopic{}, refuse(api.InvalidRequest, "nothing to change: give partitions, set or unset")
	}
	if i := slices.IndexFunc(body.Unset, func(name string) bool { _, set := body.Set[name]; return set }); i >= 0 {
		return api.AlteredTopic{}, refuse(api.InvalidRequest, "%.100q is both set and unset", body.Unset[i])
	}
	change := broker.Alteration{Set: body.Set, Unset: body.Unset, DryRun: r.dryRun}
	if change.Partitions, err = optionalCount("partitions", body.Partitions); err != nil {
		return api.AlteredTopic{}, err
	}
	before, after, err := r.caller.AlterTopic(ctx, r.PathValue("topic"), change)
	if err != nil {
		return api.AlteredTopic{}, err
	}
	return api.AlteredTopic{Before: r.topicWithSettings(before), After: r.topicWithSettings(after), DryRun: r.dryRun}, nil
}

func (s *server) deleteTopic(ctx context.Context, r *request) (api.Deletion, error) {
	name := r.PathValue("topic")
	_, err := r.caller.DeleteTopic(ctx, name, r.dryRun)
	return api.Deletion{Name: name, DryRun: r.dryRun}, err
}

func topicSummary(topic *catalog.Topic) api.Topic {
	return api.Topic{
		Name:       broker.ShortName(topic),
		Partitions: topic.Partitions,
		Replicas:   topic.Class.Replicas,
		Durability: string(topic.Class.Durability),
	}
}

// topicWithSettings leaves them out for a caller who may not see them.
func (r *request) topicWithSettings(topic *catalog.Topic) api.Topic {
	answer := topicSummary(topic)
	answer.BrokerPool, answer.StoragePool = r.caller.Pools(topic)
	if !r.caller.Allowed(r.caller.Resource(access.Topic, answer.Name)).Has(access.DescribeConfigs) {
		return answer
	}
	answer.Settings = translate(broker.Settings(topic), func(s broker.Setting) api.Setting {
		return api.Setting{Name: s.Name, Value: s.Value, Set: s.Set, Inherited: s.Inherited, NoEffect: s.NoEffect}
	})
	return answer
}
