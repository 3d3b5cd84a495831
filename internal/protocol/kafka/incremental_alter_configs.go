package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
)

// IncrementalAlterConfigs, v0 and v1, for topics and groups.
func (r *request) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	key := func(res kmsg.IncrementalAlterConfigsRequestResource) configResource {
		return configResource{res.ResourceType, res.ResourceName}
	}
	errs := changeAll(r.conn, alterTimeoutMillis, req.Resources, key, func(ctx context.Context, i int) error {
		change, err := alteration(req.Resources[i].Configs)
		if change.DryRun = req.ValidateOnly; err != nil {
			return err
		}
		return r.alter(ctx, key(req.Resources[i]), change)
	})
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for i, res := range req.Resources {
		code, message := r.explainConfig(errs[i])
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ErrorCode: code, ErrorMessage: message, ResourceType: res.ResourceType, ResourceName: res.ResourceName,
		})
	}
	return resp
}

func alteration(configs []kmsg.IncrementalAlterConfigsRequestResourceConfig) (broker.Alteration, error) {
	change := broker.Alteration{Set: map[string]string{}, Append: map[string]string{}, Subtract: map[string]string{}}
	seen := map[string]bool{}
	for _, c := range configs {
		var err error
		switch {
		case seen[c.Name]:
			err = errRepeated
		case c.Op == kmsg.IncrementalAlterConfigOpSet:
			err = putValue(change.Set, c.Name, c.Value)
		case c.Op == kmsg.IncrementalAlterConfigOpDelete:
			change.Unset = append(change.Unset, c.Name)
		case c.Op == kmsg.IncrementalAlterConfigOpAppend:
			err = putValue(change.Append, c.Name, c.Value)
		case c.Op == kmsg.IncrementalAlterConfigOpSubtract:
			err = putValue(change.Subtract, c.Name, c.Value)
		default:
			err = refuse(kerr.InvalidRequest, fmt.Sprintf("operation %d is unknown", c.Op))
		}
		if seen[c.Name] = true; err != nil {
			return change, err
		}
	}
	return change, nil
}
