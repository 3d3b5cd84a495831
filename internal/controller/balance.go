package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

const (
	balanceInterval = 200 * time.Millisecond
	// A broker must have been up for steadyTime before it is given shards, and for
	// twice as long each time that it has gone away again soon after.
	steadyTime    = 2 * time.Second
	maxSteadyTime = 2 * time.Minute
)

// balancer takes one step at a time, and only while every shard is serving.
type balancer struct {
	*Controller
	nodes map[catalog.NodeID]*presence
	// placed holds when each shard was first seen with its present epoch.
	placed map[catalog.ShardID]placement
	// hotSince is when each class's load was last even.
	hotSince map[catalog.Class]time.Time
	resumeAt time.Time
}

type presence struct {
	upSince time.Time // zero while it is away
	steady  time.Duration
}

type placement struct {
	epoch int32
	since time.Time
}

func (b *balancer) pass(ctx context.Context, term meta.Condition) error {
	present, expected := b.census()
	rings := b.survey()
	if time.Now().Before(b.resumeAt) {
		return nil
	}
	pools := b.Catalog.Pools()
	for class, shards := range rings {
		admitted := func(n catalog.Node) bool { return pools.MayLead(class, n) }
		r := ring{shards: shards, waiting: slices.ContainsFunc(expected, admitted), tuning: b.Tuning}
		for _, n := range present {
			if admitted(n) {
				r.brokers = append(r.brokers, n.ID)
			} else if class.Durability == catalog.Memory {
				// A change of pin is no reason to lose a shard's messages.
				r.shards = slices.DeleteFunc(r.shards, func(s loaded) bool { return s.Owner == n.ID })
			}
		}
		if len(r.brokers) == 0 || len(r.shards) == 0 {
			continue
		}
		if a, ok := b.choose(class, r); ok {
			if err := b.act(ctx, term, a); err != nil {
				b.resumeAt = time.Now().Add(stuckTime)
				return fmt.Errorf("%s shard %d: %w", a.verb, a.shard.ID, err)
			}
			b.actions.WithLabelValues(string(a.verb)).Inc()
			b.Logger.Info("balanced", "action", a.verb, "shard", a.shard.ID, "from", a.shard.Owner, "to", a.to)
			return nil
		}
	}
	return nil
}

// census returns the brokers to balance over, and those expected to join them.
func (b *balancer) census() (present, expected []catalog.Node) {
	known := b.nodes
	b.nodes = map[catalog.NodeID]*presence{}
	for _, n := range b.Catalog.Nodes.All() {
		id := n.Value.ID
		p := known[id]
		if p == nil {
			p = &presence{steady: steadyTime}
		}
		b.nodes[id] = p
		switch up := b.Members.Available(id); {
		case up && p.upSince.IsZero():
			p.upSince = time.Now()
		case !up && !p.upSince.IsZero():
			if p.steady = min(2*p.steady, maxSteadyTime); time.Since(p.upSince) > maxSteadyTime {
				p.steady = steadyTime
			}
			p.upSince = time.Time{}
		}
		if !n.Value.Broker || n.Value.Draining {
			continue
		}
		owns := slices.ContainsFunc(b.Catalog.Shards.All(), func(s catalog.Versioned[catalog.Shard]) bool { return s.Value.Owner == id })
		if !p.upSince.IsZero() && (owns || time.Since(p.upSince) >= p.steady) {
			present = append(present, n.Value)
		} else if b.Members.DownFor(id) < b.Tuning.RepairPatience {
			expected = append(expected, n.Value)
		}
	}
	return present, expected
}

// survey returns the classes whose shards are all serving on available nodes.
func (b *balancer) survey() map[catalog.Class][]loaded {
	known := b.placed
	b.placed = map[catalog.ShardID]placement{}
	rings := map[catalog.Class][]loaded{}
	for _, s := range b.Catalog.Shards.All() {
		rings[s.Value.Class] = nil
	}
	for class := range rings {
		var shards []loaded
		serving := true
		for _, s := range b.Catalog.Ring(class) {
			p, seen := known[s.ID]
			if !seen || p.epoch != s.Epoch {
				p = placement{s.Epoch, time.Now()}
			}
			b.placed[s.ID] = p
			report := b.Members.Report(s.Owner).Shards[s.ID]
			serving = serving && report.Serving && b.Members.Available(s.Owner)
			shards = append(shards, loaded{s, report.BytesPerSecond, report.StateBytes, time.Since(p.since) >= b.Tuning.LoadPatience})
		}
		if rings[class] = shards; !serving {
			delete(rings, class)
		}
	}
	return rings
}

func (b *balancer) choose(class catalog.Class, r ring) (action, bool) {
	// A shard in memory loses its messages when it moves, so it only ever leaves.
	if a, ok := r.evenShares(); class.Durability == catalog.Memory {
		return a, ok && !slices.Contains(r.brokers, a.shard.Owner)
	} else if ok {
		return a, true
	}
	a, hot := r.evenLoad()
	if b.hotSince == nil {
		b.hotSince = map[catalog.Class]time.Time{}
	}
	if !hot || b.hotSince[class].IsZero() {
		b.hotSince[class] = time.Now()
	}
	if hot {
		return a, time.Since(b.hotSince[class]) >= b.Tuning.LoadPatience
	}
	return r.tidy()
}
