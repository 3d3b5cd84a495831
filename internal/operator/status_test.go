package operator

import (
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/member"
	"github.com/millrace-io/millrace/internal/store"
)

const mebibyte = 1 << 20

// threeNodes returns nodes that are up and copy at 10 MiB/s. Node N has disk N.
func threeNodes(full catalog.DiskID, ledgers ...catalog.Ledger) *survey {
	s := &survey{self: 1, byDisk: map[catalog.DiskID]*node{}}
	c := class{width: 3, quorum: 2}
	for id := catalog.DiskID(1); id <= 3; id++ {
		space := store.Space{FreeBytes: mebibyte, Full: id == full}
		n := &node{
			Node: catalog.Node{ID: catalog.NodeID(id), Broker: true, Disks: []catalog.DiskID{id}}, up: true, voter: true,
			report: member.Report{Disks: map[catalog.DiskID]store.Space{id: space}, RepairBytesPerSecond: 10 * mebibyte},
		}
		s.nodes, s.byDisk[id] = append(s.nodes, n), n
		c.disks = append(c.disks, ledger.Disk{ID: id, Space: space, Node: n.Node, Live: true})
	}
	s.classes = map[catalog.Class]class{catalog.DefaultClass: c}
	for _, l := range ledgers {
		l.Class, l.State = catalog.DefaultClass, catalog.Sealed
		s.hold(l, false)
	}
	return s
}

func wantFindings(t *testing.T, status api.Status, state api.State, phrases ...string) {
	t.Helper()
	if status.State != state || len(status.Findings) != len(phrases) {
		t.Fatalf("it is %s with %+v, want %s with %q", status.State, status.Findings, state, phrases)
	}
	for i, phrase := range phrases {
		if !strings.Contains(status.Findings[i].Text, phrase) {
			t.Errorf("finding %d is %q, want %q", i, status.Findings[i].Text, phrase)
		}
	}
}

func TestRepairEndsWhenItsBusiestNodeDoes(t *testing.T) {
	status := threeNodes(0,
		catalog.Ledger{ID: 1, Length: 100 * mebibyte, Replicas: []catalog.DiskID{1}, Filling: []catalog.DiskID{2, 3}},
		catalog.Ledger{ID: 2, Length: 800 * mebibyte, Replicas: []catalog.DiskID{1, 2}, Filling: []catalog.DiskID{3}},
	).status(true)
	wantFindings(t, status, api.AtRisk, "Only one whole copy can be reached of 1 ledger (100.0 MiB)", "1000.0 MiB to copy at 20.0 MiB/s, so it ends in about 1m30s")
	if want := (api.Repair{BytesLeft: 1000 * mebibyte, BytesPerSecond: 20 * mebibyte, SecondsLeft: 90}); status.Repair != want {
		t.Errorf("repair is %+v, want %+v", status.Repair, want)
	}
}

func TestNoEndIsPromisedForARepairThatCannotGoOn(t *testing.T) {
	short := catalog.Ledger{ID: 1, Length: mebibyte, Replicas: []catalog.DiskID{1, 2}, Filling: []catalog.DiskID{3}}
	wantFindings(t, threeNodes(3, short).status(true), api.Degraded, "of node 3 is full, with 1.0 MiB free", "waits for somewhere to put a replica")
	wantFindings(t, threeNodes(0, short).status(false), api.Impaired, "has no quorum", "waits for the metadata store")
}

func TestReplicasOnOneNodeCountOnce(t *testing.T) {
	s := threeNodes(0)
	s.byDisk[4] = s.byDisk[1]
	s.hold(catalog.Ledger{ID: 1, Class: catalog.DefaultClass, State: catalog.Sealed, Length: 1, Replicas: []catalog.DiskID{1, 4}}, false)
	if status := s.status(true); status.State != api.AtRisk {
		t.Fatalf("it is %s: %+v", status.State, status.Findings)
	}
}
