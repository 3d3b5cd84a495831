package operator

import (
	"context"
	"fmt"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/roster"
)

// Caller is who asks. A *broker.Caller is one.
type Caller interface {
	Check(access.Action, access.Resource) error
	Allowed(access.Resource) access.Set
	Audit(action, scope, target, detail string)
}

// Door is all of an Operator that a protocol is given. Its calls are the
// Operator's, for a caller with the right to describe or alter the cluster.
type Door struct{ o *Operator }

// Door returns the way in for protocols.
func (o *Operator) Door() *Door { return &Door{o} }

func look[T any](c Caller, answer func() (T, error)) (none T, _ error) {
	if err := c.Check(access.Describe, access.OnCluster()); err != nil {
		return none, err
	}
	return answer()
}

// change audits what it does, unless action is empty.
func change[T any](c Caller, action, target, detail string, do func() (T, error)) (result T, err error) {
	if err = c.Check(access.Alter, access.OnCluster()); err != nil {
		return result, err
	}
	if result, err = do(); err == nil && action != "" {
		c.Audit(action, "", target, detail)
	}
	return result, err
}

// Status is the Operator's.
func (d *Door) Status(ctx context.Context, c Caller) (api.Status, error) {
	return look(c, func() (api.Status, error) { return d.o.Status(ctx), nil })
}

// Nodes is the Operator's.
func (d *Door) Nodes(c Caller) ([]api.Node, error) {
	return look(c, func() ([]api.Node, error) { return d.o.Nodes(), nil })
}

// Quorum is the roster's.
func (d *Door) Quorum(ctx context.Context, c Caller) (roster.Quorum, error) {
	return look(c, func() (roster.Quorum, error) { return d.o.Roster.Quorum(ctx), nil })
}

// Loss is the Operator's.
func (d *Door) Loss(ctx context.Context, c Caller) (api.Loss, error) {
	return look(c, func() (api.Loss, error) { return d.o.Loss(ctx) })
}

// Room is the Operator's, but gives -1 for the sizes to a caller who may not know them.
func (d *Door) Room(c Caller) (totalBytes, freeBytes int64, draining bool) {
	if !c.Allowed(access.OnCluster()).Has(access.Describe) {
		return -1, -1, false
	}
	return d.o.Room()
}

// SetDraining is the Operator's.
func (d *Door) SetDraining(ctx context.Context, c Caller, id catalog.NodeID, draining bool) (api.Node, error) {
	return change(c, "drain node", fmt.Sprint("node ", id), fmt.Sprint("draining=", draining),
		func() (api.Node, error) { return d.o.SetDraining(ctx, id, draining) })
}

// Remove is the Operator's.
func (d *Door) Remove(ctx context.Context, c Caller, id catalog.NodeID, acceptLoss, dryRun bool) (api.Removal, error) {
	action := "remove node"
	if dryRun {
		action = ""
	}
	return change(c, action, fmt.Sprint("node ", id), fmt.Sprint("acceptLoss=", acceptLoss),
		func() (api.Removal, error) { return d.o.Remove(ctx, id, acceptLoss, dryRun) })
}

// AcceptLoss is the Operator's.
func (d *Door) AcceptLoss(ctx context.Context, c Caller, token string) (api.Loss, error) {
	return change(c, "accept loss", "cluster", "", func() (api.Loss, error) { return d.o.AcceptLoss(ctx, token) })
}
