package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/group"
)

const groupCoordinatorType = 0

var errNotAGroup = refuse(kerr.InvalidRequest, "only consumer groups have coordinators here: transactions and share groups are not served")

// FindCoordinator, v0 to v6, for groups alone.
func (r *request) findCoordinator(req *kmsg.FindCoordinatorRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	find := func(name string) kmsg.FindCoordinatorResponseCoordinator {
		e, err := endpoint{id: -1, port: -1}, errNotAGroup
		if req.CoordinatorType == groupCoordinatorType {
			e, err = r.coordinator(ctx, name)
		}
		c := kmsg.FindCoordinatorResponseCoordinator{Key: name, NodeID: e.id, Host: e.host, Port: e.port}
		c.ErrorCode, c.ErrorMessage = r.explainGroup(err)
		return c
	}

	resp := kmsg.NewPtrFindCoordinatorResponse()
	if r.version < 4 {
		c := find(req.CoordinatorKey)
		resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Host, resp.Port = c.ErrorCode, c.ErrorMessage, c.NodeID, c.Host, c.Port
	}
	for _, name := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, find(name))
	}
	return resp
}

func (c *conn) coordinator(ctx context.Context, name string) (endpoint, error) {
	node, err := c.group(name).Coordinator(ctx)
	if e, ok := c.endpoint(node); ok {
		return e, nil
	}
	return endpoint{id: -1, port: -1}, cmp.Or(err, fmt.Errorf("%w: node %d has no listener %s", group.ErrUnavailable, node.ID, c.listener))
}
