package etcd

import (
	"context"
	"errors"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

// Peer is a member of the etcd cluster.
type Peer struct {
	ID      uint64 `json:"id"`
	Addr    string `json:"addr"`
	Learner bool   `json:"learner,omitempty"`
}

// Peers returns the members that this one knows of, itself included, by id.
func (m *Member) Peers() []Peer {
	var peers []Peer
	for _, member := range m.server.Cluster().Members() {
		peers = append(peers, Peer{ID: uint64(member.ID), Addr: strings.TrimPrefix(member.PeerURLs[0], peerScheme+"://"), Learner: member.IsLearner})
	}
	return peers
}

func describe(id uint64, addr string, learner bool) membership.Member {
	return membership.Member{
		ID:             types.ID(id),
		RaftAttributes: membership.RaftAttributes{PeerURLs: peerURLs(addr).StringSlice(), IsLearner: learner},
	}
}

// AddLearner adds a member that does not vote yet. No id can be used twice.
func (m *Member) AddLearner(ctx context.Context, id uint64, addr string) error {
	_, err := m.server.AddMember(ctx, describe(id, addr, true))
	return err
}

// Promote makes a learner a voter, and fails if it has not caught up.
func (m *Member) Promote(ctx context.Context, id uint64) error {
	_, err := m.server.PromoteMember(ctx, id)
	return err
}

// Move records a member's new address.
func (m *Member) Move(ctx context.Context, peer Peer, addr string) error {
	_, err := m.server.UpdateMember(ctx, describe(peer.ID, addr, peer.Learner))
	return err
}

// Remove removes a member. The caller sees to it that a quorum is left.
func (m *Member) Remove(ctx context.Context, id uint64) error {
	_, err := m.server.RemoveMember(ctx, id)
	return err
}

// Abdicate passes the leadership to another voter, and waits until it has it.
func (m *Member) Abdicate(ctx context.Context, to uint64) error {
	ctx, cancel := context.WithTimeout(ctx, 2*electionTicks*tick)
	defer cancel()
	// MoveLeader looks for the outcome only once a tick.
	changed := m.server.LeaderChangedNotify()
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := m.server.MoveLeader(ctx, m.ID(), to); m.Leads() {
		return err
	}
	return nil
}

// Revision returns the latest revision that this member has applied.
func (m *Member) Revision() int64 { return m.server.KV().Rev() }

// LeadsIn returns the term in which this member is etcd's leader, or 0.
func (m *Member) LeadsIn() uint64 {
	if !m.Leads() {
		return 0
	}
	return m.server.Term()
}

// Compact makes every member forget the history before revision.
func (m *Member) Compact(ctx context.Context, revision int64) error {
	_, err := m.server.Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true})
	if errors.Is(err, mvcc.ErrCompacted) {
		return nil
	}
	return err
}

// Size returns the size of the member's database, and how much of it is in use.
func (m *Member) Size() (totalBytes, usedBytes int64) {
	backend := m.server.Backend()
	return backend.Size(), backend.SizeInUse()
}

// Defragment gives the database's unused space back, and lifts the alarm by
// which a full one refuses writes. The member answers nothing meanwhile.
func (m *Member) Defragment(ctx context.Context) error {
	if err := m.server.Defragment(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, alarm := range m.server.Alarms() {
		if alarm.Alarm == pb.AlarmType_NOSPACE && alarm.MemberID == m.ID() {
			_, err := m.server.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: m.ID(), Alarm: alarm.Alarm})
			return err
		}
	}
	return nil
}
