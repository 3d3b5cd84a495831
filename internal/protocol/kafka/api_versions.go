package kafka

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ApiVersions, v0 to v4. No features are advertised.
func (r *request) apiVersions(*kmsg.ApiVersionsRequest) kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	for _, key := range slices.Sorted(maps.Keys(r.apis)) {
		a := r.apis[key]
		resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: a.minVersion, MaxVersion: a.maxVersion})
	}
	if r.version > r.api.maxVersion {
		// Every client can read v0, and learns from it which version to retry.
		r.version, resp.ErrorCode = 0, kerr.UnsupportedVersion.Code
	}
	return resp
}
