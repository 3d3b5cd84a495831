package kafka

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

var errAssignment = refuse(kerr.InvalidReplicaAssignment, "Millrace places replicas itself: give a number of partitions and a replication factor")

// CreateTopics, v0 to v7. Replicas cannot be assigned by hand.
func (r *request) createTopics(req *kmsg.CreateTopicsRequest) kmsg.Response {
	created, errs := r.createAll(req)
	resp := kmsg.NewPtrCreateTopicsResponse()
	// Topics that are created together are mostly alike, and their settings are
	// nearly all of the response.
	var described *catalog.Topic
	var configs []kmsg.CreateTopicsResponseTopicConfig
	var configBytes, responseBytes int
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
				if described == nil || described.Class != topic.Class || !maps.Equal(described.Settings, topic.Settings) {
					described = topic
					configs, configBytes = createdConfigs(topic)
				}
				out.Configs, responseBytes = configs, responseBytes+configBytes+len(out.Topic)
			}
		}
		resp.Topics = append(resp.Topics, out)
	}
	r.out = slices.Grow(r.out, responseBytes)
	return resp
}

func (r *request) createAll(req *kmsg.CreateTopicsRequest) ([]*catalog.Topic, []error) {
	ctx, cancel := r.adminContext(req.TimeoutMillis)
	defer cancel()
	errs := refuseRepeats(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	var specs []broker.TopicSpec
	var places []int
	for i, t := range req.Topics {
		if errs[i] != nil {
			continue
		}
		spec, err := topicSpec(t)
		if spec.DryRun, errs[i] = req.ValidateOnly, err; err == nil {
			specs, places = append(specs, spec), append(places, i)
		}
	}
	created := make([]*catalog.Topic, len(req.Topics))
	for j, result := range r.caller.CreateTopics(ctx, specs) {
		created[places[j]], errs[places[j]] = result.Topic, result.Err
	}
	// Clients that make sure of a topic go on only after ErrTopicExists, so it comes first.
	lookup := r.caller.Lookup(access.Describe)
	for i, err := range errs {
		if err == nil || errors.Is(err, errRepeated) || errors.Is(err, broker.ErrUnavailable) || errors.Is(err, access.ErrDenied) {
			continue
		}
		if _, missing := lookup.Topic(ctx, req.Topics[i].Topic); missing == nil {
			errs[i] = fmt.Errorf("%w: %s", broker.ErrTopicExists, req.Topics[i].Topic)
		}
	}
	return created, errs
}

// createdConfigs also returns a little more than they take on the wire.
func createdConfigs(topic *catalog.Topic) (configs []kmsg.CreateTopicsResponseTopicConfig, bytes int) {
	const overheadBytes = 8
	for _, s := range broker.Settings(topic) {
		configs = append(configs, kmsg.CreateTopicsResponseTopicConfig{Name: s.Name, Value: new(s.Value), ReadOnly: s.ReadOnly, Source: int8(source(kmsg.ConfigResourceTypeTopic, s))})
		bytes += len(s.Name) + len(s.Value) + overheadBytes
	}
	return configs, bytes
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
