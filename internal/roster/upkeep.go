package roster

import (
	"context"
	"errors"
	"time"

	"github.com/millrace-io/millrace/internal/meta/etcd"
	"github.com/millrace-io/millrace/internal/rpc"
)

const upkeepTimeout = 5 * time.Minute

// upkeep is the leader's memory of its last round.
type upkeep struct {
	at        time.Time
	revision  int64 // the latest at that time
	compacted int64
}

// tidy compacts etcd's history, and defragments at most one member a round.
// Only the leader does so, and it waits for each, so members take turns.
func (r *Roster) tidy(ctx context.Context, m *etcd.Member, v view, last *upkeep) error {
	if time.Since(last.at) < r.config.CompactEvery {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	revision := last.revision
	last.at, last.revision = time.Now(), m.Revision()
	if revision > last.compacted {
		if err := m.Compact(ctx, revision); err != nil {
			return err
		}
		last.compacted = revision
	}
	voters, running := v.tally(0)
	if running < voters {
		return nil // the quorum cannot spare another
	}
	wasteful := func(s status) bool { return s.TotalBytes-s.UsedBytes > max(r.config.DefragmentBytes, s.TotalBytes/3) }
	for _, s := range v.Seats {
		if s.Member != m.ID() && wasteful(v.live[s.Node]) {
			_, err := rpc.Call[struct{}](ctx, r.Client, s.Peer, callDefragment, struct{}{})
			return err
		}
	}
	switch {
	case !wasteful(v.live[r.Self()]):
		return nil
	case voters > 1:
		return r.abdicateTo(ctx, m, v.record) // the next leader will see to this one
	default:
		return m.Defragment(ctx)
	}
}

func (r *Roster) defragment(ctx context.Context, _ struct{}) (struct{}, error) {
	m := r.member.Load()
	if m == nil || !m.Running() {
		return struct{}{}, errors.New("no etcd member runs here")
	}
	return struct{}{}, m.Defragment(ctx)
}
