package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"
)

// Kind is a class of anomaly.
type Kind string

// The anomalies that Check finds.
const (
	Lost          Kind = "acknowledged record lost"
	Moved         Kind = "record not at its acknowledged offset"
	Repeated      Kind = "record repeated"
	Reordered     Kind = "records reordered"
	Invented      Kind = "record never sent there"
	TwoValues     Kind = "offset with two values"
	Vanished      Kind = "record read, then gone"
	Skipped       Kind = "record skipped by a reader"
	EndBack       Kind = "end offset stepped back"
	CommitBack    Kind = "committed offset stepped back"
	CommitUnknown Kind = "offset never committed"
	MinorityAck   Kind = "acknowledged by a minority"
	AbortedRead   Kind = "aborted record read"
	Torn          Kind = "transaction torn"
	ZombieCommit  Kind = "fenced producer committed"
	Hanging       Kind = "transaction hanging"
	NotCopiedOnce Kind = "record not copied exactly once"
)

// Anomaly is a broken promise, with its evidence.
type Anomaly struct {
	Kind   Kind
	Detail string
}

type checker struct {
	*History
	at        map[Place]Message
	place     map[Message]Place
	anomalies []Anomaly
}

// Check returns every anomaly in a history.
func Check(h *History) []Anomaly {
	c := checkRecords(h)
	c.checkEnds()
	c.checkCommits()
	c.checkCuts()
	return append(c.anomalies, checkTransactions(h.Transactional)...)
}

// checkRecords holds a topic's writes and reads against what it finally holds.
func checkRecords(h *History) *checker {
	c := &checker{History: h, at: map[Place]Message{}, place: map[Message]Place{}}
	c.checkFinal()
	c.checkWrites()
	c.checkReads()
	return c
}

func (c *checker) report(kind Kind, format string, args ...any) {
	c.anomalies = append(c.anomalies, Anomaly{kind, fmt.Sprintf(format, args...)})
}

func (c *checker) checkFinal() {
	type stream struct{ writer, partition int32 }
	sent, latest := map[Message]Write{}, map[stream]Read{}
	for _, w := range c.Writes {
		sent[w.Message] = w
	}
	for _, r := range c.Final {
		if other, ok := c.at[r.Place]; ok && other != r.Message {
			c.report(TwoValues, "%v holds both %v and %v", r.Place, other, r.Message)
		}
		c.at[r.Place] = r.Message
		if first, ok := c.place[r.Message]; ok {
			c.report(Repeated, "%v is at %v and at %v", r.Message, first, r.Place)
			continue
		}
		c.place[r.Message] = r.Place
		w, ok := sent[r.Message]
		if !ok || w.Partition != r.Partition {
			c.report(Invented, "%v holds %v", r.Place, r.Message)
		} else if w.Node == 0 {
			s := stream{r.Writer, r.Partition}
			if before, ok := latest[s]; ok && before.Number > r.Number {
				c.report(Reordered, "%v at %v follows %v", r.Message, r.Place, before.Message)
			}
			latest[s] = r
		}
	}
}

func (c *checker) checkWrites() {
	for _, w := range c.Writes {
		if !w.Acknowledged {
			continue
		}
		if place, ok := c.place[w.Message]; !ok {
			c.report(Lost, "%v, acknowledged at %v (%v)", w.Message, w.Place, w.Span)
		} else if place != w.Place {
			c.report(Moved, "%v, acknowledged at %v (%v), is at %v", w.Message, w.Place, w.Span, place)
		}
		if other, ok := c.at[w.Place]; ok && other != w.Message {
			c.report(TwoValues, "%v was acknowledged for %v (%v), and holds %v", w.Place, w.Message, w.Span, other)
		}
	}
}

func (c *checker) checkReads() {
	for _, reader := range slices.Sorted(maps.Keys(c.Reads)) {
		seen := map[Place]bool{}
		for _, r := range c.Reads[reader] {
			seen[r.Place] = true
			if final, ok := c.at[r.Place]; !ok {
				c.report(Vanished, "%s read %v at %v", reader, r.Message, r.Place)
			} else if final != r.Message {
				c.report(TwoValues, "%s read %v at %v, which holds %v", reader, r.Message, r.Place, final)
			}
		}
		// A reader has caught up with what was acknowledged, at the least.
		for _, w := range c.Writes {
			if w.Acknowledged && !seen[w.Place] && c.at[w.Place] == w.Message {
				c.report(Skipped, "%s never read %v", reader, w.Place)
			}
		}
	}
}

// floors gives the highest offset known for a partition before a moment.
type floors map[int32][]Answer

func newFloors(facts []Answer) floors {
	slices.SortFunc(facts, func(a, b Answer) int { return cmp.Compare(a.Done, b.Done) })
	f := floors{}
	for _, fact := range facts {
		if rising := f[fact.Partition]; len(rising) == 0 || fact.Offset > rising[len(rising)-1].Offset {
			f[fact.Partition] = append(rising, fact)
		}
	}
	return f
}

// above returns a fact, settled before a was asked for, that a falls short of.
func (f floors) above(a Answer) (Answer, bool) {
	rising := f[a.Partition]
	n := sort.Search(len(rising), func(i int) bool { return rising[i].Done >= a.Sent })
	if n == 0 || rising[n-1].Offset <= a.Offset {
		return Answer{}, false
	}
	return rising[n-1], true
}

func (c *checker) checkEnds() {
	facts, finalEnd := slices.Clone(c.Ends), map[int32]int64{}
	for _, w := range c.Writes {
		if w.Acknowledged {
			facts = append(facts, Answer{Place: Place{w.Partition, w.Offset + 1}, Span: w.Span})
		}
	}
	for _, r := range c.Final {
		finalEnd[r.Partition] = r.Offset + 1
	}
	known := newFloors(facts)
	for _, a := range c.Ends {
		if fact, ok := known.above(a); ok {
			c.report(EndBack, "node %d gave %v (%v), after %d was known (%v)", a.Node, a.Place, a.Span, fact.Offset, fact.Span)
		}
		if a.Offset > finalEnd[a.Partition] {
			c.report(EndBack, "node %d gave %v (%v), but it finally ends at %d", a.Node, a.Place, a.Span, finalEnd[a.Partition])
		}
	}
}

func (c *checker) checkCommits() {
	facts, attempts := slices.Clone(c.Committed), map[Place]Commit{}
	for _, commit := range c.Commits {
		attempts[commit.Place] = commit
		if commit.Acknowledged {
			facts = append(facts, Answer{Place: commit.Place, Span: commit.Span})
		}
	}
	known := newFloors(facts)
	for _, a := range c.Committed {
		attempt, ok := attempts[a.Place]
		if a.Offset != -1 && (!ok || attempt.Sent > a.Done) {
			c.report(CommitUnknown, "node %d gave %v (%v)", a.Node, a.Place, a.Span)
		} else if fact, ok := known.above(a); ok && !attempt.Abandoned {
			c.report(CommitBack, "node %d gave %v (%v), after %d was known (%v)", a.Node, a.Place, a.Span, fact.Offset, fact.Span)
		}
	}
}

// Covers says whether a request to a node began and ended during the cut.
func (c Cut) Covers(node int, s Span) bool {
	return node == c.Node && s.Sent > c.From && s.Done < c.To
}

func (c *checker) checkCuts() {
	for _, w := range c.Writes {
		if !w.Acknowledged || w.Node == 0 {
			continue
		}
		for _, cut := range c.Cuts {
			if cut.Covers(w.Node, w.Span) {
				c.report(MinorityAck, "node %d, cut off at %v, acknowledged %v (%v)", w.Node, cut.From.Round(time.Millisecond), w.Message, w.Span)
			}
		}
	}
}
