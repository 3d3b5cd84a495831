package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
)

// deniedCode returns the code for the want of a right, if that is what err is.
func deniedCode(err error) (int16, bool) {
	denial, ok := errors.AsType[*access.DeniedError](err)
	switch {
	case !ok:
		return 0, false
	case denial.Kind == access.Topic:
		return kerr.TopicAuthorizationFailed.Code, true
	case denial.Kind == access.Group:
		return kerr.GroupAuthorizationFailed.Code, true
	case denial.Kind == access.Transaction:
		return kerr.TransactionalIDAuthorizationFailed.Code, true
	}
	return kerr.ClusterAuthorizationFailed.Code, true
}

var operationActions = map[kmsg.ACLOperation]access.Action{
	kmsg.ACLOperationAll: access.All, kmsg.ACLOperationRead: access.Read, kmsg.ACLOperationWrite: access.Write,
	kmsg.ACLOperationCreate: access.Create, kmsg.ACLOperationDelete: access.Delete, kmsg.ACLOperationAlter: access.Alter,
	kmsg.ACLOperationDescribe: access.Describe, kmsg.ACLOperationClusterAction: access.ClusterAction,
	kmsg.ACLOperationDescribeConfigs: access.DescribeConfigs, kmsg.ACLOperationAlterConfigs: access.AlterConfigs,
	kmsg.ACLOperationIdempotentWrite: access.IdempotentWrite,
}

// The operations that Kafka reports for each kind of resource.
const (
	describeOperations = 1<<kmsg.ACLOperationDescribe | 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	readOperations     = describeOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete
	alterOperations    = describeOperations | 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter
)

var kindOperations = map[access.Kind]int32{
	access.Topic:     readOperations | alterOperations | 1<<kmsg.ACLOperationWrite,
	access.Group:     readOperations,
	access.Namespace: alterOperations | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite,
}

// operations returns a field of authorized operations.
func (c *conn) operations(kind access.Kind, name string) (bits int32) {
	allowed := c.caller.Allowed(c.caller.Resource(kind, name))
	if kind == access.Namespace && !allowed.Has(access.Describe) {
		return 0
	}
	for operation, action := range operationActions {
		if allowed.Has(action) {
			bits |= 1 << operation
		}
	}
	return bits & kindOperations[kind]
}
