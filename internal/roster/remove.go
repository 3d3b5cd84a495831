package roster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

// dismissalPatience is how long a removed node keeps its etcd member running for
// the others to take over from it.
const dismissalPatience = 10 * time.Second

var (
	// ErrRemoved is why a node that was removed from its cluster stops.
	ErrRemoved = errors.New("was removed from its cluster")
	// ErrUnknownNode means that the cluster has no such node.
	ErrUnknownNode = errors.New("no such node")
	// ErrNeeded means that the metadata store cannot do without a node just now.
	ErrNeeded = errors.New("the cluster cannot do without the node")
)

// Remove takes a node out of the cluster for good, whether it is running or not,
// and deletes its catalog record, which gives up its disks. Whether its data is
// safe elsewhere is for the caller to know. Its etcd member is then removed,
// and another node's takes its place if there is one to spare.
func (r *Roster) Remove(ctx context.Context, node catalog.NodeID) error {
	for {
		rec, err := r.load(ctx)
		if err != nil {
			return err
		}
		if err := r.checkRemoval(ctx, rec, node); err != nil {
			return err
		}
		if err := r.save(ctx, rec.without(node), nil, r.Catalog.Nodes.Delete(node)); !errors.Is(err, meta.ErrConflict) {
			return err
		}
	}
}

// CheckRemove returns what Remove would refuse with, and changes nothing.
func (r *Roster) CheckRemove(ctx context.Context, node catalog.NodeID) error {
	rec, err := r.load(ctx)
	if err != nil {
		return err
	}
	return r.checkRemoval(ctx, rec, node)
}

// Answers reports whether a node answers now, and is not shutting down.
func (r *Roster) Answers(ctx context.Context, node catalog.NodeID) (bool, error) {
	rec, err := r.load(ctx)
	if s := rec.seatOf(node); err == nil && s != nil {
		return len(r.poll(ctx, rec, []seat{*s}, nil)) > 0, nil
	}
	return false, err
}

func (r *Roster) checkRemoval(ctx context.Context, rec record, node catalog.NodeID) error {
	leaving, rest := rec.seatOf(node), rec.without(node)
	switch {
	case leaving == nil:
		return fmt.Errorf("node %d: %w", node, ErrUnknownNode)
	case len(rest.Seats) == 0:
		return fmt.Errorf("%w: node %d is the only one", ErrNeeded, node)
	case !rec.votes(leaving.Member):
		return nil
	}
	heirs := rest.voters()
	if len(heirs) == 0 {
		heirs = rest.Seats // a learner will be promoted
	}
	running := 0
	for _, s := range r.poll(ctx, rec, heirs, nil) {
		if s.Member != 0 {
			running++
		}
	}
	if running <= len(heirs)/2 {
		return fmt.Errorf("%w: of the %d nodes that would be left to hold the metadata, only %d are running; start or remove those that are down first",
			ErrNeeded, len(heirs), running)
	}
	return nil
}

// awaitDismissal waits for etcd to remove this node's member, which may be
// needed for the quorum that does so.
func (r *Roster) awaitDismissal() {
	if m := r.member.Load(); m != nil {
		pause(r.ctx, dismissalPatience, m.Stopped())
	}
}

func (r *Roster) acceptRemoval() error {
	return errors.Join(r.removedError(), r.remember(func(id *identity) { id.Removed = true }))
}

func (r *Roster) removedError() error {
	return fmt.Errorf("node %d %w and cannot come back: to use this machine again, empty %s and its disks, and start it with --join",
		r.Self(), ErrRemoved, r.config.Dir)
}
