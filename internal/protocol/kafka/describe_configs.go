package kafka

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

// maxDescribedResources bounds the lists of settings in one response, each of
// which is hundreds of times the size of the name that asked for it.
const maxDescribedResources = 10_000

var (
	errTooManyResources = refuse(kerr.InvalidRequest, fmt.Sprintf("a request can describe at most %d resources", maxDescribedResources))
	errResourceType     = refuse(kerr.InvalidRequest, "only topics and brokers have settings")
)

var configTypes = map[broker.SettingType]kmsg.ConfigType{
	broker.Boolean: kmsg.ConfigTypeBoolean, broker.String: kmsg.ConfigTypeString, broker.List: kmsg.ConfigTypeList,
	broker.Int: kmsg.ConfigTypeInt, broker.Long: kmsg.ConfigTypeLong, broker.Double: kmsg.ConfigTypeDouble,
}

// DescribeConfigs, v0 to v4. A broker reports only the defaults of new topics.
func (r *request) describeConfigs(req *kmsg.DescribeConfigsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeConfigsResponse()
	lookup := r.broker.Lookup(r.namespace)
	_ = lookup.Refresh(r.ctx) // without the metadata store, answer as last heard
	for i, resource := range req.Resources {
		var settings []broker.Setting
		err := errTooManyResources
		if i < maxDescribedResources {
			settings, err = r.settings(&lookup, resource)
		}
		out := kmsg.DescribeConfigsResponseResource{ResourceType: resource.ResourceType, ResourceName: resource.ResourceName}
		out.ErrorCode, out.ErrorMessage = r.explain(err)
		for _, s := range settings {
			if len(resource.ConfigNames) == 0 || slices.Contains(resource.ConfigNames, s.Name) {
				out.Configs = append(out.Configs, describeSetting(req, s))
			}
		}
		resp.Resources = append(resp.Resources, out)
	}
	return resp
}

func (r *request) settings(lookup *broker.Lookup, resource kmsg.DescribeConfigsRequestResource) ([]broker.Setting, error) {
	switch resource.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		topic, err := lookup.Topic(r.ctx, resource.ResourceName)
		if err != nil {
			return nil, err
		}
		return broker.Settings(topic), nil
	case kmsg.ConfigResourceTypeBroker:
		switch self := fmt.Sprint(r.broker.Self()); resource.ResourceName {
		case "": // what was altered for the whole cluster: nothing can be
			return nil, nil
		case self:
			return r.brokerSettings(), nil
		default:
			return nil, refuse(kerr.InvalidRequest, "this is broker "+self+", and each describes only itself")
		}
	}
	return nil, errResourceType
}

func (r *request) brokerSettings() []broker.Setting {
	fixed := func(name string, kind broker.SettingType, value, doc string) broker.Setting {
		return broker.Setting{Name: name, Type: kind, Value: value, Default: value, Doc: doc, ReadOnly: true}
	}
	autoCreate, partitions := r.broker.Defaults()
	return []broker.Setting{
		fixed("auto.create.topics.enable", broker.Boolean, strconv.FormatBool(autoCreate), "Whether a topic is created on first use."),
		fixed("num.partitions", broker.Int, fmt.Sprint(partitions), "The default number of partitions."),
		fixed("default.replication.factor", broker.Int, fmt.Sprint(catalog.DefaultClass.Replicas), "The default replication factor."),
		fixed("message.max.bytes", broker.Int, fmt.Sprint(broker.DefaultMaxBatchBytes), "The default of max.message.bytes."),
		fixed("log.retention.ms", broker.Long, fmt.Sprint(catalog.DefaultRetention.Milliseconds()), "The default of retention.ms."),
	}
}

func source(s broker.Setting) kmsg.ConfigSource {
	if s.Set {
		return kmsg.ConfigSourceDynamicTopicConfig
	}
	return kmsg.ConfigSourceDefaultConfig
}

func describeSetting(req *kmsg.DescribeConfigsRequest, s broker.Setting) kmsg.DescribeConfigsResponseResourceConfig {
	out := kmsg.DescribeConfigsResponseResourceConfig{
		Name: s.Name, Value: new(s.Value), ReadOnly: s.ReadOnly, IsDefault: !s.Set, Source: source(s), ConfigType: configTypes[s.Type],
	}
	if req.IncludeDocumentation {
		out.Documentation = new(s.Doc)
	}
	if req.IncludeSynonyms {
		type synonym = kmsg.DescribeConfigsResponseResourceConfigConfigSynonym
		if s.Set {
			out.ConfigSynonyms = []synonym{{Name: s.Name, Value: out.Value, Source: out.Source}}
		}
		out.ConfigSynonyms = append(out.ConfigSynonyms, synonym{Name: s.Name, Value: new(s.Default), Source: kmsg.ConfigSourceDefaultConfig})
	}
	return out
}
