package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/meta/etcd"
	"github.com/millrace-io/millrace/internal/rpc"
)

// settlePatience is how long a new node waits for etcd to gain the voters that
// its arrival allows, so that "ready" means "survives the loss of a node".
const settlePatience = 10 * time.Second

// Enter founds, joins or returns to the node's cluster. It waits for other
// nodes and for a quorum as long as ctx allows.
func (r *Roster) Enter(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.failure, func() { cancel(r.Err()) })()

	id, external := r.self(), len(r.config.Etcd) > 0
	switch {
	case id.Removed:
		return r.removedError()
	case id.Cluster != 0 && id.External && !external:
		return fmt.Errorf("%s belongs to a cluster whose metadata is in an outside etcd: start the node with --etcd", r.config.Dir)
	case id.Cluster != 0 && !id.External && external:
		return fmt.Errorf("%s belongs to a cluster with embedded etcd: start the node without --etcd", r.config.Dir)
	}
	connect := r.connectEmbedded
	if external {
		connect = r.connectExternal
	}
	if err := connect(ctx); err != nil {
		return err
	}
	r.Client = rpc.NewClient(r.Cluster(), r.config.Trust.Dial)
	r.config.Server.SetCluster(r.Cluster())

	var rec record
	if err := r.persist(ctx, func() (err error) { rec, err = r.takeSeat(ctx); return err }); err != nil {
		return err
	}
	if err := r.observe(rec); err != nil {
		return err
	}
	r.running.Go(r.follow)
	r.running.Go(r.watchCatalog)
	if !external {
		r.running.Go(r.host)
		r.running.Go(r.lead)
	}
	deadline := time.Now().Add(settlePatience)
	return r.persist(ctx, func() error {
		switch rec := r.record.Load(); {
		case rec.Forming > 0:
			return fmt.Errorf("the cluster is forming: %d of %d founders have arrived", len(rec.Seats), rec.Forming)
		case id.Node == 0 && !rec.settled() && time.Now().Before(deadline):
			return errors.New("the metadata store is gaining members")
		}
		return nil
	})
}

func (r *Roster) connectEmbedded(ctx context.Context) error {
	find := r.checkSeeds
	if r.Cluster() == 0 {
		find = r.discover
	}
	if err := r.persist(ctx, func() error { return find(ctx) }); err != nil {
		return err
	}
	id := r.self()
	r.store = etcd.NewStore(etcd.StoreConfig{Cluster: id.Cluster, Trust: r.config.Trust, Logger: r.config.Logger})
	r.store.SetEndpoints(slices.Compact(slices.Sorted(slices.Values(slices.Concat(id.Peers, r.seeds())))))
	if len(id.Peers) > 0 && len(r.seeds()) == 0 {
		r.config.Logger.Warn("this node is in a cluster but has neither --cluster nor --join: add one, so that it finds the others if it ever loses its data directory")
	}
	if err := r.resumeMember(); err != nil {
		return err
	}
	return r.loadCatalog(ctx)
}

// connectExternal takes the cluster that the outside etcd holds, founding one
// if it holds none.
func (r *Roster) connectExternal(ctx context.Context) error {
	r.store = etcd.NewStore(etcd.StoreConfig{Prefix: r.config.EtcdPrefix, Login: r.config.EtcdLogin, Logger: r.config.Logger})
	r.store.SetEndpoints(r.config.Etcd)
	if err := r.loadCatalog(ctx); err != nil || r.Cluster() != 0 {
		return err
	}
	return r.persist(ctx, func() error {
		if token, err := r.reach(ctx, r.config.Peer); err != nil {
			return fmt.Errorf("this node cannot call itself at %s (check --bind and --advertise): %w", r.config.Peer, err)
		} else if token != r.self().Token {
			return refuse("another node answers at %s, which this one gives as its address: correct --bind or --advertise", r.config.Peer)
		}
		if !r.Catalog.Cluster.Get(catalog.Only).Exists() {
			cluster := catalog.Cluster{ID: randomID(), FeatureLevel: catalog.FeatureLevel, Width: len(r.config.Founders)}
			if err := r.save(ctx, record{}, nil, r.Catalog.Cluster.Put(cluster)); err != nil {
				return err
			}
		}
		return r.remember(func(id *identity) { id.Cluster, id.External = r.Catalog.Cluster.Get(catalog.Only).Value.ID, true })
	})
}

func (r *Roster) loadCatalog(ctx context.Context) error {
	waiting := errors.New("waiting for the metadata store")
	r.waiting.Store(&waiting)
	return r.persist(ctx, func() (err error) {
		r.Catalog, err = catalog.Load(ctx, r.store, r.config.Logger)
		if problem := r.store.Problem(); errors.Is(err, etcd.ErrUnavailable) && problem != nil {
			err = fmt.Errorf("%w; last heard: %w", err, problem)
		}
		return err
	})
}

// takeSeat returns a record in which this node has its seat, at its present
// address. It may be repeated after any failure or crash.
func (r *Roster) takeSeat(ctx context.Context) (record, error) {
	for {
		rec, err := r.load(ctx)
		if err == nil {
			err = r.Catalog.Sync(ctx)
		}
		if err != nil {
			return rec, err
		}
		id := r.self()
		if rec.revision != 0 || id.Node != 0 || id.External {
			if err := r.checkCluster(); err != nil {
				return rec, refusal{err}
			}
		}
		mine := rec.find(func(s seat) bool { return s.Token == id.Token })
		switch {
		case mine != nil && mine.Peer == r.config.Peer && mine.Zone == r.config.Zone:
			return rec, r.remember(func(id *identity) { id.Node, id.Founding = mine.Node, nil })
		case mine != nil:
			err = r.updateSeat(ctx, rec, mine)
		case id.Node != 0:
			return rec, refusal{r.acceptRemoval()}
		case rec.revision != 0:
			err = r.addSeat(ctx, rec)
		case id.Founding != nil:
			err = r.found(ctx, id)
		default:
			err = errors.New("the cluster is being founded")
		}
		if err != nil && !errors.Is(err, meta.ErrConflict) {
			return rec, err
		}
	}
}

func (r *Roster) checkCluster() error {
	switch cluster := r.Catalog.Cluster.Get(catalog.Only); {
	case !cluster.Exists():
		return fmt.Errorf("%s belongs to cluster %016x, but the metadata store is empty: check --etcd and --etcd-prefix, or restore the store", r.config.Dir, r.Cluster())
	case cluster.Value.ID != r.Cluster():
		return fmt.Errorf("%s belongs to cluster %016x, but the metadata store holds another cluster, %016x: check --etcd and --etcd-prefix", r.config.Dir, r.Cluster(), cluster.Value.ID)
	case cluster.Value.FeatureLevel > catalog.FeatureLevel:
		return fmt.Errorf("the cluster is at feature level %d, and this build knows only %d: upgrade Millrace on this node", cluster.Value.FeatureLevel, catalog.FeatureLevel)
	}
	return nil
}

// found writes a new cluster's first records.
func (r *Roster) found(ctx context.Context, id identity) error {
	first := seat{Node: 1, Token: id.Token, Peer: r.config.Peer, Zone: r.config.Zone, Member: id.Member}
	rec := record{Seats: []seat{first}, LastNode: first.Node, Size: 3, Etcd: []etcd.Peer{{ID: id.Member, Addr: first.Peer}}}
	if id.Founding.Nodes > 1 {
		rec.Forming = id.Founding.Nodes
	}
	if id.Founding.Nodes >= 5 {
		rec.Size = 5
	}
	cluster := catalog.Cluster{ID: id.Cluster, FeatureLevel: catalog.FeatureLevel, Width: id.Founding.StorageNodes}
	return r.save(ctx, rec, nil, r.Catalog.Cluster.Put(cluster))
}

func (r *Roster) updateSeat(ctx context.Context, rec record, mine *seat) error {
	if other := rec.find(func(s seat) bool { return s.Peer == r.config.Peer && s.Node != mine.Node }); other != nil {
		return refuse("%s belongs to node %d, but %s is the address of node %d: start it at its own address, %s, or at an unused one",
			r.config.Dir, mine.Node, r.config.Peer, other.Node, mine.Peer)
	}
	mine.Peer, mine.Zone = r.config.Peer, r.config.Zone
	return r.save(ctx, rec, nil)
}

// addSeat seats a new node. A node that had its address before is gone, since
// this one answers there, and is retired in the same transaction.
func (r *Roster) addSeat(ctx context.Context, rec record) error {
	var ops []meta.Op
	if old := rec.find(func(s seat) bool { return s.Peer == r.config.Peer }); old != nil {
		if n := r.ledgersLostWith(old.Node); n > 0 {
			return refuse("%s is empty, but %s is the address of node %d, without whose disks %d ledgers cannot be recovered: "+
				"put its data back, or give it up with `millrace node remove %d` and start this node again",
				r.config.Dir, old.Peer, old.Node, n, old.Node)
		}
		r.config.Logger.Warn("the data directory is empty, so this is a new node; retiring the one that had its address, and its disks", "retired", old.Node)
		ops = append(ops, r.Catalog.Nodes.Delete(old.Node))
		rec = rec.without(old.Node)
	}
	mine := seat{Node: rec.LastNode + 1, Token: r.self().Token, Peer: r.config.Peer, Zone: r.config.Zone}
	rec.Seats, rec.LastNode = append(rec.Seats, mine), mine.Node
	return r.save(ctx, rec, nil, ops...)
}

// ledgersLostWith counts the ledgers that cannot do without a node's disks. A
// directory may be empty only because its volume is not mounted, so giving
// those up is left to an operator.
func (r *Roster) ledgersLostWith(node catalog.NodeID) (lost int) {
	elsewhere := map[catalog.DiskID]bool{}
	for _, n := range r.Catalog.Nodes.All() {
		for _, disk := range n.Value.Disks {
			elsewhere[disk] = n.Value.ID != node
		}
	}
	disks := r.Catalog.Nodes.Get(node).Value.Disks
	for _, l := range r.Catalog.Ledgers.All() {
		ledger := l.Value
		if ledger.State == catalog.Deleted || !slices.ContainsFunc(disks, ledger.On) {
			continue
		}
		needed := 1
		if ledger.State == catalog.Open {
			needed = len(ledger.Replicas) - ledger.Quorum + 1
		}
		for _, disk := range ledger.Replicas {
			if elsewhere[disk] {
				needed--
			}
		}
		if needed > 0 {
			lost++
		}
	}
	return lost
}
