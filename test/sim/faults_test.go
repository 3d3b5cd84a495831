package sim

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk/simdisk"
	"github.com/millrace-io/millrace/internal/meta"
)

// strike is one fault. It lasts until the function that makes it returns.
type strike struct {
	*world
	dice   *dice
	victim *machine
	// storm ends when the time for faults is over.
	storm context.Context
}

type fault struct {
	name         string
	needsCluster bool
	inject       func(strike)
}

var faults = []fault{
	{"kill", false, func(s strike) { s.victim.crash(false, s.span()) }},
	{"power cut", false, func(s strike) { s.victim.crash(true, s.span()) }},
	{"crash at an operation", false, strike.crashAtStep},
	{"crash in recovery", false, strike.crashInRecovery},
	{"blackout", true, strike.blackout},
	{"shut down", false, strike.shutDown},
	{"reopen", false, strike.reopen},
	{"disk errors", false, strike.diskErrors},
	{"slow disk", false, strike.slowDisk},
	{"full disk", false, strike.fullDisk},
	{"flaky metadata", false, func(s strike) { s.raise(&s.victim.metaFlaky) }},
	{"no metadata", false, strike.noMetadata},
	{"stalled watch", false, strike.stallWatch},
	{"clock jump", false, strike.jumpClock},
	{"flip", true, strike.flip},
	{"wipe", true, strike.wipe},
	{"cut link", true, strike.cutLink},
	{"isolate", true, strike.isolate},
	{"usurp", true, strike.usurp},
	{"usurp unnoticed", true, strike.usurpUnnoticed},
	{"lag, then fail", true, strike.lagThenFail},
	{"drain", true, strike.drain},
}

// injectFaults returns once every fault has been undone.
func (w *world) injectFaults(d *dice) {
	storm, cancel := context.WithTimeout(w.ctx, w.duration)
	defer cancel()
	var striking sync.WaitGroup
	for sleep(storm, d.upTo(w.calm)) {
		name := pick(d, w.faults...)
		f := faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })]
		s := strike{world: w, dice: d.fork(), victim: pick(d, w.machines...), storm: storm}
		w.note("fault: %s, at node %d", name, s.victim.id)
		striking.Go(func() { f.inject(s) })
	}
	striking.Wait()
}

func (s strike) span() time.Duration {
	return s.dice.upTo(pick(s.dice, 100*time.Millisecond, time.Second, time.Second, 3*time.Second, 8*time.Second))
}

func (s strike) hold() { sleep(s.storm, s.span()) }

func (s strike) raise(counters ...*atomic.Int32) {
	for _, c := range counters {
		c.Add(1)
		defer c.Add(-1)
	}
	s.hold()
}

func (s strike) others() []*machine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return m == s.victim })
}

// atStep calls blow just before one of the victim's next operations of a random
// kind, and waits for that.
func (s strike) atStep(blow func()) {
	kind := pick(s.dice, "", "", "sync.", "sync directory", "create", "rename", "remove", "truncate", "before a", "after a")
	blown, done := context.WithTimeout(s.storm, 5*time.Second)
	defer done()
	f := &fuse{counts: func(step string) bool { return strings.HasPrefix(step, kind) }, blow: func() { blow(); done() }}
	f.left.Store(int32(s.dice.between(1, pick(s.dice, 2, 6, 30))))
	s.victim.fuse.Store(f)
	defer s.victim.fuse.CompareAndSwap(f, nil)
	<-blown.Done()
}

func (s strike) crashAtStep() { s.atStep(func() { s.victim.crash(s.dice.chance(0.7), s.span()/4) }) }

// crashInRecovery crashes a node, and then whichever may be recovering from that.
func (s strike) crashInRecovery() {
	for range s.dice.between(2, 4) {
		s.crashAtStep()
		s = strike{s.world, s.dice, pick(s.dice, s.machines...), s.storm}
	}
}

func (s strike) blackout() {
	s.atStep(func() {
		for _, m := range s.machines {
			m.crash(true, s.span()/2)
		}
	})
}

func (s strike) shutDown() {
	if p := s.victim.process(); p != nil {
		select {
		case p.shutDown <- struct{}{}:
		default:
		}
	}
}

// reopen ends a node's tenures in mid-write, and has it start the next ones itself,
// so that its clients' connections carry on.
func (s strike) reopen() {
	for range s.dice.between(1, 5) {
		for _, was := range s.catalog.Shards.All() {
			if node := s.victim.serving(); node != nil && was.Value.Owner == s.victim.id {
				_ = node.router.Assign(s.storm, was, s.victim.id) // it may lose a race, as any bid may
			}
		}
		sleep(s.storm, s.dice.upTo(time.Second))
	}
}

func (s strike) misbehave(f simdisk.Faults, meanwhile func()) {
	d := pick(s.dice, s.victim.disks...)
	d.SetFaults(f)
	defer d.SetFaults(simdisk.Faults{Latency: s.diskLatency})
	meanwhile()
}

func (s strike) diskErrors() {
	only := pick(s.dice, nil, []simdisk.Op{simdisk.Sync}, []simdisk.Op{simdisk.Write, simdisk.Sync, simdisk.Truncate}, []simdisk.Op{simdisk.SyncDir})
	s.misbehave(simdisk.Faults{ErrorRate: pick(s.dice, 0.02, 0.2, 1), Only: only, Latency: s.diskLatency}, s.hold)
}

func (s strike) slowDisk() {
	s.misbehave(simdisk.Faults{Latency: pick(s.dice, 100*time.Millisecond, time.Second, 8*time.Second)}, s.hold)
}

func (s strike) fullDisk() {
	for _, m := range pick(s.dice, []*machine{s.victim}, s.machines) {
		d := pick(s.dice, m.disks...)
		d.LeaveFree(int64(s.dice.intN(256 << 10)))
		defer d.LeaveFree(diskBytes)
	}
	s.hold()
}

func (s strike) noMetadata() {
	var cuts []*atomic.Int32
	for _, m := range pick(s.dice, []*machine{s.victim}, s.machines) {
		cuts = append(cuts, &m.metaCuts)
	}
	s.raise(cuts...)
}

func (s strike) stallWatch() {
	s.raise(&s.victim.watchStalls)
	if s.dice.chance(0.5) {
		s.meta.Compact()
	}
}

func (s strike) jumpClock() {
	jump := pick(s.dice, 20*time.Second, 2*time.Hour, 30*24*time.Hour)
	jump = pick(s.dice, jump, -jump)
	s.note("node %d: its clock jumps by %v", s.victim.id, jump)
	s.clockJumped.Store(true)
	s.victim.clockSkew.Add(int64(jump))
	defer s.victim.clockSkew.Add(-int64(jump))
	for s.hold(); s.dice.chance(0.5); s.hold() {
		s.victim.crash(false, 0)
	}
}

func (s strike) cutLink() {
	defer s.network.sever(cut{s.victim.address, pick(s.dice, s.others()...).address, s.dice.chance(0.5)})()
	s.hold()
}

func (s strike) isolate() {
	var cuts []cut
	for _, m := range s.others() {
		cuts = append(cuts, cut{from: s.victim.address, to: m.address}, cut{from: m.address, to: s.victim.address})
	}
	defer s.network.sever(cuts...)()
	s.victim.isolation.Store(s.lastID.Add(1))
	defer s.victim.isolation.Store(0)
	if s.dice.chance(0.5) {
		s.raise(&s.victim.metaCuts)
	} else {
		s.hold()
	}
}

// usurp gives the victim's shards to others, sometimes to several in turn, with
// no warning to any owner.
func (s strike) usurp() {
	shards := slices.DeleteFunc(s.catalog.Shards.All(), func(v catalog.Versioned[catalog.Shard]) bool { return v.Value.Owner != s.victim.id })
	for range s.dice.between(1, 3) {
		for _, was := range shards {
			to, now := pick(s.dice, s.others()...), s.catalog.Shards.Get(was.Value.ID)
			if node := to.serving(); node != nil && now.Exists() {
				_ = node.router.Assign(s.storm, now, to.id) // it may lose a race, as any bid may
			}
		}
		sleep(s.storm, s.dice.upTo(10*(s.diskLatency+s.metaLatency)))
	}
}

// usurpUnnoticed leaves nothing but the fence and the epoch to stop the old owner.
func (s strike) usurpUnnoticed() {
	blind := pick(s.dice, &s.victim.metaCuts, &s.victim.watchStalls)
	blind.Add(1)
	defer blind.Add(-1)
	s.usurp()
	s.hold()
}

// lagThenFail has one replica fall behind, so that what is acknowledged is on a
// bare quorum, and then takes away another.
func (s strike) lagThenFail() {
	s.misbehave(simdisk.Faults{Latency: 2 * time.Second}, func() {
		sleep(s.storm, s.dice.upTo(time.Second))
		laggard := s.victim
		s.victim = pick(s.dice, s.others()...)
		if s.dice.chance(0.5) {
			laggard.crash(true, 0)
		}
		pick(s.dice, s.blackout, s.crashAtStep, s.wipe, s.flipTail)()
	})
}

func (s strike) drain() {
	set := func(draining bool) {
		for n := s.catalog.Nodes.Get(s.victim.id); n.Exists() && n.Value.Draining != draining; n = s.catalog.Nodes.Get(s.victim.id) {
			n.Value.Draining = draining
			_, _ = s.catalog.Commit(s.ctx, []meta.Condition{s.catalog.Nodes.Is(n.Value.ID, n.Revision)}, s.catalog.Nodes.Put(n.Value))
		}
	}
	set(true)
	defer set(false)
	s.hold()
}
