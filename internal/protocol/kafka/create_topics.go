package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

var errAssignment = refuse(kerr.InvalidReplicaAssignment, "Millrace places replicas itself: give a number of partitions and a replication factor")

// CreateTopics, v0 to v7. Replicas cannot be assigned by hand.
func (r *request) createTopics(req *kmsg.CreateTopicsRequest) kmsg.Response {
	created := make([]*catalog.Topic, len(req.Topics))
	name := func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }
	errs := changeAll(r.conn, req.TimeoutMillis, req.Topics, name, func(ctx context.Context, i int) error {
		spec, err := topicSpec(req.Topics[i])
		if spec.DryRun = req.ValidateOnly; err == nil {
			created[i], err = r.caller.CreateTopic(ctx, spec)
		}
		// Clients that make sure of a topic go on only after this error, so it comes first.
		if err != nil && !errors.Is(err, broker.ErrUnavailable) && !errors.Is(err, access.ErrDenied) {
			if _, missing := r.caller.Topic(ctx, req.Topics[i].Topic); missing == nil {
				return fmt.Errorf("%w: %s", broker.ErrTopicExists, req.Topics[i].Topic)
			}
		}
		return err
	})

	resp := kmsg.NewPtrCreateTopicsResponse()
	for i, topic := range created {
		if errors.Is(errs[i], errRepeatedAgain) {
			continue
		}
		out := kmsg.NewCreateTopicsResponseTopic()
		out.Topic = req.Topics[i].Topic
		if out.ErrorCode, out.ErrorMessage = r.explain(errs[i]); errs[i] == nil {
			out.NumPartitions, out.ReplicationFactor = topic.Partitions, int16(topic.Class.Replicas)
			if !req.ValidateOnly {
				out.TopicID = r.topicUUID(topic.ID)
			}
			switch {
			case !r.caller.Allowed(r.caller.Resource(access.Topic, out.Topic)).Has(access.DescribeConfigs):
				out.ConfigErrorCode = kerr.TopicAuthorizationFailed.Code
			case len(created) > maxDescribedResources:
				out.ConfigErrorCode = r.code(errTooManyResources)
			default:
				out.Configs = createdConfigs(topic)
			}
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func createdConfigs(topic *catalog.Topic) (configs []kmsg.CreateTopicsResponseTopicConfig) {
	for _, s := range broker.Settings(topic) {
		configs = append(configs, kmsg.CreateTopicsResponseTopicConfig{Name: s.Name, Value: new(s.Value), ReadOnly: s.ReadOnly, Source: int8(source(kmsg.ConfigResourceTypeTopic, s))})
	}
	return configs
}

func topicSpec(t kmsg.CreateTopicsRequestTopic) (spec broker.TopicSpec, err error) {
	switch {
	case len(t.ReplicaAssignment) > 0:
		return spec, errAssignment
	case t.NumPartitions == 0:
		return spec, fmt.Errorf("%w: 0; -1 asks for the default", broker.ErrInvalidPartitions)
	case t.ReplicationFactor == 0:
		return spec, fmt.Errorf("%w: 0; -1 asks for the default", broker.ErrInvalidReplicas)
	}
	spec = broker.TopicSpec{Name: t.Topic, Settings: map[string]string{}}
	if t.NumPartitions != -1 {
		spec.Partitions = t.NumPartitions
	}
	if t.ReplicationFactor != -1 {
		spec.Replicas = int(t.ReplicationFactor)
	}
	for _, c := range t.Configs {
		if err := setConfig(spec.Settings, c.Name, c.Value); err != nil {
			return spec, err
		}
	}
	return spec, nil
}

func setConfig(settings map[string]string, name string, value *string) error {
	if value == nil {
		return fmt.Errorf("%w: %.100q has no value", broker.ErrInvalidSetting, name)
	}
	if earlier, ok := settings[name]; ok && earlier != *value {
		return fmt.Errorf("%w: %.100q is given two values", broker.ErrInvalidSetting, name)
	}
	settings[name] = *value
	return nil
}
