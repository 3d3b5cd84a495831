package group

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// shelf is a topicView whose patterns are prefixes.
type shelf struct {
	topics  map[string]*catalog.Topic
	changes uint64
	// scanning hides patterns' matches, as just after a take-over.
	scanning bool
}

func (s *shelf) version() uint64                  { return s.changes + 1 }
func (s *shelf) named(name string) *catalog.Topic { return s.topics[name] }

func (s *shelf) byID(id partition.TopicID) *catalog.Topic {
	for _, t := range s.topics {
		if t.ID == id {
			return t
		}
	}
	return nil
}

func (s *shelf) matching(prefix string) (topics []*catalog.Topic) {
	for name, t := range s.topics {
		if strings.HasPrefix(name, prefix) {
			topics = append(topics, t)
		}
	}
	return topics
}

func (s *shelf) survey(prefix string) (x extent, known bool) {
	for _, t := range s.matching(prefix) {
		x.add(t, 1)
	}
	return x, !s.scanning
}

// process is a consumer on either protocol. It takes partitions as soon as it
// hears of them, and lets go of them in its own time.
type process struct {
	Identity
	classic, eager  bool
	topics          []string
	pattern         string
	assignor        string
	epoch           int32
	owned, assigned []partition.ID
	// unsure is set when its last call may not have got through, and for a
	// classic member when it must join again.
	unsure bool
}

// world is a group, its rows, and processes that lose answers, crash and dawdle.
type world struct {
	t         *testing.T
	random    *rand.Rand
	now       time.Time
	shelf     *shelf
	g         *consumerGroup
	rows      map[string][]byte
	processes []*process
	lastID    int
	lossy     bool
	moves     int
}

var (
	topicNames = []string{"a1", "a2", "b1"}
	worldPace  = timing{interval: time.Second, session: session}
)

func (w *world) step() {
	i := w.random.IntN(len(w.processes))
	p := w.processes[i]
	switch n := w.random.IntN(100); {
	case n < 50:
		w.call(p)
	case n < 72:
		p.owned = p.assigned
	case n < 75:
		w.subscribe(p)
	case n < 80:
		if !p.classic && w.random.IntN(3) > 0 {
			epoch := int32(LeaveEpoch)
			if p.InstanceID != "" {
				epoch = AwayEpoch
			}
			_, _ = w.g.beat(w.now, &BeatRequest{Identity: p.Identity, Epoch: epoch}, nil)
		}
		w.processes[i] = w.start(p.InstanceID)
	case n < 84:
		w.changeTopic()
	case n < 88:
		w.g, w.shelf.scanning = w.reload(), w.random.IntN(2) == 0
	case n < 92:
		w.shelf.scanning = false
	default:
		w.pass(pick(w.random, time.Second, time.Second, session/2))
	}
	w.check()
}

func (w *world) start(instanceID string) *process {
	w.lastID++
	p := &process{Identity: Identity{InstanceID: instanceID}, classic: w.random.IntN(4) == 0, eager: w.random.IntN(2) == 0}
	if !p.classic {
		p.MemberID = fmt.Sprint("member-", w.lastID)
	}
	w.subscribe(p)
	return p
}

func (w *world) subscribe(p *process) {
	p.topics, p.unsure = slices.DeleteFunc(slices.Clone(topicNames), func(string) bool { return w.random.IntN(3) == 0 }), true
	if !p.classic {
		p.pattern, p.assignor = pick(w.random, "", "", "a", "b"), pick(w.random, "", uniformAssignor, rangeAssignor)
	}
}

func (w *world) changeTopic() {
	w.lastID++
	w.shelf.changes++
	name := pick(w.random, topicNames...)
	switch t := w.shelf.topics[name]; {
	case t == nil:
		w.shelf.topics[name] = &catalog.Topic{ID: catalog.FirstTopicID + partition.TopicID(w.lastID), Name: name, Partitions: 1 + w.random.Int32N(6)}
	case w.random.IntN(3) == 0:
		delete(w.shelf.topics, name)
	default:
		w.shelf.topics[name] = &catalog.Topic{ID: t.ID, Name: name, Partitions: t.Partitions + 1}
	}
}

func (w *world) lost() bool { return w.lossy && w.random.IntN(8) == 0 }

func (p *process) take(assigned []partition.ID) {
	p.assigned, p.owned = assigned, sortedPartitions(slices.Concat(p.owned, assigned))
}

func (w *world) call(p *process) {
	if p.classic {
		w.callClassic(p)
		return
	}
	r := &BeatRequest{Identity: p.Identity, Epoch: p.epoch, RebalanceTimeout: -1}
	if p.unsure || w.random.IntN(2) == 0 {
		r.Owned = append([]partition.ID{}, p.owned...)
	}
	if p.unsure {
		r.RebalanceTimeout, r.Topics, r.Pattern, r.Assignor = 2*session, p.topics, &p.pattern, p.assignor
	}
	want(w.t, r.check(), nil)
	result, err := w.g.beat(w.now, r, func(int) error { return nil })
	switch p.unsure = true; {
	case w.lost():
	case errors.Is(err, ErrFencedEpoch):
		w.t.Fatalf("%s was fenced, though it only missed answers: %v", p.MemberID, err)
	case err != nil:
		p.epoch, p.owned, p.assigned = JoinEpoch, nil, nil
	default:
		if p.epoch, p.unsure = result.Epoch, false; result.Assignment != nil {
			p.take(result.Assignment)
		}
	}
}

func (w *world) callClassic(p *process) {
	if !p.unsure {
		err := w.g.heartbeat(w.now, p.Identity, p.epoch)
		if p.unsure = err != nil; errors.Is(err, ErrUnknownMember) {
			p.MemberID, p.owned, p.assigned = "", nil, nil
		}
		return
	}
	if w.g.byID[p.MemberID] == nil || p.eager {
		p.assigned = nil
	}
	p.owned = p.assigned
	owned := encodeAssignment(Member{Assignment: w.g.encodeAssigned(&consumer{assigned: p.owned})}.AssignedPartitions())
	metadata := slices.Concat(subscription(p.topics...), []byte{0, 0, 0, 0}, owned[2:])
	metadata[1] = 1
	r := joinRequest(p.Identity)
	r.TwoStep, r.Protocols[0].Metadata = true, metadata
	w.lastID++
	joined, err := w.g.joinClassic(w.now, &r, fmt.Sprint("classic-", w.lastID))
	if p.MemberID, p.epoch = joined.MemberID, joined.Generation; err != nil || w.lost() {
		return
	}
	w.g.sync(w.now, 1, &SyncRequest{Identity: p.Identity, Generation: p.epoch})
	if a := w.g.effects.answers[0]; a.err == nil {
		p.take(w.g.resolve(Member{Assignment: a.sync.Assignment}.AssignedPartitions()))
		p.unsure = false
	}
}

func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for next := w.g.nextDeadline(); !next.IsZero() && !next.After(end); next = w.g.nextDeadline() {
		w.now = next
		w.g.expire(next)
	}
	w.now = end
}

func (w *world) reload() *consumerGroup {
	g := newConsumerGroup(w.shelf, worldPace)
	for _, key := range slices.Sorted(maps.Keys(w.rows)) {
		k, v := &reader{rest: []byte(key)[len(rowKey(billing, 0))-1:]}, &reader{rest: w.rows[key][1:]}
		if kind := k.byte(); kind == membershipRow {
			v.take(9)
			g = readConsumerGroup(w.shelf, v)
		} else {
			g.loadMember(kind, uint32(k.int32()), v)
		}
		equal(w.t, "the row was read whole", v.finished(), true)
	}
	g.retime(w.now, worldPace)
	return g
}

func (w *world) check() {
	if w.g.takeEffects().save {
		for _, row := range w.g.changedRows(billing, 0) {
			if w.rows[string(row.Key)] = row.Value; row.Value == nil {
				delete(w.rows, string(row.Key))
			}
		}
		w.moves++
	}
	// Whatever changed must have been written.
	stored, held := w.reload(), 0
	equal(w.t, "epochs", [2]int32{stored.epoch, stored.assignmentEpoch}, [2]int32{w.g.epoch, w.g.assignmentEpoch})
	equal(w.t, "size", stored.sizeBytes(), w.g.sizeBytes())
	for seat, m := range w.g.bySeat {
		equal(w.t, "stored profile", stored.bySeat[seat].same(&m.profile), true)
		equal(w.t, "stored partitions", string(stored.encodeHolding(stored.bySeat[seat])), string(w.g.encodeHolding(m)))
		held += len(m.assigned) + len(m.revoking)
	}
	equal(w.t, "partitions held, each by one member", len(w.g.held), held)

	// So no two members read one partition. One that was removed cannot commit.
	for _, p := range w.processes {
		for _, id := range p.owned {
			if m := w.g.byID[p.MemberID]; m != nil && !m.holds(id) && w.shelf.byID(id.Topic) != nil {
				w.t.Fatalf("%s still reads %s, which the group thinks it has given up", m.id, id)
			}
		}
	}
}

// settle stops the faults, and expects each wanted partition to be read.
func (w *world) settle() {
	w.lossy, w.shelf.scanning = false, false
	for range 3 * session / time.Second {
		for _, p := range w.processes {
			p.owned = p.assigned
			w.call(p)
			w.check()
		}
		w.pass(time.Second)
	}
	equal(w.t, "state", w.g.state(), Stable)
	equal(w.t, "members", w.g.size(), len(w.processes))
	unread := map[partition.ID]bool{}
	wants := func(p *process, t *catalog.Topic) bool {
		return slices.Contains(p.topics, t.Name) || p.pattern != "" && strings.HasPrefix(t.Name, p.pattern)
	}
	for _, t := range w.shelf.topics {
		for index := range t.Partitions {
			if slices.ContainsFunc(w.processes, func(p *process) bool { return wants(p, t) }) {
				unread[t.Partition(index)] = true
			}
		}
	}
	for _, p := range w.processes {
		for _, id := range p.owned {
			equal(w.t, "reads only what it wants, and nobody else reads", unread[id] && wants(p, w.shelf.byID(id.Topic)), true)
			delete(unread, id)
		}
	}
	equal(w.t, "partitions that nobody reads", len(unread), 0)
}

func TestNoPartitionHasTwoMembersAndTheGroupSettlesOnceFaultsStop(t *testing.T) {
	moves := 0
	for seed := range uint64(50) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{
				t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1, 0), lossy: true,
				shelf: &shelf{topics: map[string]*catalog.Topic{}}, rows: map[string][]byte{},
			}
			w.g = newConsumerGroup(w.shelf, worldPace)
			for _, instanceID := range []string{"", "", "", "x", "y"} {
				w.changeTopic()
				w.processes = append(w.processes, w.start(instanceID))
			}
			// The shell, not this core, would take a classic member first.
			w.processes[0] = &process{Identity: Identity{MemberID: "first"}, topics: topicNames, unsure: true}
			w.call(w.processes[0])
			w.check()
			for range 300 {
				w.step()
			}
			w.processes[0] = &process{Identity: Identity{MemberID: "last"}, topics: topicNames[:1], unsure: true}
			w.settle()
			w.pass(2 * session)
			w.check()
			equal(t, "rows of an abandoned group", len(w.rows), 1)
			equal(t, "bytes held", w.g.sizeBytes(), 0)
			moves += w.moves
		})
	}
	if moves < 2000 {
		t.Fatalf("only %d changes were saved, so the test shows little", moves)
	}
}
