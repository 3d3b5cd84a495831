package cluster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// pools is two pools of three nodes. Kafka's clients belong to the tenant public,
// which is the one pinned.
type pools struct {
	*testing.T
	blue, gold []*proc.Node
	admin      *kadm.Client
	neighbour  *api.Client
}

func (p *pools) run(args string) (string, error) {
	return proc.Run(p, "", append(strings.Fields(args), "--server", p.blue[0].HTTP)...)
}

func (p *pools) says(args string, texts ...string) {
	p.Helper()
	proc.Eventually(p, func() error {
		out, err := p.run(args)
		for _, text := range texts {
			if err == nil && !strings.Contains(out, text) {
				err = fmt.Errorf("millrace %s does not say %q:\n%s", args, text, out)
			}
		}
		return err
	})
}

func (p *pools) refuses(args, text string) {
	p.Helper()
	if _, err := p.run(args); err == nil || !strings.Contains(err.Error(), text) {
		p.Fatalf("millrace %s: got %v, want %q", args, err, text)
	}
}

var notes = api.Source{Queue: "notes"}

// note publishes one message as the neighbour.
func (p *pools) note(partition int32) {
	p.Helper()
	if _, err := p.neighbour.Publish(patient(p.T), notes, api.Batch{Partition: &partition, Messages: make([]api.NewMessage, 1)}); err != nil {
		p.Fatal(err)
	}
}

// leaders returns the nodes that lead a topic's partitions.
func (p *pools) leaders(name string) (nodes []*proc.Node, err error) {
	described, err := p.admin.Metadata(patient(p.T), name)
	for _, n := range slices.Concat(p.blue, p.gold) {
		for _, b := range described.Brokers {
			leads := func(d kadm.PartitionDetail) bool { return d.Leader == b.NodeID }
			if fmt.Sprintf("%s:%d", b.Host, b.Port) == n.Kafka && slices.ContainsFunc(described.Topics[name].Partitions.Sorted(), leads) {
				nodes = append(nodes, n)
			}
		}
	}
	return nodes, err
}

func (p *pools) apart(pinned, shared []*proc.Node) error {
	return errors.Join(p.ledApart(pinned, shared), storedApart(pinned, shared))
}

// ledApart checks who leads the pinned topic and an unpinned one.
func (p *pools) ledApart(pinned, shared []*proc.Node) error {
	for name, pool := range map[string][]*proc.Node{topic: pinned, "old": shared} {
		leaders, err := p.leaders(name)
		if err != nil || len(leaders) == 0 || slices.ContainsFunc(leaders, func(n *proc.Node) bool { return !slices.Contains(pool, n) }) {
			return fmt.Errorf("topic %s is led by %v, outside %v: %w", name, proc.Seeds(leaders...), proc.Seeds(pool...), err)
		}
	}
	return nil
}

// storedApart checks whose ledgers, of every purpose, are on each disk.
func storedApart(pinned, shared []*proc.Node) error {
	for _, n := range slices.Concat(pinned, shared) {
		files, _ := filepath.Glob(filepath.Join(n.DataDir, "disk", "0*"))
		if len(files) == 0 {
			return fmt.Errorf("the node at %s has no ledgers", n.Kafka)
		}
		for _, file := range files {
			if header, ok := headerOf(file); ok && (header.Class.Tenant == "public") != slices.Contains(pinned, n) {
				return fmt.Errorf("the node at %s has %s, of class %s", n.Kafka, filepath.Base(file), header.Class)
			}
		}
	}
	return nil
}

// headerOf fails for a file that is being made or deleted.
func headerOf(path string) (frame.Header, bool) {
	file, err := os.Open(path)
	if err != nil {
		return frame.Header{}, false
	}
	defer file.Close()
	block := make([]byte, frame.LedgerHeaderBytes)
	if _, err := io.ReadFull(file, block); err != nil {
		return frame.Header{}, false
	}
	number, _, _ := strings.Cut(filepath.Base(path), ".")
	id, _ := strconv.ParseUint(number, 10, 64)
	header, err := frame.DecodeHeader(block, catalog.LedgerID(id))
	return header, err == nil
}

func TestAPinnedTenantHasItsPoolToItself(t *testing.T) {
	t.Parallel()
	p := &pools{T: t, blue: proc.Start(proc.NewCluster(t, 3, "--pool", "blue")...)}
	for range 3 {
		p.gold = append(p.gold, proc.NewNode(t, "--join", p.blue[0].Peer, "--pool", "gold"))
	}
	all := slices.Concat(p.blue, proc.Start(p.gold...))
	awaitBrokers(t, all[0], proc.Seeds(all...)...)
	client := connect(t, proc.Seeds(all...))
	p.admin = kadm.NewClient(client)

	// Before the pin, everybody's messages are on every node.
	createTopic(t, client, "old")
	p.says("tenant create other")
	p.says("namespace create other/app")
	p.says("queue create notes -p 12 -N other/app")
	p.neighbour, _ = api.NewClient(all[0].HTTP, "other/app")
	for i := range int32(12) {
		p.note(i)
	}

	p.refuses("tenant pin public --pool silver", `pool "silver" would have no broker`)
	p.refuses("tenant pin nobody --pool gold", `there is no tenant "nobody"`)
	p.refuses("tenant pin public --pool gold", "has 1 topic whose messages lie among other tenants'")
	p.says("tenant pin public --pool gold --leave-existing", "pool gold  pool gold  1")
	p.refuses("tenant pin other --storage blue --leave-existing", "the shared part of the cluster")
	p.refuses("topic create squatter -c pool=gold -N other/app", "is reserved")
	p.refuses("topic create stray -c pool=blue", "cannot choose a pool")
	p.refuses("topic create wide --replicas 4", "3 storage nodes for 4 replicas")
	counter := startCounter(t, all...)
	proc.Eventually(t, func() error { return p.apart(p.gold, p.blue) })
	p.says("topic describe "+topic, "pool gold")
	p.says("status", "HEALTHY", "pool gold, 3 of 3 up")

	// The pool fails over within itself, and then stops rather than spill.
	p.gold[0].Kill()
	counter.progress()
	p.gold[1].Kill()
	p.says("status", "IMPAIRED", "Start the storage nodes of pool gold", "pool gold, 1 of 3 up")
	p.note(0)
	if err := p.apart(p.gold, p.blue); err != nil {
		t.Fatal(err)
	}
	proc.Start(p.gold[:2]...)
	counter.progress()

	// Under load, the two pools change places, one role at a time.
	p.says("tenant pin public --brokers blue --storage gold")
	proc.Eventually(t, func() error { return errors.Join(p.ledApart(p.blue, p.gold), storedApart(p.gold, p.blue)) })
	counter.progress()
	p.says("tenant pin public --pool blue")
	proc.Eventually(t, func() error { return p.apart(p.blue, p.gold) })
	p.says("status", "HEALTHY")
	counter.verify(all...)
	for kept := 0; kept < 13; {
		got, err := p.neighbour.Receive(patient(t), notes, api.Receive{Max: 100, Wait: api.Duration(api.MaxWait)})
		if kept += len(got); err != nil || len(got) == 0 {
			t.Fatalf("the neighbour has %d of its 13 messages: %v", kept, err)
		}
	}
}
