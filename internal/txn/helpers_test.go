package txn

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/rpc"
)

const timeout = time.Minute

var (
	checkout = Key{Namespace: "public/default", ID: "checkout"}
	orders   = &catalog.Topic{ID: 100, Name: "public/default/orders", Partitions: 2, Class: catalog.DefaultClass}
	refunds  = &catalog.Topic{ID: 101, Name: "public/default/refunds", Partitions: 1, Class: catalog.DefaultClass}
	both     = []partition.ID{orders.Partition(0), refunds.Partition(0)}
)

// node is a Router whose disk and ownership the test controls.
type node struct {
	mu      sync.Mutex
	rows    map[partition.ID]map[string][]byte
	writes  int
	markers map[partition.ID][]partition.Marker
	epoch   int32
	deposed bool // the partitions are elsewhere, and only a proof shows it
	// refusing is the answer to the markers for a topic.
	refusing map[partition.TopicID]error
	stalled  bool
	waiting  []func(store bool, err error)
}

// set changes the node, and lets the coordinator come to rest.
func (n *node) set(change func()) {
	n.mu.Lock()
	change()
	n.mu.Unlock()
	synctest.Wait()
}

// finish ends the stalled writes, and lets later ones through.
func (n *node) finish(store bool, err error) {
	n.set(func() {
		for _, write := range n.waiting {
			write(store, err)
		}
		n.waiting, n.stalled = nil, false
	})
}

func (*node) Self() catalog.NodeID     { return 1 }
func (*node) Live(catalog.NodeID) bool { return true }

func (n *node) Epoch(context.Context, partition.ID) (int32, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.epoch, nil
}

func (n *node) Confirm(_ context.Context, _ partition.ID, epoch int32) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.deposed || epoch != n.epoch {
		return partition.ErrNotOwner
	}
	return nil
}

func (n *node) ScanState(_ context.Context, id partition.ID, _ []byte, visit func(key, value []byte) error) (int32, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(n.rows[id])) {
		if err := visit([]byte(key), n.rows[id][key]); err != nil {
			return 0, err
		}
	}
	return n.epoch, nil
}

func (n *node) WriteState(_ context.Context, id partition.ID, epoch int32, rows []partition.Row, done func(error)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.deposed || epoch != n.epoch {
		done(partition.ErrNotOwner)
		return
	}
	if n.writes++; n.rows[id] == nil {
		n.rows[id] = map[string][]byte{}
	}
	rows = slices.Clone(rows)
	write := func(store bool, err error) {
		for _, row := range rows {
			if store && row.Value == nil {
				delete(n.rows[id], string(row.Key))
			} else if store {
				n.rows[id][string(row.Key)] = row.Value
			}
		}
		done(err)
	}
	if n.stalled {
		n.waiting = append(n.waiting, write)
	} else {
		write(true, nil)
	}
}

func (n *node) EndTxn(_ context.Context, id partition.ID, m partition.Marker, done func(error)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.refusing[id.Topic] == nil {
		n.markers[id] = append(n.markers[id], m)
	}
	done(n.refusing[id.Topic])
}

// rig is a coordinator on a fake clock, with shorthand for the id checkout.
type rig struct {
	*Coordinator
	t    *testing.T
	node *node
	who  Producer
}

func run(t *testing.T, config Config, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		logger := slog.New(slog.DiscardHandler)
		c, err := catalog.Load(t.Context(), meta.NewMemory(), logger)
		want(t, err, nil)
		defer c.Close()
		want(t, c.EnsureRing(t.Context(), catalog.DefaultClass, []catalog.NodeID{1}), nil)
		err = c.Topics.Put(t.Context(), orders, refunds)
		want(t, err, nil)

		n := &node{rows: map[partition.ID]map[string][]byte{}, markers: map[partition.ID][]partition.Marker{}, refusing: map[partition.TopicID]error{}}
		config.Catalog, config.Router, config.Server = c, n, rpc.NewServer(1, logger)
		r := &rig{Coordinator: New(config), t: t, node: n}
		defer r.Close()
		r.who, err = r.Init(t.Context(), checkout, NoProducer, timeout)
		want(t, err, nil)
		test(t, r)
	})
}

func (r *rig) add(ids ...partition.ID) error {
	_, err := r.Add(r.t.Context(), checkout, r.who, ids)
	return err
}

func (r *rig) commit() error {
	_, err := r.End(r.t.Context(), checkout, r.who, true, false)
	return err
}

// takeOver is a move to a new owner, which finds what was stored.
func (r *rig) takeOver() {
	r.node.set(func() { r.node.epoch++ })
	r.sleep(time.Second)
}

func (r *rig) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) wantState(state State) {
	r.t.Helper()
	synctest.Wait()
	d, err := r.Describe(r.t.Context(), checkout)
	want(r.t, err, nil)
	equal(r.t, d.State, state)
}

// wantMarkers compares the outcomes that a partition has been told, true for a commit.
func (r *rig) wantMarkers(id partition.ID, commits ...bool) {
	r.t.Helper()
	var got []bool
	synctest.Wait()
	r.node.set(func() {
		for _, m := range r.node.markers[id] {
			got = append(got, m.Commit)
		}
	})
	equal(r.t, got, commits)
}

// begin starts a call, and lets it run as far as it can.
func begin(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

func want(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
