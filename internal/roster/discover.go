package roster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/rpc"
)

const (
	callHello = "roster.hello"
	callReach = "roster.reach"
)

// greeting is what a node tells anyone about itself.
type greeting struct {
	Token    string   `json:"token"`
	Cluster  uint64   `json:"cluster,omitempty"`
	External bool     `json:"external,omitempty"`
	Storage  bool     `json:"storage,omitempty"`
	Founders []string `json:"founders,omitempty"`
	Peers    []string `json:"peers,omitempty"`
}

func (r *Roster) hello(context.Context, struct{}) (greeting, error) {
	id := r.self()
	if id.Removed {
		return greeting{}, r.removedError()
	}
	if id.Founding != nil {
		id.Cluster = 0 // Until it is founded, a crash may make the founder start over.
	}
	return greeting{
		Token: id.Token, Cluster: id.Cluster, External: len(r.config.Etcd) > 0, Storage: r.config.Storage,
		Founders: slices.Sorted(slices.Values(r.config.Founders)), Peers: append([]string{r.config.Peer}, id.Peers...),
	}, nil
}

// reach returns the token of the node that answers this one at addr.
func (r *Roster) reach(ctx context.Context, addr string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	g, err := rpc.Call[greeting](ctx, r.stranger, addr, callHello, struct{}{})
	return g.Token, err
}

// survey is the outcome of greeting some addresses.
type survey struct {
	self    string // the address at which this node answered itself, if any
	answers map[string]greeting
	silent  map[string]error
}

func (r *Roster) greet(ctx context.Context, addrs []string) survey {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	s := survey{answers: map[string]greeting{}, silent: map[string]error{}}
	token := r.self().Token
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, addr := range addrs {
		asking.Go(func() {
			g, err := rpc.Call[greeting](ctx, r.stranger, addr, callHello, struct{}{})
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				s.silent[addr] = err
			case g.Token == token:
				s.self = addr
			default:
				s.answers[addr] = g
			}
		})
	}
	asking.Wait()
	return s
}

// silence describes the addresses that did not answer, or is nil if all did.
func (s survey) silence() error {
	addrs := slices.Sorted(maps.Keys(s.silent))
	if len(addrs) == 0 {
		return nil
	}
	return fmt.Errorf("no answer yet from %s: %w", strings.Join(addrs, ", "), s.silent[addrs[0]])
}

// distrust refuses to start a node that most of those asked do not trust, or it them.
// One stray must not keep the others from starting.
func (s survey) distrust() error {
	asked, addrs := len(s.answers)+len(s.silent), []string{}
	for addr, err := range s.silent {
		if errors.Is(err, rpc.ErrUntrusted) {
			addrs = append(addrs, addr)
		}
	}
	if len(addrs) <= asked/2 {
		return nil
	}
	return refuse("%w; every node needs the same --cluster-secret-file, or a certificate from the same --peer-ca", s.silent[slices.Min(addrs)])
}

// seeds returns the addresses that the flags name.
func (r *Roster) seeds() []string {
	if r.config.Join != "" {
		return []string{r.config.Join}
	}
	return r.config.Founders
}

// discover finds the cluster of a node that has none, or decides to found one.
//
// Founding takes the word of every founder that it has no cluster. So wiped
// nodes cannot found a second while any node that remembers the first is
// listed, even if that node is down.
func (r *Roster) discover(ctx context.Context) error {
	s := r.greet(ctx, r.seeds())
	if err := s.distrust(); err != nil {
		return err
	}
	found := ""
	for _, addr := range slices.Sorted(maps.Keys(s.answers)) {
		switch g := s.answers[addr]; {
		case g.External:
			return refuse("%s keeps its metadata in an outside etcd: start this node with the same --etcd", addr)
		case g.Cluster == 0:
		case found == "":
			found = addr
		case g.Cluster != s.answers[found].Cluster:
			return refuse("%s and %s belong to different clusters: correct --cluster, or empty the data directory of the one that does not belong", found, addr)
		}
	}
	if found != "" {
		return r.adopt(ctx, found, s.answers[found])
	}
	if err := s.silence(); err != nil {
		return err
	}
	if r.config.Join != "" && s.self != "" {
		return refuse("--join %s names this node itself: give the address of a node that is in the cluster", r.config.Join)
	}
	if r.config.Join != "" {
		return fmt.Errorf("%s is not in a cluster yet", r.config.Join)
	}
	if len(r.config.Founders) == 0 {
		if err := r.hark(ctx); err != nil {
			return err
		}
	}
	return r.decideToFound(s)
}

// hark protects the first node of a cluster that grew by --join, whose flags may
// name no other node. If it is wiped, only the others' heartbeats can tell it.
func (r *Roster) hark(ctx context.Context) error {
	for end := time.Now().Add(r.config.Hark); time.Now().Before(end) && r.config.Server.CalledBy() == 0; {
		if !pause(ctx, min(retryPause, time.Until(end)), nil) {
			return context.Cause(ctx)
		}
	}
	if cluster := r.config.Server.CalledBy(); cluster != 0 {
		return refuse("%s holds no data, but cluster %016x expects one of its nodes at %s: add --join with another of its nodes, "+
			"or, to start a separate cluster, move this one with --listen peer=:PORT", r.config.Dir, cluster, r.config.Peer)
	}
	return nil
}

// decideToFound leaves founding to the founder whose address sorts first.
func (r *Roster) decideToFound(s survey) error {
	founders := slices.Sorted(slices.Values(r.config.Founders))
	if len(founders) > 0 && s.self == "" {
		return fmt.Errorf("no address in --cluster leads to this node, which is at %s, and none is in a cluster yet", r.config.Peer)
	}
	plan := founding{Nodes: 1}
	if r.config.Storage {
		plan.StorageNodes++
	}
	tokens := map[string]bool{}
	for addr, g := range s.answers {
		if !slices.Equal(g.Founders, founders) {
			return refuse("--cluster must be the same on every founder, but %s has %q and this node has %q",
				addr, strings.Join(g.Founders, ","), strings.Join(founders, ","))
		}
		tokens[g.Token] = true
		plan.Nodes++
		if g.Storage {
			plan.StorageNodes++
		}
	}
	switch {
	case len(founders) == 0:
	case len(tokens)+1 != len(founders):
		return refuse("--cluster %s names one node twice", strings.Join(founders, ","))
	case s.self != founders[0]:
		return fmt.Errorf("%s has yet to found the cluster", founders[0])
	}
	return r.remember(func(id *identity) { id.Cluster, id.Founding = randomID(), &plan })
}

func randomID() uint64 { return rand.Uint64() | 1 }

// adopt takes the cluster of the node at addr, once that node can call back. A
// wrong address would otherwise take the seat of whoever really has it.
func (r *Roster) adopt(ctx context.Context, addr string, g greeting) error {
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	token, err := rpc.Call[string](ctx, r.stranger, addr, callReach, r.config.Peer)
	if err != nil {
		return fmt.Errorf("%s cannot call this node back at %s (check --bind and --advertise): %w", addr, r.config.Peer, err)
	}
	if token != r.self().Token {
		return refuse("%s finds another node at %s, which this one gives as its address: correct --bind or --advertise", addr, r.config.Peer)
	}
	return r.remember(func(id *identity) { id.Cluster, id.Peers = g.Cluster, g.Peers })
}

// checkSeeds refuses to start a node whose flags point at another cluster than
// its own, rather than let it run apart from where the operator meant it to be.
func (r *Roster) checkSeeds(ctx context.Context) error {
	id, seeds := r.self(), r.seeds()
	if len(seeds) == 0 {
		return nil
	}
	s := r.greet(ctx, seeds)
	if err := s.distrust(); err != nil {
		return err
	}
	var foreign []string
	for addr, g := range s.answers {
		if g.Cluster != 0 && g.Cluster != id.Cluster {
			foreign = append(foreign, addr)
		}
	}
	alone := len(id.Peers) == 0
	// One stray among the founders must not keep the others from restarting.
	if len(foreign) > len(seeds)/2 || (alone && len(foreign) > 0) {
		addr := slices.Min(foreign)
		return refuse("%s belongs to cluster %016x, but %s is in another cluster, %016x: correct the address, or empty the directory to join that one as a new node",
			r.config.Dir, id.Cluster, addr, s.answers[addr].Cluster)
	}
	if alone {
		return s.silence()
	}
	return nil
}
