package roster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/meta/etcd"
)

// follow keeps the record current, and stops the node when it has lost its seat.
func (r *Roster) follow() {
	for ok := true; ok; ok = pause(r.ctx, 4*retryPause, nil) {
		// The revision is read first, so that the watch can miss nothing.
		revision, err := r.store.Revision(r.ctx)
		if err != nil {
			continue
		}
		item, err := r.store.Get(r.ctx, recordKey)
		if err != nil {
			continue
		}
		r.receive(item)
		err = r.store.Watch(r.ctx, max(revision, item.Revision), func(_ int64, changes []meta.Item) {
			for _, item := range changes {
				if item.Key == recordKey {
					r.receive(item)
				}
			}
		})
		if errors.Is(err, etcd.ErrDamaged) {
			r.fail(err)
		}
	}
}

func (r *Roster) receive(item meta.Item) {
	rec, err := decodeRecord(item)
	switch {
	case err != nil:
		r.fail(err)
	case rec.revision == 0 || item.Value == nil:
		r.fail(errors.New("the cluster's records are gone from the metadata store: restore it"))
	case rec.seatOf(r.Self()) == nil:
		r.awaitDismissal()
		r.fail(r.acceptRemoval())
	default:
		if err := r.observe(rec); err != nil {
			r.config.Logger.Warn("cannot note the cluster's members", "error", err)
		}
	}
}

// observe takes note of a record in which this node has a seat.
func (r *Roster) observe(rec record) error {
	others := rec.without(r.Self())
	var peers, members []string
	for _, s := range others.Seats {
		peers = append(peers, s.Peer)
		if s.Member != 0 {
			members = append(members, s.Peer)
		}
	}
	if len(r.config.Etcd) == 0 {
		// A voter whose node has been removed serves until it is replaced.
		for _, p := range rec.Etcd {
			if p.Addr != r.config.Peer && !slices.Contains(members, p.Addr) {
				members = append(members, p.Addr)
			}
		}
		r.store.SetEndpoints(members)
	}
	r.record.Store(&rec)
	prod(r.wakeHost)
	prod(r.wakeLeader)
	replaceable := len(others.voters()) > len(rec.voters())/2
	return r.remember(func(id *identity) { id.Peers, id.Replaceable = peers, replaceable })
}

func (r *Roster) watchCatalog() {
	for {
		changed := r.Catalog.Changed()
		if err := r.checkCluster(); err != nil {
			r.fail(err)
			return
		}
		select {
		case <-changed:
		case <-r.Catalog.Done():
			r.fail(fmt.Errorf("%w: upgrade Millrace on this node", r.Catalog.Err()))
			return
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *Roster) memberConfig(name string) etcd.MemberConfig {
	return etcd.MemberConfig{Dir: filepath.Join(r.config.Dir, etcdName, name), Cluster: r.Cluster(), Addr: r.config.Peer, Trust: r.config.Trust, Logger: r.config.Logger}
}

// resumeMember starts the member that the identity calls for. A damaged one is
// left stopped if the cluster can do without it, and host then replaces it.
func (r *Roster) resumeMember() error {
	var m *etcd.Member
	var err error
	switch id := r.self(); {
	case id.Founding != nil:
		// Nobody has been told of the cluster, so what a crash left can go.
		m, err = r.createMember(0, nil)
	case id.Member == 0:
		return nil
	default:
		m, err = etcd.Reopen(r.memberConfig(id.MemberDir))
		if err != nil && id.Replaceable {
			r.config.Logger.Warn("this node's copy of the metadata will be replaced from the other nodes", "error", err)
			return nil
		}
		if err != nil {
			return fmt.Errorf("%w; too few other nodes hold the metadata to replace this copy, so restore the directory", err)
		}
	}
	if err == nil {
		r.run(m)
	}
	return err
}

// createMember founds etcd, or with others joins it as the given member. Each
// member has a directory of its own, since the files of a damaged one may still
// be open when the next is created.
func (r *Roster) createMember(member uint64, others []string) (*etcd.Member, error) {
	name := strconv.FormatUint(member, 16)
	note := func(created uint64) error {
		if member != 0 && created != member {
			return fmt.Errorf("etcd still has member %x at this address", created)
		}
		if err := syncMemberDir(r.config.Dir, name); err != nil {
			return err
		}
		return r.remember(func(id *identity) { id.Member, id.MemberDir = created, name })
	}
	if member == 0 {
		return etcd.Found(r.memberConfig(name), note)
	}
	return etcd.Join(r.memberConfig(name), others, note)
}

// syncMemberDir is needed because etcd syncs its files, but not every directory
// above them.
func syncMemberDir(dir, name string) error {
	for _, path := range []string{name + "/member/snap", name + "/member", name, "."} {
		if err := syncDir(filepath.Join(dir, etcdName, path)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Roster) run(m *etcd.Member) {
	r.member.Store(m)
	r.store.SetLocal(m)
	r.running.Go(func() {
		select {
		case <-m.Failed():
			r.fail(fmt.Errorf("this node's etcd member cannot go on: %w; check the disk and start the node again; if this repeats in a cluster, "+
				"delete %s and the node will copy the metadata from the others", m.Err(), filepath.Join(r.config.Dir, etcdName)))
		case <-m.Stopped():
			prod(r.wakeHost)
		case <-r.ctx.Done():
		}
	})
}

// host keeps this node's etcd member the one that its seat names.
func (r *Roster) host() {
	wait := time.Duration(0)
	for failures := 0; pause(r.ctx, wait, r.wakeHost); {
		err := r.hostStep(r.ctx)
		if err == nil {
			wait, failures = time.Hour, 0
			continue
		}
		if wait, failures = 4*retryPause, failures+1; failures%100 == 25 {
			r.config.Logger.Warn("cannot set up this node's etcd member", "error", err)
		}
	}
}

func (r *Roster) hostStep(ctx context.Context) error {
	rec, id, m := *r.record.Load(), r.self(), r.member.Load()
	want := rec.seatOf(id.Node).Member
	switch {
	case m != nil && m.Running() && (m.ID() == want || rec.inEtcd(m.ID())):
		// An unwanted member is part of the quorum until etcd has removed it.
		return nil
	case m != nil:
		r.store.SetLocal(nil)
		r.member.Store(nil)
		m.Close()
	}
	if id.Member != 0 && id.Member == want {
		return r.giveUpMember(ctx, id.Node, want)
	}
	if id.Member != 0 {
		if err := r.remember(func(id *identity) { id.Member, id.MemberDir = 0, "" }); err != nil {
			return err
		}
		if err := os.RemoveAll(filepath.Join(r.config.Dir, etcdName)); err != nil {
			r.config.Logger.Warn("cannot delete the files of a former etcd member", "error", err)
		}
	}
	if !rec.inEtcd(want) {
		return nil
	}
	var others []string
	for _, p := range rec.Etcd {
		if p.ID != want {
			others = append(others, p.Addr)
		}
	}
	m, err := r.createMember(want, others)
	if err == nil {
		r.run(m)
	}
	return err
}

// giveUpMember asks for a member that cannot run to be replaced. That takes a
// quorum of the others, which proves that its files are no longer needed.
func (r *Roster) giveUpMember(ctx context.Context, node catalog.NodeID, member uint64) error {
	rec, err := r.load(ctx)
	if err != nil {
		return err
	}
	if mine := rec.seatOf(node); mine != nil && mine.Member == member {
		mine.Member = 0
		return r.save(ctx, rec, nil)
	}
	return nil
}
