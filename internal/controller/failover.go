package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/member"
	"github.com/millrace-io/millrace/internal/meta"
)

const (
	// stuckTime is how long a live owner may fail to open a shard before another
	// is tried. An owner that is busy opening it is never disturbed.
	stuckTime = 5 * time.Second
	// Take-overs of one shard are spaced by a delay that doubles up to
	// maxBackOff, and is forgotten after twice that of serving.
	minBackOff = 250 * time.Millisecond
	maxBackOff = 30 * time.Second
)

type failover struct {
	*Controller
	shards map[catalog.ShardID]*trouble
}

type trouble struct {
	stuckSince, movedAt time.Time
	backOff             time.Duration
}

func (f *failover) pass(ctx context.Context, term meta.Condition) error {
	known := f.shards
	f.shards = map[catalog.ShardID]*trouble{}
	reports := map[catalog.NodeID]member.Report{}
	var errs []error
	for _, s := range f.Catalog.Shards.All() {
		id, owner := s.Value.ID, s.Value.Owner
		t := known[id]
		if t == nil {
			t = &trouble{}
		}
		f.shards[id] = t
		if _, ok := reports[owner]; !ok {
			reports[owner] = f.Members.Report(owner)
		}
		report, aware := reports[owner].Shards[id]
		switch {
		case report.Serving && f.Members.Live(owner):
			if t.stuckSince = (time.Time{}); time.Since(t.movedAt) > 2*t.backOff+stuckTime {
				t.backOff = 0
			}
		case !f.Members.Live(owner) || (aware && report.Problem == ""):
			t.stuckSince = time.Time{}
		case t.stuckSince.IsZero():
			t.stuckSince = time.Now()
		}
		gone := f.Members.Dead(owner) || !f.Catalog.Nodes.Get(owner).Value.Broker
		stuck := !t.stuckSince.IsZero() && time.Since(t.stuckSince) > stuckTime+t.backOff
		if stuck || (gone && time.Since(t.movedAt) >= min(t.backOff, member.Timeout)) {
			errs = append(errs, f.takeOver(ctx, term, s, t))
		}
	}
	return errors.Join(errs...)
}

func (f *failover) takeOver(ctx context.Context, term meta.Condition, s catalog.Versioned[catalog.Shard], t *trouble) error {
	isOwner := func(id catalog.NodeID) bool { return id == s.Value.Owner }
	candidates := slices.DeleteFunc(f.Router.Candidates(s.Value.Class), isOwner)
	if len(candidates) == 0 {
		// A draining broker is better than none.
		for _, n := range f.Router.Brokers() {
			if !isOwner(n.ID) && f.Catalog.Pools().MayLead(s.Value.Class, n) && f.Members.Available(n.ID) {
				candidates = append(candidates, n.ID)
			}
		}
	}
	to := f.Router.Lightest(s.Value.Class, candidates, nil)
	if to == 0 {
		return nil
	}
	if err := f.Router.Assign(ctx, s, to, term); err != nil {
		return err
	}
	*t = trouble{movedAt: time.Now(), backOff: min(max(2*t.backOff, minBackOff), maxBackOff)}
	f.actions.WithLabelValues("failover").Inc()
	f.Logger.Info("gave a shard a new owner", "shard", s.Value.ID, "from", s.Value.Owner, "to", to)
	return nil
}
