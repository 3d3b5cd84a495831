package httpapi

import (
	"context"

	"github.com/millrace-io/millrace/internal/api"
)

func (s *server) encryptionRoutes() []route {
	return []route{
		{get, "/v1/encryption", "Describe encryption at rest", call(s.describeEncryption)},
		{post, "/v1/encryption/rotate", "Move to a new master key", call(s.rotateMasterKey, "dryRun")},
	}
}

func (s *server) describeEncryption(ctx context.Context, r *request) (api.Encryption, error) {
	return s.Operator.Encryption(ctx, r.caller)
}

func (s *server) rotateMasterKey(ctx context.Context, r *request) (api.Rotation, error) {
	return s.Operator.RotateMasterKey(ctx, r.caller, r.dryRun)
}
