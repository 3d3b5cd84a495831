package controller

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/member"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/rpc"
)

// newCluster returns the controller of a cluster at rest that exists only as
// records. No heartbeat has been sent, so no node counts as dead.
func newCluster(t testing.TB, nodes, shards, ledgers int) *Controller {
	logger := slog.New(slog.DiscardHandler)
	cat, err := catalog.Load(t.Context(), meta.NewMemory(), logger)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cat.Close)
	ops := []meta.Op{cat.Cluster.Put(catalog.Cluster{ID: 1, Width: nodes})}
	disk := func(i int) catalog.DiskID { return catalog.DiskID(1 + i%nodes) }
	for i := range nodes {
		ops = append(ops, cat.Nodes.Put(catalog.Node{ID: catalog.NodeID(1 + i), Broker: true, Disks: []catalog.DiskID{disk(i)}}))
	}
	for i := range shards {
		log := catalog.Log{Shard: catalog.ShardID(1 + i)}
		for n := i; n < ledgers; n += shards {
			id := catalog.LedgerID(1 + n)
			log.References = append(log.References, id)
			ops = append(ops, cat.Ledgers.Put(catalog.Ledger{
				ID: id, Class: catalog.DefaultClass, State: catalog.Sealed, Replicas: []catalog.DiskID{disk(n), disk(n + 1), disk(n + 2)}, Quorum: 2,
			}))
		}
		part := catalog.Range{First: uint32(i << 32 / shards), Last: uint32((i+1)<<32/shards - 1)}
		ops = append(ops, cat.Logs.Put(log), cat.Shards.Put(catalog.Shard{ID: log.Shard, Class: catalog.DefaultClass, Range: part, Owner: catalog.NodeID(1 + i%nodes)}))
	}
	for some := range slices.Chunk(ops, meta.MaxOps) {
		commit(t, cat, some...)
	}
	server := rpc.NewServer(1, logger)
	t.Cleanup(server.Close)
	// The controller is not itself one of the nodes, so it asks none for a report.
	members := member.New(member.Config{Catalog: cat})
	return &Controller{Config: Config{
		Catalog: cat, Members: members, Logger: logger, Tuning: Tuning{RepairPatience: RepairPatience},
		Ledgers: ledger.New(ledger.Config{Catalog: cat, Members: members, Server: server, Logger: logger, Metrics: ledger.NewMetrics(nil)}),
	}}
}

func commit(t testing.TB, cat *catalog.Catalog, ops ...meta.Op) {
	if _, err := cat.Commit(t.Context(), nil, ops...); err != nil {
		t.Fatal(err)
	}
}

func TestLedgersAreReviewedOnlyWhenTheyOrTheirSurroundingsChange(t *testing.T) {
	d := &ledgerDuty{Controller: newCluster(t, 3, 2, 100)}
	cat := d.Catalog
	if edits := d.review(); len(edits) != 0 || len(d.candidates()) != 0 {
		t.Fatalf("a cluster at rest got the edits %v, or is looked at again", edits)
	}

	log := cat.Logs.Get(1).Value
	dropped := log.References[0]
	log.References = log.References[1:]
	commit(t, cat, cat.Logs.Put(log))
	for range 2 { // an edit that was not made is proposed again
		if edits := d.review(); len(edits) != 1 || edits[0].ledger.ID != dropped || edits[0].ledger.State != catalog.Deleted {
			t.Fatalf("after ledger %d was dropped, the edits are %v", dropped, edits)
		}
	}

	// As in a split, a reference passes from one log to another.
	commit(t, cat, cat.Logs.Delete(1), cat.Logs.Put(catalog.Log{Shard: 3, References: log.References}))
	if edits := d.review(); len(edits) != 1 {
		t.Fatalf("after a split there are %d edits", len(edits))
	}

	node := cat.Nodes.Get(1).Value
	node.Draining = true
	commit(t, cat, cat.Nodes.Put(node))
	if n := len(d.candidates()); n != 100 {
		t.Fatalf("after a node began to drain, %d of 100 ledgers are looked at", n)
	}
}

func BenchmarkPass(b *testing.B) {
	for _, size := range []struct{ nodes, shards, ledgers int }{{10, 40, 10_000}, {10, 40, 100_000}, {100, 400, 100_000}} {
		c := newCluster(b, size.nodes, size.shards, size.ledgers)
		failover, balancer, ledgers := &failover{Controller: c}, &balancer{Controller: c}, &ledgerDuty{Controller: c}
		run := func(duty string, pass func()) {
			b.Run(fmt.Sprintf("nodes=%d/shards=%d/ledgers=%d/%s", size.nodes, size.shards, size.ledgers, duty), func(b *testing.B) {
				for pass(); b.Loop(); {
					pass()
				}
			})
		}
		run("failover", func() { _ = failover.pass(b.Context(), meta.Condition{}) })
		run("balance", func() {
			balancer.census()
			r := ring{tuning: c.Tuning}
			balancer.survey()
			for _, s := range c.Catalog.Ring(catalog.DefaultClass) {
				if r.shards = append(r.shards, loaded{Shard: s}); !slices.Contains(r.brokers, s.Owner) {
					r.brokers = append(r.brokers, s.Owner)
				}
			}
			balancer.choose(catalog.DefaultClass, r)
		})
		run("ledgers", func() { ledgers.review() })
		run("ledgers-after-a-node-changes", func() { (&ledgerDuty{Controller: c}).review() })
	}
}
