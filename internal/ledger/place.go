package ledger

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/store"
)

// shunTime is how long a disk that failed us is used only as a last resort.
const shunTime = 3 * time.Second

// Disk is a disk's place and condition.
type Disk struct {
	ID catalog.DiskID
	store.Space
	Node catalog.Node
	Live bool
	// Shaky is set if the node is shutting down, or the disk has just failed us.
	Shaky bool
	// Barred is set if the class may not use the disk's pool. Replicas that are
	// there already still count, until they have been moved.
	Barred bool
}

// Fit reports whether the disk should be given new replicas.
func (d Disk) Fit() bool { return d.Live && !d.Shaky && !d.Full && !d.Node.Draining && !d.Barred }

// Disks returns the disks that may hold ledgers of a class.
func (c *Client) Disks(class catalog.Class) []Disk {
	return slices.DeleteFunc(c.AllDisks(class), func(d Disk) bool { return d.Barred })
}

// AllDisks is Disks, with those that are barred to the class.
func (c *Client) AllDisks(class catalog.Class) []Disk {
	var disks []Disk
	pools := c.Catalog.Pools()
	for _, n := range c.Catalog.Nodes.All() {
		node := n.Value
		for _, id := range node.Disks {
			d := Disk{ID: id, Node: node, Shaky: !c.Members.Available(node.ID) || c.shunned(id), Barred: !pools.MayStore(class, node)}
			if s := c.local(id); s != nil {
				d.Space, d.Live = s.Space(), true
			} else if node.ID != c.Members.Self && c.Members.Live(node.ID) {
				d.Space, d.Live = c.Members.Report(node.ID).Disks[id]
			}
			disks = append(disks, d)
		}
	}
	return disks
}

func (c *Client) shun(id catalog.DiskID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failedAt[id] = time.Now()
}

func (c *Client) shunned(id catalog.DiskID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	at, failed := c.failedAt[id]
	return failed && time.Since(at) < shunTime
}

// Width returns how many replicas a class's ledgers should have, and how many
// must acknowledge. Nodes that are down or gone lower neither.
func (c *Client) Width(class catalog.Class) (replicas, quorum int) {
	replicas = max(1, min(class.Replicas, c.Catalog.Cluster.Get(catalog.Only).Value.Width))
	return replicas, replicas/2 + 1
}

// Spread adds to chosen, until it has n, disks that pass ok and are not barred:
// each on a node of its own, and in the zone least used so far. Among equals it
// takes the node near, and otherwise draws by free space, so that new disks fill first.
func Spread(chosen, disks []Disk, n int, near catalog.NodeID, ok func(Disk) bool) []Disk {
	for len(chosen) < n {
		var best Disk
		var bestRank []float64
		for _, d := range disks {
			if d.Barred || !ok(d) || slices.ContainsFunc(chosen, func(o Disk) bool { return o.Node.ID == d.Node.ID }) {
				continue
			}
			inZone := count(chosen, func(o Disk) bool { return o.Node.Zone == d.Node.Zone })
			rank := []float64{float64(inZone), 1, rand.ExpFloat64() / float64(d.FreeBytes+1)}
			if d.Node.ID == near {
				rank[1] = 0
			}
			if bestRank == nil || slices.Compare(rank, bestRank) < 0 {
				best, bestRank = d, rank
			}
		}
		if bestRank == nil {
			break
		}
		chosen = append(chosen, best)
	}
	return chosen
}

// Zones returns how many zones the disks are in.
func Zones(disks []Disk) int {
	zones := map[string]bool{}
	for _, d := range disks {
		zones[d.Node.Zone] = true
	}
	return len(zones)
}

// place picks the disks for a new ledger. It may return fewer than a quorum.
// Draining disks make up the width, and full or shaky ones only the quorum.
func (c *Client) place(class catalog.Class, disks []Disk) (chosen []Disk, quorum int) {
	replicas, quorum := c.Width(class)
	self := c.Members.Self
	chosen = Spread(nil, disks, replicas, self, Disk.Fit)
	chosen = Spread(chosen, disks, replicas, self, func(d Disk) bool { return d.Live && !d.Shaky && !d.Full })
	chosen = Spread(chosen, disks, quorum, self, func(d Disk) bool { return d.Live && !d.Full })
	return Spread(chosen, disks, quorum, self, func(d Disk) bool { return d.Live }), quorum
}

// better reports whether a is a better home for a ledger than b.
func better(a, b []Disk) bool {
	merit := func(disks []Disk) []int {
		return []int{
			-count(disks, func(d Disk) bool { return d.Barred }),
			-count(disks, func(d Disk) bool { return d.Full }),
			-count(disks, func(d Disk) bool { return d.Shaky }),
			len(disks),
			count(disks, Disk.Fit),
			Zones(disks),
		}
	}
	return slices.Compare(merit(a), merit(b)) > 0
}

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
