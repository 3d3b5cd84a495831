package roster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

func commit(n *testNode, ops ...meta.Op) {
	n.t.Helper()
	eventually(n.t, func() error {
		_, err := n.store.Txn(n.t.Context(), nil, ops...)
		return err
	})
}

func TestFiveFoundersSurviveTheLossOfTwo(t *testing.T) {
	t.Parallel()
	nodes := newFounders(t, 5)
	nodes[3].config.Storage = false
	nodes = leaderFirst(start(nodes...))
	if got := nodes[4].Voters(); !slices.Equal(got, []catalog.NodeID{1, 2, 3, 4, 5}) {
		t.Fatalf("once ready, the voters are %v", got)
	}
	if width := nodes[4].Catalog.Cluster.Get(catalog.Only).Value.Width; width != 4 {
		t.Fatalf("four founders with storage made a width of %d", width)
	}
	nodes[0].stop()
	nodes[1].stop()
	nodes[2].write()
}

func TestSingleNodeGainsVotersOnlyTwoAtATime(t *testing.T) {
	t.Parallel()
	first := start(newNode(t))[0]
	first.write()
	second := start(first.newJoiner())[0]
	eventually(t, func() error {
		if m := second.Member(); m == nil || m.Revision() < first.Member().Revision() {
			return errors.New("the second node has no copy")
		}
		return nil
	})
	time.Sleep(2 * leadInterval)
	second.stop()
	first.write() // A second voter would have taken the quorum with it.

	third := first.newJoiner()
	start(second, third)
	awaitVoters(first, second, third)
	fourth := start(third.newJoiner())[0]
	first.stop()
	fourth.write()
	if fourth.Member() != nil || fourth.Self() != 4 {
		t.Fatalf("the fourth node is node %d with member %v, want only a client", fourth.Self(), fourth.Member())
	}
}

func TestWriteToADeadLeaderEndsWithTheElection(t *testing.T) {
	t.Parallel()
	nodes := leaderFirst(start(newFounders(t, 3)...))
	client := start(nodes[0].newJoiner())[0]
	nodes[0].stop()
	errs := make(chan error)
	for _, n := range []*testNode{nodes[1], nodes[2], client} {
		go func() {
			_, err := n.store.Txn(t.Context(), nil, meta.Op{Key: "test", Value: []byte("x")})
			errs <- err
		}()
	}
	for range 3 {
		if err := <-errs; err != nil && strings.Contains(err.Error(), "no quorum") {
			t.Errorf("the write waited for its timeout: %v", err)
		}
	}
	client.write()
}

func TestStepDownLeavesALeaderInPlace(t *testing.T) {
	t.Parallel()
	nodes := leaderFirst(start(newFounders(t, 3)...))
	nodes[0].StepDown(t.Context())
	if nodes[0].Member().Leads() {
		t.Fatal("it still leads")
	}
	nodes[0].write()
}

func TestWipedNodesWaitForTheOneThatRemembers(t *testing.T) {
	t.Parallel()
	nodes := start(newFounders(t, 3)...)
	for _, n := range nodes {
		n.stop()
	}
	errs := make(chan error)
	for _, n := range nodes[:2] {
		n.config.Dir = t.TempDir()
		go func() { errs <- n.enter(2 * time.Second) }()
	}
	if err := errors.Join(<-errs, <-errs); !errors.Is(err, context.DeadlineExceeded) || nodes[0].Cluster()+nodes[1].Cluster() != 0 {
		t.Fatalf("two wiped nodes are in clusters %x and %x: %v", nodes[0].Cluster(), nodes[1].Cluster(), err)
	}
}

func TestWipedNodeReplacesItsPredecessorUnlessThatLosesData(t *testing.T) {
	t.Parallel()
	nodes := leaderFirst(start(newFounders(t, 3)...))
	wiped, other := nodes[0], nodes[1]
	old, c := wiped.Self(), other.Catalog
	ledger := catalog.Ledger{ID: 1, State: catalog.Sealed, Replicas: []catalog.DiskID{11}, Quorum: 1}
	commit(other, c.Ledgers.Put(ledger),
		c.Nodes.Put(catalog.Node{ID: old, Disks: []catalog.DiskID{11}}), c.Nodes.Put(catalog.Node{ID: other.Self(), Disks: []catalog.DiskID{12}}))
	wiped.config.Dir = t.TempDir()
	wantError(t, wiped.enter(patience), fmt.Sprintf("millrace node remove %d", old))

	ledger.Replicas = append(ledger.Replicas, 12)
	commit(other, c.Ledgers.Put(ledger))
	start(wiped)
	if wiped.Self() != 4 || wiped.Cluster() != other.Cluster() || wiped.Catalog.Nodes.Get(old).Exists() {
		t.Fatalf("it is node %d of cluster %x, and its predecessor is %+v", wiped.Self(), wiped.Cluster(), wiped.Catalog.Nodes.Get(old))
	}
	awaitVoters(nodes...)
}

func TestDamagedMemberHealsFromTheOthers(t *testing.T) {
	t.Parallel()
	nodes := leaderFirst(start(newFounders(t, 3)...))
	hurt := nodes[0]
	id, member := hurt.Self(), hurt.Member().ID()
	hurt.stop()
	db := filepath.Join(hurt.config.Dir, etcdName, hurt.self().MemberDir, "member", "snap", "db")
	if err := os.WriteFile(db, bytes.Repeat([]byte("rot"), 20000), 0o600); err != nil {
		t.Fatal(err)
	}
	// Enough history that the new member needs a snapshot.
	for i := range 2100 {
		commit(nodes[1], meta.Op{Key: "test", Value: fmt.Append(nil, i)})
	}
	start(hurt)
	awaitVoters(nodes...)
	if hurt.Self() != id || hurt.Member().ID() == member {
		t.Fatalf("node %d came back as node %d, with member %x where it had %x", id, hurt.Self(), hurt.Member().ID(), member)
	}
	nodes[1].stop()
	start(hurt)[0].write()
}

func TestSingleNodeWithDamageStopsAndChangesNothing(t *testing.T) {
	t.Parallel()
	n := start(newNode(t))[0]
	n.stop()
	path := filepath.Join(n.config.Dir, identityName)
	good, _ := os.ReadFile(path)
	for want, text := range map[string][]byte{
		"is damaged":    bytes.Replace(good, []byte(`"node": 1`), []byte(`"node": 3`), 1),
		"has version 2": bytes.Replace(good, []byte(`"version": 1`), []byte(`"version": 2`), 1),
	} {
		_ = os.WriteFile(path, text, 0o600)
		wantError(t, n.enter(patience), want)
	}
	os.Remove(path)
	wantError(t, n.enter(patience), "holds data but no node.json")
	_ = os.WriteFile(path, good, 0o600)
	start(n)[0].stop()

	os.RemoveAll(filepath.Join(n.config.Dir, etcdName))
	wantError(t, n.enter(patience), "restore the directory")
}

func TestRemovedVoterIsReplacedAndCannotComeBack(t *testing.T) {
	t.Parallel()
	nodes := start(newFounders(t, 3)...)
	spare := start(nodes[0].newJoiner())[0]
	nodes = leaderFirst(nodes)
	if err := spare.Remove(t.Context(), nodes[0].Self()); err != nil {
		t.Fatal(err)
	}
	<-nodes[0].Failed()
	if err := nodes[0].enter(patience); !errors.Is(err, ErrRemoved) {
		t.Fatalf("got %v", err)
	}
	awaitVoters(nodes[1], nodes[2], spare)

	nodes[1].stop()
	eventually(t, func() error {
		if err := spare.CheckRemove(t.Context(), nodes[2].Self()); !errors.Is(err, ErrNeeded) {
			return fmt.Errorf("removing a voter while another is down: %w", err)
		}
		return spare.Remove(t.Context(), nodes[1].Self())
	})
	awaitVoters(nodes[2], spare)
	if err := nodes[1].enter(patience); !errors.Is(err, ErrRemoved) {
		t.Fatalf("a node that was removed while down: %v", err)
	}
	if err := spare.Remove(t.Context(), 99); !errors.Is(err, ErrUnknownNode) {
		t.Fatalf("got %v", err)
	}
}

func TestSoleVoterCanBeRemovedInFavourOfItsLearner(t *testing.T) {
	t.Parallel()
	first := start(newNode(t))[0]
	if err := first.Remove(t.Context(), 1); !errors.Is(err, ErrNeeded) {
		t.Fatalf("removing the only node: %v", err)
	}
	second := start(first.newJoiner())[0]
	eventually(t, func() error { return first.Remove(t.Context(), 1) })
	<-first.Failed()
	first.stop()
	awaitVoters(second)
	second.write()
}

func TestVotersSpreadOverZones(t *testing.T) {
	t.Parallel()
	nodes := newFounders(t, 3)
	for i, zone := range []string{"a", "a", "b"} {
		nodes[i].config.Zone = zone
	}
	late := start(nodes...)[0].newJoiner()
	late.config.Zone = "c"
	start(late)
	eventually(t, func() error {
		if rec := late.record.Load(); len(rec.Etcd) != 3 || !slices.Contains(late.Voters(), late.Self()) || len(late.Voters()) != 3 {
			return fmt.Errorf("the voters are %v", late.Voters())
		}
		return nil
	})
	nodes[0].write() // One of the two is now a client.
	nodes[1].write()
	nodes[0].stop()
	nodes[1].stop()
	late.write()
}

func TestVoterMayChangeItsAddress(t *testing.T) {
	t.Parallel()
	nodes := start(newFounders(t, 3)...)
	nodes[0].stop()
	moved := nodes[1].newJoiner()
	moved.config.Dir = nodes[0].config.Dir
	start(moved)
	eventually(t, func() error {
		for _, p := range nodes[2].Member().Peers() {
			if p.Addr == moved.config.Peer {
				return nil
			}
		}
		return errors.New("etcd has the old address")
	})
	nodes[1].stop()
	nodes[2].write()
}

func TestMistakenFlagsAreRefused(t *testing.T) {
	t.Parallel()
	ours, theirs := start(newNode(t))[0], start(newNode(t))[0]
	theirs.config.Join = ours.config.Peer
	wantError(t, theirs.enter(patience), "is in another cluster")
	theirs.config.Join, theirs.config.Etcd = "", []string{ours.config.Peer}
	wantError(t, theirs.enter(patience), "without --etcd")

	impostor := ours.newJoiner()
	impostor.config.Peer = ours.config.Peer
	wantError(t, impostor.enter(patience), "finds another node at")

	loner := newNode(t)
	loner.config.Join = loner.config.Peer
	wantError(t, loner.enter(patience), "names this node itself")

	pair := newFounders(t, 2)
	pair[1].config.Founders = append(slices.Clone(pair[1].config.Founders), newNode(t).config.Peer)
	wantError(t, pair[1].enter(time.Millisecond), "deadline") // It goes on answering.
	wantError(t, pair[0].enter(patience), "must be the same on every founder")
}

func TestNewerFeatureLevelStopsTheNode(t *testing.T) {
	t.Parallel()
	n := start(newNode(t))[0]
	cluster := n.Catalog.Cluster.Get(catalog.Only).Value
	cluster.FeatureLevel++
	commit(n, n.Catalog.Cluster.Put(cluster))
	<-n.Failed()
	wantError(t, n.Err(), "upgrade Millrace")
	wantError(t, n.enter(patience), "upgrade Millrace")
}

func TestEveryMemberGivesSpaceBack(t *testing.T) {
	t.Parallel()
	nodes := newFounders(t, 3)
	for _, n := range nodes {
		n.config.CompactEvery, n.config.DefragmentBytes = time.Millisecond, 1<<20
	}
	start(nodes...)
	for range 8 {
		commit(nodes[0], meta.Op{Key: "test", Value: make([]byte, 1<<20)})
	}
	commit(nodes[0], meta.Op{Key: "test"})
	eventually(t, func() error {
		nodes[0].write() // The database frees pages as later writes commit.
		for _, n := range nodes {
			if total, used := n.Member().Size(); total > 2<<20 || n.Member().Revision() < 10 {
				return fmt.Errorf("node %d uses %d of %d bytes", n.Self(), used, total)
			}
		}
		return nil
	})
}

func TestWipedNodeWithoutFlagsHearsItsCluster(t *testing.T) {
	t.Parallel()
	first := start(newNode(t))[0]
	start(first.newJoiner(), first.newJoiner())
	// The leader's polls stand in for heartbeats.
	first.config.Dir, first.config.Hark = t.TempDir(), patience
	wantError(t, first.enter(patience), "add --join")
}

func TestDamagedLearnerIsReplaced(t *testing.T) {
	t.Parallel()
	second := start(start(newNode(t))[0].newJoiner())[0]
	hasCopy := func() error {
		if m := second.Member(); m == nil || m.Revision() < 2 {
			return errors.New("the second node has no copy")
		}
		return nil
	}
	eventually(t, hasCopy)
	second.stop()
	os.RemoveAll(filepath.Join(second.config.Dir, etcdName))
	start(second)
	eventually(t, hasCopy)
}
