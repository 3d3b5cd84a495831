// Package roster decides which cluster a node belongs to and as whom, and which
// nodes run the members of the embedded etcd.
//
// A node is known by a token that it draws when its data directory is empty, so
// a wiped node is always a new one. One record in the metadata store gives each
// node a seat, and names the etcd member that the seat should run. Whichever
// node holds etcd's leadership moves etcd's own membership towards that record,
// a step at a time; each node starts or stops its member to match.
//
// There is one way in. A cluster is founded by one node, and every other,
// founder or not, joins it as a client of etcd, then perhaps as a learner, and
// then as a voter. A damaged member heals the same way.
//
// Everything here is safe for concurrent use.
package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta/etcd"
	"github.com/millrace-io/millrace/internal/rpc"
)

const (
	retryPause = 50 * time.Millisecond
	// askTimeout bounds a question to another node.
	askTimeout = 500 * time.Millisecond
)

// Config describes a node's place in its cluster.
type Config struct {
	// Dir is the node's data directory, which the caller has locked.
	Dir string
	// Peer is the host:port at which other nodes reach Server.
	Peer    string
	Zone    string
	Storage bool
	// Founders and Join hold peer addresses. They say where to find a cluster
	// when Dir is empty; later they are only checked against it.
	Founders []string
	Join     string
	// Etcd, if not empty, holds the endpoints of an outside etcd.
	Etcd       []string
	EtcdPrefix string
	EtcdLogin  etcd.Login
	// Trust is the one that Server requires, or nil.
	Trust *rpc.Trust
	// Server is told the cluster's id once that is known.
	Server *rpc.Server
	Logger *slog.Logger

	// Hark is how long a node that has neither Founders nor Join listens for a
	// cluster that expects someone at its address, before it founds its own.
	Hark time.Duration
	// CompactEvery is how often etcd forgets history, and the least it keeps.
	// Zero means a minute.
	CompactEvery time.Duration
	// DefragmentBytes is the least waste that is worth a defragmentation. Zero
	// means 32 MiB.
	DefragmentBytes int64
}

// Roster is one node's membership.
type Roster struct {
	// Catalog and Client are set once Enter has succeeded, until Close.
	Catalog *catalog.Catalog
	Client  *rpc.Client

	config   Config
	stranger *rpc.Client // for calls made before the cluster is known
	store    *etcd.Store
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	member  atomic.Pointer[etcd.Member]
	record  atomic.Pointer[record]
	waiting atomic.Pointer[error]
	leaving atomic.Bool
	// Each is prodded when the record changes.
	wakeHost, wakeLeader chan struct{}

	failure context.Context
	fail    context.CancelCauseFunc

	mu       sync.Mutex
	identity identity
}

// New reads the node's identity, creating one in an empty directory, and begins
// to answer other nodes. The Roster must be closed.
func New(config Config) (*Roster, error) {
	config.CompactEvery = cmp.Or(config.CompactEvery, time.Minute)
	config.DefragmentBytes = cmp.Or(config.DefragmentBytes, 32<<20)
	id, err := openIdentity(config.Dir)
	if err != nil {
		return nil, err
	}
	r := &Roster{
		config: config, identity: id, stranger: rpc.NewClient(0, config.Trust.Dial),
		wakeHost: make(chan struct{}, 1), wakeLeader: make(chan struct{}, 1),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.failure, r.fail = context.WithCancelCause(context.Background())
	rpc.HandleOpen(config.Server, callHello, r.hello)
	rpc.HandleOpen(config.Server, callReach, r.reach)
	rpc.Handle(config.Server, callStatus, r.status)
	rpc.Handle(config.Server, callDefragment, r.defragment)
	config.Server.Share(http.HandlerFunc(r.serveEtcd))
	return r, nil
}

func (r *Roster) serveEtcd(w http.ResponseWriter, req *http.Request) {
	if m := r.member.Load(); m != nil {
		m.ServeHTTP(w, req)
		return
	}
	http.Error(w, "this is a Millrace peer port, and no etcd member runs here", http.StatusServiceUnavailable)
}

// Self returns the node's id, or 0 before it has one.
func (r *Roster) Self() catalog.NodeID { return r.self().Node }

// Cluster returns the cluster's id, or 0 before it is known.
func (r *Roster) Cluster() uint64 { return r.self().Cluster }

// Waiting returns what Enter is waiting for, or nil.
func (r *Roster) Waiting() error {
	if reason := r.waiting.Load(); reason != nil {
		return *reason
	}
	return nil
}

// Failed is closed when the node must stop: it was removed, its etcd member
// cannot go on, or the cluster has outgrown this build. Err then says why.
func (r *Roster) Failed() <-chan struct{} { return r.failure.Done() }

// Err returns nil until Failed is closed.
func (r *Roster) Err() error { return context.Cause(r.failure) }

// Voters returns the nodes whose members vote in the embedded etcd. It is empty
// with an outside one.
func (r *Roster) Voters() []catalog.NodeID {
	var nodes []catalog.NodeID
	if rec := r.record.Load(); rec != nil {
		for _, s := range rec.voters() {
			nodes = append(nodes, s.Node)
		}
	}
	return nodes
}

// Member returns the etcd member that this node runs, or nil.
func (r *Roster) Member() *etcd.Member { return r.member.Load() }

// StepDown passes on etcd's leadership, if this node has it, so that stopping
// the node costs the others no election.
func (r *Roster) StepDown(ctx context.Context) {
	r.leaving.Store(true)
	if m := r.member.Load(); m != nil && m.Leads() && len(r.Voters()) > 1 {
		if err := r.abdicateTo(ctx, m, *r.record.Load()); err != nil {
			r.config.Logger.Debug("kept the leadership of the metadata store", "error", err)
		}
	}
}

// Close stops the catalog and the node's etcd member.
func (r *Roster) Close() {
	r.cancel()
	r.running.Wait()
	if r.Catalog != nil {
		r.Catalog.Close()
	}
	if r.store != nil {
		r.store.Close()
	}
	if r.Client != nil {
		r.Client.Close()
	}
	if m := r.member.Swap(nil); m != nil {
		m.Close()
	}
	r.stranger.Close()
}

// refusal is an error that waiting will not cure.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// persist repeats try until it succeeds or refuses, and says now and then what
// it is waiting for.
func (r *Roster) persist(ctx context.Context, try func() error) error {
	defer r.waiting.Store(nil)
	for report := time.Now().Add(2 * time.Second); ; {
		err := try()
		if refused, ok := errors.AsType[refusal](err); ok {
			return refused.error
		}
		if err == nil {
			return nil
		}
		if errors.Is(err, catalog.ErrUnknownRecord) || errors.Is(err, etcd.ErrDamaged) {
			return err
		}
		r.waiting.Store(&err)
		if time.Now().After(report) && ctx.Err() == nil {
			r.config.Logger.Warn("waiting to start", "reason", err)
			report = time.Now().Add(15 * time.Second)
		}
		if !pause(ctx, retryPause, nil) {
			return context.Cause(ctx)
		}
	}
}

// pause waits for d or for wake, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func prod(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
