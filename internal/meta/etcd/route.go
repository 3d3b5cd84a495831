package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/millrace-io/millrace/internal/rpc"
)

const (
	// DefaultPrefix leads every key, unless an outside etcd is given another.
	DefaultPrefix = "/millrace/"

	probeInterval = 100 * time.Millisecond
	probeTimeout  = 500 * time.Millisecond
	// localPatience outlasts an election. A local member with no leader for
	// longer may be cut off or removed, so the others are asked instead.
	localPatience = 3 * electionTicks * tick
)

var errClosed = errors.New("the metadata store is closed")

// StoreConfig describes a Store.
type StoreConfig struct {
	// Prefix leads every key. Empty means DefaultPrefix.
	Prefix string
	// Cluster is shown to the members in other nodes, which refuse any but
	// their own. An outside etcd ignores it.
	Cluster uint64
	// Trust is for the members in other nodes, and Login for an outside etcd.
	Trust  *rpc.Trust
	Login  Login
	Logger *slog.Logger
}

// Store is a meta.Store. It has no member to talk to until SetLocal or
// SetEndpoints is called.
type Store struct {
	prefix  string
	cluster uint64
	trust   *rpc.Trust
	login   Login
	logger  *slog.Logger
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	wake    chan struct{}

	mu        sync.Mutex
	local     *Member
	endpoints []string
	route     *route
	rerouted  chan struct{}

	// problem is why a member in another process last failed to answer.
	problem atomic.Pointer[error]

	// These are owned by steer.
	remotes  map[string]*clientv3.Client
	failedAt map[string]time.Time
}

// route is the member in use, under one leader.
type route struct {
	client *clientv3.Client
	// leader is 0 while there is no leader, and calls then wait.
	leader uint64
	// term ends when a call in flight should be given up.
	term    context.Context
	endTerm context.CancelFunc
	// member ends when the Store turns to another member.
	member    context.Context
	endMember context.CancelFunc
}

// NewStore returns a store, which must be closed.
func NewStore(config StoreConfig) *Store {
	s := &Store{
		prefix: cmp.Or(config.Prefix, DefaultPrefix), cluster: config.Cluster, trust: config.Trust, login: config.Login, logger: config.Logger,
		wake: make(chan struct{}, 1), rerouted: make(chan struct{}), remotes: map[string]*clientv3.Client{}, failedAt: map[string]time.Time{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.route = &route{}
	s.route.term, s.route.endTerm = context.WithCancel(s.ctx)
	s.route.member, s.route.endMember = context.WithCancel(s.ctx)
	s.running.Go(s.steer)
	return s
}

// SetLocal names the member in this process, or with nil says that there is none.
func (s *Store) SetLocal(m *Member) { s.update(func() { s.local = m }) }

// SetEndpoints names the members in other processes, each as host:port or a URL.
func (s *Store) SetEndpoints(endpoints []string) {
	s.update(func() { s.endpoints = slices.Clone(endpoints) })
}

func (s *Store) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Close fails the calls in progress. It leaves the local member running.
func (s *Store) Close() {
	s.stop()
	s.running.Wait()
	for _, client := range s.remotes {
		client.Close()
	}
}

// Problem returns why a member in another process last failed to answer, or nil.
func (s *Store) Problem() error {
	if err := s.problem.Load(); err != nil {
		return *err
	}
	return nil
}

// await returns a route that has a leader.
func (s *Store) await(ctx context.Context) (*route, error) {
	for ctx.Err() == nil {
		s.mu.Lock()
		r, rerouted := s.route, s.rerouted
		s.mu.Unlock()
		if s.ctx.Err() != nil {
			return nil, errClosed
		}
		if r.leader != 0 {
			return r, nil
		}
		select {
		case <-rerouted:
		case <-s.ctx.Done():
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// steer keeps the route on a member that has a leader.
func (s *Store) steer() {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	var lastLocal *Member
	var lastLed time.Time
	for s.ctx.Err() == nil {
		s.mu.Lock()
		local, endpoints, current := s.local, s.endpoints, s.route.client
		s.mu.Unlock()
		var leaderChanged, stopping <-chan struct{}
		votes := local != nil && local.Votes()
		if votes {
			leaderChanged, stopping = local.server.LeaderChangedNotify(), local.server.StoppingNotify()
		}
		if local != lastLocal {
			lastLocal, lastLed = local, time.Now()
		}
		switch {
		case votes && local.server.Lead() != 0:
			lastLed = time.Now()
			s.publish(local.client, local.server.Lead(), current != nil && !s.isRemote(current))
		case votes && time.Since(lastLed) < localPatience:
			s.publish(current, 0, true)
		default:
			s.probe(endpoints, current)
		}
		select {
		case <-ticker.C:
		case <-leaderChanged:
			s.publish(local.client, 0, true) // even if the same member has won again
		case <-stopping:
		case <-s.wake:
		case <-s.ctx.Done():
		}
	}
}

func (s *Store) isRemote(client *clientv3.Client) bool {
	for _, remote := range s.remotes {
		if remote == client {
			return true
		}
	}
	return false
}

// publish makes client the route. Calls in flight are given up if the leader is
// another, or if their member is being left because it failed.
func (s *Store) publish(client *clientv3.Client, leader uint64, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.route
	if next.client == client && next.leader == leader {
		return
	}
	if next.leader != leader || failed {
		next.endTerm()
		next.term, next.endTerm = context.WithCancel(s.ctx)
	}
	if next.client != client {
		next.endMember()
		next.member, next.endMember = context.WithCancel(s.ctx)
	}
	next.client, next.leader = client, leader
	s.route = &next
	close(s.rerouted)
	s.rerouted = make(chan struct{})
}

// probe stays with the current member while it has a leader, and otherwise
// turns to the first that has.
func (s *Store) probe(endpoints []string, current *clientv3.Client) {
	clients := s.connect(endpoints)
	slow := false
	if slices.Contains(clients, current) {
		client, leader, timedOut := s.firstWithLeader([]*clientv3.Client{current})
		if client != nil {
			s.publish(client, leader, false)
			return
		}
		slow = timedOut
	}
	switch client, leader, _ := s.firstWithLeader(clients); {
	case client != nil:
		s.publish(client, leader, true)
	case !slow: // A lone slow answer is no reason to fail calls in flight.
		s.publish(current, 0, true)
	}
}

func (s *Store) firstWithLeader(clients []*clientv3.Client) (found *clientv3.Client, leader uint64, timedOut bool) {
	ctx, cancel := context.WithTimeout(s.ctx, probeTimeout)
	defer cancel()
	var asking sync.WaitGroup
	var first sync.Once
	for _, client := range clients {
		asking.Go(func() {
			status, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
			if err == nil && status.Leader != 0 {
				first.Do(func() { found, leader = client, status.Leader })
				cancel()
			} else if err != nil && ctx.Err() == nil {
				s.problem.Store(&err)
			}
		})
	}
	asking.Wait()
	return found, leader, errors.Is(ctx.Err(), context.DeadlineExceeded)
}

// connect returns a client for each endpoint, and closes any others.
func (s *Store) connect(endpoints []string) []*clientv3.Client {
	for endpoint, client := range s.remotes {
		if !slices.Contains(endpoints, endpoint) {
			client.Close()
			delete(s.remotes, endpoint)
		}
	}
	var clients []*clientv3.Client
	for _, endpoint := range endpoints {
		if s.remotes[endpoint] == nil {
			if time.Since(s.failedAt[endpoint]) < callTimeout {
				continue
			}
			config := clientv3.Config{
				Context:   s.ctx,
				Endpoints: []string{endpoint},
				Logger:    newZap(s.logger, nil),
				DialOptions: []grpc.DialOption{
					grpc.WithNoProxy(),
					grpc.WithPerRPCCredentials(clusterCredential(s.cluster)),
					// gRPC's own back-off would ignore a restarted member for minutes.
					grpc.WithConnectParams(grpc.ConnectParams{
						Backoff:           backoff.Config{BaseDelay: retryPause, Multiplier: 2, Jitter: 0.2, MaxDelay: probeTimeout},
						MinConnectTimeout: callTimeout,
					}),
				},
				DialKeepAliveTime:    10 * time.Second,
				DialKeepAliveTimeout: callTimeout,
			}
			client, err := s.dial(config)
			if err != nil {
				s.problem.Store(new(fmt.Errorf("%s: %w", endpoint, err)))
				s.failedAt[endpoint] = time.Now()
				continue
			}
			s.remotes[endpoint] = client
		}
		clients = append(clients, s.remotes[endpoint])
	}
	return clients
}

// clusterCredential keeps a node from using another cluster's metadata when an
// address changes hands. It is a name, not a secret.
type clusterCredential uint64

const clusterHeader = "millrace-cluster"

func (c clusterCredential) String() string { return fmt.Sprintf("%016x", uint64(c)) }

func (c clusterCredential) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{clusterHeader: c.String()}, nil
}

func (clusterCredential) RequireTransportSecurity() bool { return false }
