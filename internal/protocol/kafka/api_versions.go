package kafka

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ApiVersions, v0 to v5. Its features tell clients which protocols to choose for
// groups and transactions; the older ones are always served too.
func (r *request) apiVersions(req *kmsg.ApiVersionsRequest) kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	switch named := req.ClusterID != nil; {
	case r.version > r.api.maxVersion:
		// Every client can read v0, and learns from it which version to retry. Given
		// every key, some would not retry, and so miss the features.
		r.version, resp.ErrorCode = 0, kerr.UnsupportedVersion.Code
		resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: req.Key(), MaxVersion: r.api.maxVersion}}
		return resp
	case r.version < 5: // from which a client may say whom it thinks it has reached
	case named != (req.NodeID != -1):
		resp.ErrorCode = kerr.InvalidRequest.Code
		return resp
	case named && (*req.ClusterID != r.clusterName() || req.NodeID != int32(r.broker.Self())):
		resp.ErrorCode = kerr.RebootstrapRequired.Code
		return resp
	}
	for _, key := range slices.Sorted(maps.Keys(r.apis)) {
		a := r.apis[key]
		resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: a.minVersion, MaxVersion: a.maxVersion})
	}
	resp.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{
		{Name: "group.version", MinVersion: 1, MaxVersion: 1},
		{Name: "share.version", MinVersion: 1, MaxVersion: 1},
		{Name: "transaction.version", MinVersion: 1, MaxVersion: 2},
	}
	resp.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{
		{Name: "group.version", MinVersionLevel: 1, MaxVersionLevel: 1},
		{Name: "share.version", MinVersionLevel: 1, MaxVersionLevel: 1},
		{Name: "transaction.version", MinVersionLevel: r.transactionVersion, MaxVersionLevel: r.transactionVersion},
	}
	// A client keeps the features with the highest epoch that it has seen.
	resp.FinalizedFeaturesEpoch = int64(r.transactionVersion)
	return resp
}
