package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/group"
)

// maxDescribedResources bounds the lists of settings in one response, each of
// which is hundreds of times the size of the name that asked for it.
const maxDescribedResources = 10_000

var (
	errTooManyResources = refuse(kerr.InvalidRequest, fmt.Sprintf("a request can describe at most %d resources", maxDescribedResources))
	errResourceType     = refuse(kerr.InvalidRequest, "only topics, groups and brokers have settings")
)

var configTypes = map[broker.SettingType]kmsg.ConfigType{
	broker.Boolean: kmsg.ConfigTypeBoolean, broker.String: kmsg.ConfigTypeString, broker.List: kmsg.ConfigTypeList,
	broker.Int: kmsg.ConfigTypeInt, broker.Long: kmsg.ConfigTypeLong, broker.Double: kmsg.ConfigTypeDouble,
}

// DescribeConfigs, v0 to v4. A broker reports only what tools ask of it.
func (r *request) describeConfigs(req *kmsg.DescribeConfigsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeConfigsResponse()
	lookup := r.caller.Lookup(access.DescribeConfigs)
	_ = lookup.Refresh(r.ctx) // without the metadata store, answer as last heard
	for i, resource := range req.Resources {
		var settings []broker.Setting
		err := errTooManyResources
		if i < maxDescribedResources {
			settings, err = r.settings(&lookup, resource)
		}
		out := kmsg.DescribeConfigsResponseResource{ResourceType: resource.ResourceType, ResourceName: resource.ResourceName}
		out.ErrorCode, out.ErrorMessage = r.explainConfig(err)
		for _, s := range settings {
			if len(resource.ConfigNames) == 0 || slices.Contains(resource.ConfigNames, s.Name) {
				out.Configs = append(out.Configs, describeSetting(req, resource.ResourceType, s))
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
	case kmsg.ConfigResourceTypeGroupConfig:
		return r.caller.GroupSettings(r.ctx, resource.ResourceName)
	case kmsg.ConfigResourceTypeBroker:
		if err := r.caller.CheckHere(access.DescribeConfigs); err != nil {
			return nil, err
		}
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

// explainConfig is explain for the settings of any kind of resource.
func (s *Server) explainConfig(err error) (int16, *string) {
	if errors.Is(err, group.ErrInvalidName) {
		err = refuse(kerr.InvalidRequest, err.Error())
	}
	return s.explain(err)
}

func source(kind kmsg.ConfigResourceType, s broker.Setting) kmsg.ConfigSource {
	switch {
	case !s.Set:
		return kmsg.ConfigSourceDefaultConfig
	case kind == kmsg.ConfigResourceTypeGroupConfig:
		return kmsg.ConfigSourceGroupConfig
	}
	return kmsg.ConfigSourceDynamicTopicConfig
}

func describeSetting(req *kmsg.DescribeConfigsRequest, kind kmsg.ConfigResourceType, s broker.Setting) kmsg.DescribeConfigsResponseResourceConfig {
	out := kmsg.DescribeConfigsResponseResourceConfig{
		Name: s.Name, Value: new(s.Value), ReadOnly: s.ReadOnly, IsDefault: !s.Set, Source: source(kind, s), ConfigType: configTypes[s.Type],
	}
	if req.IncludeDocumentation {
		out.Documentation = new(s.Doc)
	}
	if req.IncludeSynonyms {
		type synonym = kmsg.DescribeConfigsResponseResourceConfigConfigSynonym
		if s.Set {
			out.ConfigSynonyms = []synonym{{Name: s.Name, Value: out.Value, Source: out.Source}}
		}
		name := s.Name
		if kind == kmsg.ConfigResourceTypeTopic {
			name = cmp.Or(topicDefaults[name], name)
		}
		out.ConfigSynonyms = append(out.ConfigSynonyms, synonym{Name: name, Value: new(s.Default), Source: kmsg.ConfigSourceDefaultConfig})
	}
	return out
}
