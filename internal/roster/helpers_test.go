package roster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/rpc"
)

const patience = time.Minute

// testNode is a Roster behind a port that stays its own across restarts.
type testNode struct {
	*Roster
	t      *testing.T
	config Config
	port   *net.TCPListener
	stop   func()

	stopRefusing func()
}

// borrowed lets a server close a listener without giving up the port.
type borrowed struct{ *net.TCPListener }

func (b borrowed) Close() error { return b.SetDeadline(time.Now()) }

func (b borrowed) Accept() (net.Conn, error) {
	conn, err := b.TCPListener.Accept()
	if err != nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

// borrow lends the port to serve, and returns the way to take it back.
func (n *testNode) borrow(serve func(net.Listener)) func() {
	_ = n.port.SetDeadline(time.Time{})
	var serving sync.WaitGroup
	serving.Go(func() { serve(borrowed{n.port}) })
	return sync.OnceFunc(func() {
		borrowed{n.port}.Close()
		serving.Wait()
	})
}

// refuse makes the port behave like that of a process which is gone.
func (n *testNode) refuse() {
	n.stopRefusing = n.borrow(func(l net.Listener) {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	})
}

func newNode(t *testing.T) *testNode {
	port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	addr := port.Addr().String()
	logger := slog.New(slog.NewTextHandler(t.Output(), nil)).With("at", addr)
	n := &testNode{t: t, port: port, stop: func() {}, config: Config{Dir: t.TempDir(), Peer: addr, Storage: true, Logger: logger}}
	n.refuse()
	t.Cleanup(func() {
		n.stop()
		n.stopRefusing()
		port.Close()
	})
	return n
}

func newFounders(t *testing.T, size int) []*testNode {
	var nodes []*testNode
	var addrs []string
	for range size {
		n := newNode(t)
		nodes, addrs = append(nodes, n), append(addrs, n.config.Peer)
	}
	for _, n := range nodes {
		n.config.Founders = addrs
	}
	return nodes
}

func (n *testNode) newJoiner() *testNode {
	joiner := newNode(n.t)
	joiner.config.Join = n.config.Peer
	return joiner
}

func (n *testNode) enter(limit time.Duration) (err error) {
	n.stop()
	server := rpc.NewServer(0, n.config.Logger)
	n.config.Server = server
	if n.Roster, err = New(n.config); err != nil {
		return err
	}
	n.stopRefusing()
	served := n.borrow(func(l net.Listener) { _ = server.Serve(l) })
	n.stop = sync.OnceFunc(func() {
		server.Close()
		served()
		n.refuse()
		n.Close()
	})
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return n.Enter(ctx)
}

func start(nodes ...*testNode) []*testNode {
	t := nodes[0].t
	t.Helper()
	errs := make([]error, len(nodes))
	var entering sync.WaitGroup
	for i, n := range nodes {
		entering.Go(func() { errs[i] = n.enter(patience) })
	}
	entering.Wait()
	if err := cmp.Or(errs...); err != nil {
		t.Fatal(err)
	}
	return nodes
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func (n *testNode) write() {
	n.t.Helper()
	eventually(n.t, func() error {
		_, err := n.Catalog.Reserve(n.t.Context(), "test", 1)
		return err
	})
}

// awaitVoters waits until exactly these nodes are etcd's members, and all vote.
func awaitVoters(nodes ...*testNode) {
	nodes[0].t.Helper()
	var want []catalog.NodeID
	for _, n := range nodes {
		want = append(want, n.Self())
	}
	slices.Sort(want)
	for _, n := range nodes {
		eventually(n.t, func() error {
			if m := n.Member(); m == nil || !m.Votes() || len(m.Peers()) != len(want) || !slices.Equal(n.Voters(), want) {
				return fmt.Errorf("node %d sees the voters %v, want %v", n.Self(), n.Voters(), want)
			}
			return nil
		})
	}
}

// leaderFirst returns the nodes, starting with etcd's leader.
func leaderFirst(nodes []*testNode) (ordered []*testNode) {
	eventually(nodes[0].t, func() error {
		i := slices.IndexFunc(nodes, func(n *testNode) bool { return n.Member() != nil && n.Member().Leads() })
		if i < 0 {
			return fmt.Errorf("no leader")
		}
		ordered = slices.Concat(nodes[i:], nodes[:i])
		return nil
	})
	return ordered
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}
