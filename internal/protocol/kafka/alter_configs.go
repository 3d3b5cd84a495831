package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
)

// alterTimeoutMillis stands in for the timeout that these requests lack.
const alterTimeoutMillis = 30_000

type configResource struct {
	kind kmsg.ConfigResourceType
	name string
}

// AlterConfigs, v0 to v2, for topics and groups. Settings that it leaves out return
// to their defaults, except those that are fixed when a topic is created.
func (r *request) alterConfigs(req *kmsg.AlterConfigsRequest) kmsg.Response {
	key := func(res kmsg.AlterConfigsRequestResource) configResource {
		return configResource{res.ResourceType, res.ResourceName}
	}
	errs := changeAll(r.conn, alterTimeoutMillis, req.Resources, key, func(ctx context.Context, i int) error {
		change := broker.Alteration{Set: map[string]string{}, Replace: true, DryRun: req.ValidateOnly}
		for _, c := range req.Resources[i].Configs {
			if _, repeated := change.Set[c.Name]; repeated {
				return errRepeated
			}
			if err := putValue(change.Set, c.Name, c.Value); err != nil {
				return err
			}
		}
		return r.alter(ctx, key(req.Resources[i]), change)
	})
	resp := kmsg.NewPtrAlterConfigsResponse()
	for i, res := range req.Resources {
		code, message := r.explainConfig(errs[i])
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{
			ErrorCode: code, ErrorMessage: message, ResourceType: res.ResourceType, ResourceName: res.ResourceName,
		})
	}
	return resp
}

func putValue(values map[string]string, name string, value *string) error {
	if value == nil {
		return refuse(kerr.InvalidRequest, fmt.Sprintf("%.100q has no value", name))
	}
	values[name] = *value
	return nil
}

func (r *request) alter(ctx context.Context, resource configResource, change broker.Alteration) error {
	switch resource.kind {
	case kmsg.ConfigResourceTypeTopic:
		// MirrorMaker deletes every setting that its source leaves at the default,
		// whether the target knows it or not.
		change.Unset = slices.DeleteFunc(change.Unset, func(name string) bool { return !broker.IsSetting(name) })
		_, _, err := r.caller.AlterTopic(ctx, resource.name, change)
		return err
	case kmsg.ConfigResourceTypeGroupConfig:
		return r.caller.AlterGroup(ctx, resource.name, change)
	}
	return refuse(kerr.InvalidRequest, "only the settings of topics and groups can be altered; a node's are given when it starts")
}
