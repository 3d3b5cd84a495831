package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace"
)

func TestAClientLearnsThatItReachedTheWrongBroker(t *testing.T) {
	c := start(t, millrace.Config{})
	metadata := call[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 4})
	cluster, node := metadata.ClusterID, metadata.Brokers[0].NodeID
	for _, test := range []struct {
		cluster *string
		node    int32
		want    error
	}{
		{nil, -1, nil},
		{cluster, node, nil},
		{cluster, node + 1, kerr.RebootstrapRequired},
		{new("another"), node, kerr.RebootstrapRequired},
		{cluster, -1, kerr.InvalidRequest},
		{nil, node, kerr.InvalidRequest},
	} {
		resp := call[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: 5, ClusterID: test.cluster, NodeID: test.node})
		c.code("the answer", resp.ErrorCode, test.want)
	}
}
