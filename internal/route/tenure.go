package route

import (
	"context"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/member"
	"github.com/millrace-io/millrace/internal/shard"
)

// tenure is an open shard, on disks or in memory.
type tenure struct {
	*shard.Shard
	// revision is that of the shard's record for as long as the tenure holds.
	revision int64
	close    func()
	// sureUntil is zero for a shard on disks, which a take-over fences.
	sureUntil time.Time
}

func (r *Router) open(ctx context.Context, id catalog.ShardID) (tenure, error) {
	if r.catalog.Shards.Get(id).Value.Class.Durability == catalog.Memory {
		sureUntil := time.Now().Add(member.Timeout)
		t, err := r.config.Volatile.Open(ctx, r.config.Shards, id)
		if err != nil {
			return tenure{}, err
		}
		return tenure{t.Shard, t.Revision, t.Close, sureUntil}, nil
	}
	s, err := shard.Open(ctx, r.config.Shards, id)
	if err != nil {
		return tenure{}, err
	}
	_, revision := s.Record()
	return tenure{s, revision, s.Close, time.Time{}}, nil
}

// inDoubt reports whether a shard in memory must wait to be reassured. Nothing
// fences one, so its node has to find out for itself that it has been replaced.
func (h *host) inDoubt() bool { return !h.sureUntil.IsZero() && time.Now().After(h.sureUntil) }

// reassure lets a shard in memory serve a little longer, unless this node may be
// taken for dead. After a pause or a cut it first asks the metadata store. It
// returns false once the shard has been taken over.
func (r *Router) reassure(ctx context.Context, h *host, revision int64) bool {
	until := time.Now().Add(member.Timeout)
	doubted, sure := h.inDoubt(), !r.cutOff()
	if sure && doubted {
		ctx, cancel := context.WithDeadline(ctx, until)
		defer cancel()
		sure = r.catalog.Sync(ctx) == nil
	}
	if r.catalog.Shards.Get(h.id).Revision != revision {
		return false
	}
	switch {
	case sure:
		r.update(func() { h.sureUntil = until })
	case !doubted:
		r.update(func() { h.sureUntil = time.Now() })
	}
	return true
}

// cutOff reports whether enough nodes are out of reach to have judged this one
// dead. One of two cannot tell, and goes on.
func (r *Router) cutOff() bool {
	others, unreachable := r.catalog.Nodes.Len()-1, 0
	for _, n := range r.catalog.Nodes.All() {
		if r.members.DownFor(n.Value.ID) > 0 {
			unreachable++
		}
	}
	return others > 1 && unreachable > others/2
}
