package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/tenure"
)

// The kinds of key that FindCoordinator takes.
const (
	groupCoordinatorType = 0
	txnCoordinatorType   = 1
)

var errCoordinatorType = refuse(kerr.InvalidRequest, "only groups and transactions have coordinators here: a share group's progress is kept with each partition")

// FindCoordinator, v0 to v6, for groups and transactions.
func (r *request) findCoordinator(req *kmsg.FindCoordinatorRequest) kmsg.Response {
	ctx, cancel := r.groupContext()
	defer cancel()
	find := func(name string) kmsg.FindCoordinatorResponseCoordinator {
		e, err := r.coordinator(ctx, req.CoordinatorType, name)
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

func (c *conn) coordinator(ctx context.Context, kind int8, name string) (endpoint, error) {
	node, err := catalog.Node{}, errCoordinatorType
	switch kind {
	case groupCoordinatorType:
		node, err = c.group(name).Coordinator(ctx)
	case txnCoordinatorType:
		node, err = c.txn(name).Coordinator(ctx)
	}
	if e, ok := c.endpoint(node); ok {
		return e, nil
	}
	return endpoint{id: -1, port: -1}, cmp.Or(err, fmt.Errorf("%w: node %d has no listener %s", tenure.ErrUnavailable, node.ID, c.listener))
}
