package roster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta/etcd"
	"github.com/millrace-io/millrace/internal/rpc"
)

const (
	callStatus     = "roster.status"
	callDefragment = "roster.defragment"

	leadInterval = 500 * time.Millisecond
	stepTimeout  = 3 * time.Second
)

// status is what a node says of its etcd member.
type status struct {
	Node    catalog.NodeID `json:"node"`
	Leaving bool           `json:"leaving,omitempty"`
	// Member is 0 unless one is running.
	Member uint64 `json:"member,omitempty"`
	// CaughtUp means that the member has the revision asked about.
	CaughtUp   bool  `json:"caughtUp,omitempty"`
	TotalBytes int64 `json:"totalBytes,omitempty"`
	UsedBytes  int64 `json:"usedBytes,omitempty"`
	Revision   int64 `json:"revision,omitempty"`
	// LeadsIn is etcd's term, if the member is its leader.
	LeadsIn uint64 `json:"leadsIn,omitempty"`
}

func (r *Roster) status(_ context.Context, revision int64) (status, error) {
	s := status{Node: r.Self(), Leaving: r.leaving.Load()}
	if m := r.member.Load(); m != nil && m.Running() {
		s.Member, s.CaughtUp = m.ID(), m.Revision() >= revision
		s.TotalBytes, s.UsedBytes = m.Size()
		s.Revision, s.LeadsIn = m.Revision(), m.LeadsIn()
	}
	return s, nil
}

// poll returns the status of the nodes that answer and are not shutting down.
// It stops waiting for the rest once enough accepts an answer.
func (r *Roster) poll(ctx context.Context, rec record, seats []seat, enough func(status) bool) map[catalog.NodeID]status {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	live := map[catalog.NodeID]status{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, s := range seats {
		asking.Go(func() {
			answer, err := r.status(ctx, rec.revision)
			if s.Node != answer.Node {
				answer, err = rpc.Call[status](ctx, r.Client, s.Peer, callStatus, rec.revision)
			}
			if err != nil || answer.Node != s.Node || answer.Leaving {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			live[s.Node] = answer
			if enough != nil && enough(answer) {
				cancel()
			}
		})
	}
	asking.Wait()
	return live
}

// lead does the leader's work whenever this node's member leads etcd.
func (r *Roster) lead() {
	var tidy upkeep
	for wait := time.Duration(0); pause(r.ctx, wait, r.wakeLeader); {
		wait = leadInterval
		m := r.member.Load()
		if m == nil || !m.Leads() || r.leaving.Load() {
			continue
		}
		v, busy, err := r.leadStep(r.ctx, m)
		if busy || !v.settled() {
			wait = retryPause
		}
		if err == nil && !busy {
			err = r.tidy(r.ctx, m, v, &tidy)
		}
		if err != nil && r.ctx.Err() == nil {
			r.config.Logger.Debug("a change to the metadata store will be tried again", "error", err)
		}
	}
}

func (r *Roster) leadStep(ctx context.Context, m *etcd.Member) (v view, busy bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	// etcd's list is read first. A member's seat is written before etcd adds
	// it, so one that has no seat in a later record has truly lost it.
	peers := m.Peers()
	rec, err := r.load(ctx)
	if err != nil {
		return v, false, err
	}
	if !slices.Equal(rec.Etcd, peers) {
		rec.Etcd = peers
		return v, true, r.save(ctx, rec, nil)
	}
	v = view{record: rec, leader: m.ID(), live: r.poll(ctx, rec, rec.Seats, nil)}
	s := v.next()
	switch s.action {
	case none:
		return v, false, nil
	case assign:
		rec.seatOf(s.seat.Node).Member = randomID()
		err = r.save(ctx, rec, nil)
	case unassign:
		rec.seatOf(s.seat.Node).Member = 0
		err = r.save(ctx, rec, nil)
	case formed:
		rec.Forming = 0
		err = r.save(ctx, rec, nil)
	case add:
		err = m.AddLearner(ctx, s.seat.Member, s.seat.Peer)
	case move:
		err = m.Move(ctx, s.peer, s.seat.Peer)
	case promote:
		if err = m.Promote(ctx, s.peer.ID); err == nil {
			r.config.Logger.Info("a node now votes in the metadata store", "peer", s.seat.Node)
		}
	case remove:
		if s.peer.ID == m.ID() {
			err = r.abdicateTo(ctx, m, rec)
		} else if err = m.Remove(ctx, s.peer.ID); err == nil {
			r.config.Logger.Info("a member has left the metadata store", "address", s.peer.Addr)
		}
	}
	return v, true, err
}

// abdicateTo passes the leadership to the first of rec's voters that is fit.
func (r *Roster) abdicateTo(ctx context.Context, m *etcd.Member, rec record) error {
	fit := func(s status) bool { return s.Member != m.ID() && rec.votes(s.Member) && s.CaughtUp }
	for _, s := range r.poll(ctx, rec, rec.voters(), fit) {
		if fit(s) {
			return m.Abdicate(ctx, s.Member)
		}
	}
	return errors.New("no other voter is running")
}
