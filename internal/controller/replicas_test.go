package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/ledger"
)

// newHome reads one word a disk, from disk 1 on: its zone, then d if it is
// draining, r if it is rebooting, x if it has been down too long, or ? if it is lost.
func newHome(words string) *home {
	h := &home{width: 3, lasting: map[catalog.DiskID]bool{}}
	for i, word := range strings.Fields(words) {
		state := word[1:]
		if state == "?" {
			continue
		}
		d := ledger.Disk{ID: catalog.DiskID(i + 1), Live: state != "r" && state != "x"}
		d.Node = catalog.Node{ID: catalog.NodeID(i + 1), Zone: word[:1], Draining: state == "d"}
		d.FreeBytes = int64(i)
		h.disks, h.lasting[d.ID] = append(h.disks, d), state != "d" && state != "x"
	}
	h.zones = ledger.Zones(ledger.Spread(nil, h.disks, h.width, 0, ledger.Disk.Fit))
	return h
}

func TestReplicasAreReplacedBeforeTheyAreGivenUp(t *testing.T) {
	type ids = []catalog.DiskID
	for _, c := range []struct {
		name, disks       string
		replicas, filling ids
		want              string // replicas, filling, stale
	}{
		{"a whole ledger stays put when a node joins", "a a a a", ids{1, 2, 3}, nil, "[1 2 3] [] []"},
		{"a single node's ledger gains replicas", "a a a", ids{1}, nil, "[1] [2 3] []"},
		{"a reboot is waited for", "a a ar a", ids{1, 2, 3}, nil, "[1 2 3] [] []"},
		{"a long absence is not", "a a ax a", ids{1, 2, 3}, nil, "[1 2 3] [4] []"},
		{"the absent replica goes once replaced", "a a ax a", ids{1, 2, 3, 4}, nil, "[1 2 4] [] [3]"},
		{"but not while another is rebooting", "a ar ad a", ids{1, 2, 3, 4}, nil, "[1 2 3 4] [] []"},
		{"a draining disk keeps what has nowhere to go", "a a ad", ids{1, 2, 3}, nil, "[1 2 3] [] []"},
		{"a lost disk is replaced at once", "a a a? a", ids{1, 2, 3}, nil, "[1 2] [4] []"},
		{"a lost disk with the only copy stays listed", "a? ar ar", ids{1}, nil, "[1] [] []"},
		{"a repair onto a dead disk goes elsewhere", "a a ax a", ids{1, 2}, ids{3}, "[1 2] [4] [3]"},
		{"a missing zone gets a replica", "a a b c", ids{1, 2, 3}, nil, "[1 2 3] [4] []"},
		{"and then the crowded zone gives one up", "a a b c", ids{1, 2, 3, 4}, nil, "[2 3 4] [] [1]"},
	} {
		l := newHome(c.disks).arrange(catalog.Ledger{State: catalog.Sealed, Replicas: c.replicas, Filling: c.filling})
		numbers := func(disks ids) (list []int) {
			for _, d := range disks {
				list = append(list, int(d))
			}
			slices.Sort(list)
			return list
		}
		if got := fmt.Sprint(numbers(l.Replicas), numbers(l.Filling), numbers(l.Stale)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
