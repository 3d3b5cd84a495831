package kafka

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
)

// ListConfigResources, v0 and v1. There are no broker loggers or subscriptions to
// client metrics, and v0 asks only for the latter.
func (r *request) listConfigResources(req *kmsg.ListConfigResourcesRequest) kmsg.Response {
	if err := r.caller.CheckHere(access.DescribeConfigs); err != nil {
		return &kmsg.ListConfigResourcesResponse{ErrorCode: r.code(err)}
	}
	resp := kmsg.NewPtrListConfigResourcesResponse()
	kinds := slices.Compact(slices.Sorted(slices.Values(req.ResourceTypes)))
	if len(kinds) == 0 && r.version > 0 {
		kinds = []int8{int8(kmsg.ConfigResourceTypeTopic), int8(kmsg.ConfigResourceTypeBroker), int8(kmsg.ConfigResourceTypeGroupConfig)}
	}
	for _, kind := range kinds {
		names, err := r.configResources(kmsg.ConfigResourceType(kind))
		if err != nil {
			return &kmsg.ListConfigResourcesResponse{ErrorCode: r.code(err)}
		}
		for _, name := range names {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: kind})
		}
	}
	return resp
}

func (r *request) configResources(kind kmsg.ConfigResourceType) (names []string, err error) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		topics, err := r.allTopics()
		for topic := range topics {
			names = append(names, broker.ShortName(topic))
		}
		return names, err
	case kmsg.ConfigResourceTypeBroker:
		for _, e := range r.endpoints() {
			names = append(names, fmt.Sprint(e.id))
		}
		return names, nil
	case kmsg.ConfigResourceTypeGroupConfig:
		return r.caller.GroupsWithSettings(r.ctx)
	case kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics:
		return nil, nil
	}
	return nil, refuse(kerr.UnsupportedVersion, "the type of resource is unknown")
}
