package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/rpc"
)

const (
	markersCall = "txn.markers"
	// maxCalls bounds the calls in flight to one shard. Past it, markers gather
	// for the next.
	maxCalls          = 16
	maxMarkersPerCall = 4096
	callTimeout       = 5 * time.Second

	firstRetry = 10 * time.Millisecond
	lastRetry  = 320 * time.Millisecond
	// stuckAfter is when a transaction's failing markers are worth a warning.
	stuckAfter = 15 * time.Second
)

// courier takes markers to wherever their partitions are now, until each is stored.
// Those for one shard travel together, whatever their transactions, and wait for
// no other shard. All that it queues is counted as some record's participants.
type courier struct {
	config  Config
	metrics *metrics
	ctx     context.Context // ends at close
	cancel  context.CancelFunc
	calls   sync.WaitGroup

	// mu is taken after a tenure's lock.
	mu    sync.Mutex
	lanes map[catalog.ShardID]*lane
}

// nowhere is the lane of partitions that this node's catalog cannot place.
const nowhere catalog.ShardID = 0

type lane struct {
	queue []parcel
	calls int
}

// delivery is one transaction's markers.
type delivery struct {
	ctx    context.Context
	key    Key
	began  time.Time
	left   atomic.Int32
	warned atomic.Bool
	done   func()
}

// parcel is one marker for one partition. Its JSON travels between builds.
type parcel struct {
	To     partition.ID     `json:"to"`
	Marker partition.Marker `json:"marker"`

	of    *delivery
	retry time.Duration
}

func newCourier(config Config, metrics *metrics) *courier {
	c := &courier{config: config, metrics: metrics, lanes: map[catalog.ShardID]*lane{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	rpc.Handle(config.Server, markersCall, c.receive)
	return c
}

func (c *courier) close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.calls.Wait()
}

// send calls done, on another goroutine, once each of ids has the marker or has
// been deleted. ids must not be empty. It gives up, silently, when ctx ends.
func (c *courier) send(ctx context.Context, key Key, marker partition.Marker, ids []partition.ID, done func()) {
	d := &delivery{ctx: ctx, key: key, began: time.Now(), done: done}
	d.left.Store(int32(len(ids)))
	parcels := make([]parcel, len(ids))
	for i, id := range ids {
		parcels[i] = parcel{To: id, Marker: marker, of: d}
	}
	c.post(parcels)
}

func (c *courier) post(parcels []parcel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	var posted []catalog.ShardID
	for _, p := range parcels {
		if p.of.ctx.Err() != nil {
			continue
		}
		id := nowhere
		if shard, ok := c.config.Catalog.Locate(p.To); ok {
			id = shard.ID
		}
		if c.lanes[id] == nil {
			c.lanes[id] = &lane{}
		}
		c.lanes[id].queue = append(c.lanes[id].queue, p)
		if !slices.Contains(posted, id) {
			posted = append(posted, id)
		}
	}
	for _, id := range posted {
		if l := c.lanes[id]; l.calls < maxCalls {
			l.calls++
			c.calls.Go(func() {
				for parcels := c.take(id, l); parcels != nil; parcels = c.take(id, l) {
					c.settle(parcels, c.carry(id, parcels))
				}
			})
		}
	}
}

// take returns the next call's markers, or nil if its caller should stop.
func (c *courier) take(id catalog.ShardID, l *lane) (parcels []parcel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := min(len(l.queue), maxMarkersPerCall); n > 0 && c.ctx.Err() == nil {
		parcels, l.queue = l.queue[:n:n], l.queue[n:]
		return parcels
	}
	if l.calls--; l.calls == 0 {
		delete(c.lanes, id)
	}
	return nil
}

// carry makes one attempt, and returns for each marker why it failed, or "".
func (c *courier) carry(id catalog.ShardID, parcels []parcel) (failures []string) {
	ctx, cancel := context.WithTimeout(c.ctx, callTimeout)
	defer cancel()
	var err error
	switch owner := c.config.Catalog.Shards.Get(id).Value.Owner; {
	case id == nowhere:
		failures, err = c.writeOff(ctx, parcels)
	case owner == c.config.Router.Self():
		failures, err = c.receive(ctx, parcels)
	case !c.config.Router.Live(owner):
		err = fmt.Errorf("node %d is not running", owner)
	default:
		failures, err = rpc.Call[[]string](ctx, c.config.Client, c.config.Catalog.Nodes.Get(owner).Value.Peer, markersCall, parcels)
	}
	if err == nil && len(failures) != len(parcels) {
		err = errors.New("the answer has the wrong length")
	}
	if err != nil {
		return slices.Repeat([]string{err.Error()}, len(parcels))
	}
	return failures
}

// writeOff counts the markers of deleted topics as stored. No node's word is taken
// for a deletion: one that has yet to hear of a topic would say the same.
func (c *courier) writeOff(ctx context.Context, parcels []parcel) ([]string, error) {
	if err := c.config.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	failures := make([]string, len(parcels))
	for i, p := range parcels {
		if c.config.Catalog.TopicByID(p.To.Topic) != nil {
			failures[i] = "the partition has no shard"
		}
	}
	return failures, nil
}

// receive stores markers in this node's partitions.
func (c *courier) receive(ctx context.Context, parcels []parcel) ([]string, error) {
	type result struct {
		index int
		err   error
	}
	results := make(chan result, len(parcels))
	for i, p := range parcels {
		to, kept := c.config.Keepers[p.To.Topic]
		if !kept {
			to = c.config.Router
		}
		to.EndTxn(ctx, p.To, p.Marker, func(err error) { results <- result{i, err} })
	}
	failures := make([]string, len(parcels))
	for range parcels {
		select {
		case r := <-results:
			if r.err != nil {
				failures[r.index] = r.err.Error()
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return failures, nil
}

// settle counts the markers that were stored, and has the others tried again.
func (c *courier) settle(parcels []parcel, failures []string) {
	var again []parcel
	pause := lastRetry
	for i, p := range parcels {
		if failures[i] == "" {
			if p.of.left.Add(-1) == 0 {
				p.of.done()
			}
			continue
		}
		if time.Since(p.of.began) > stuckAfter && !p.of.warned.Swap(true) {
			c.config.Logger.Warn("a transaction cannot finish yet, and holds its readers back", "id", p.of.key, "partition", p.To, "reason", failures[i])
		}
		p.retry = min(max(2*p.retry, firstRetry), lastRetry)
		again, pause = append(again, p), min(pause, p.retry)
	}
	c.metrics.markers.Add(float64(len(parcels) - len(again)))
	c.metrics.markerRetries.Add(float64(len(again)))
	if again != nil {
		time.AfterFunc(pause, func() { c.post(again) })
	}
}
