package faults

import (
	"slices"
	"testing"
)

// soundHistory holds all that is allowed but might be mistaken for an anomaly.
func soundHistory() *History {
	a0, a1, a2, b0 := Message{1, 0}, Message{1, 1}, Message{1, 2}, Message{2, 0}
	probe0, probe1, probe2 := Message{9, 0}, Message{9, 1}, Message{9, 2}
	final := []Read{{a0, Place{0, 0}}, {a1, Place{0, 1}}, {a2, Place{0, 2}}, {b0, Place{1, 0}}, {probe1, Place{1, 1}}, {probe0, Place{1, 2}}}
	return &History{
		Writes: []Write{
			{a0, Place{0, 0}, Span{1, 2}, true, 0},
			{a1, Place{0, 1}, Span{3, 4}, true, 0},
			{a2, Place{0, 2}, Span{5, 9}, true, 0},
			{b0, Place{1, 0}, Span{1, 2}, true, 0},
			// Given up on, and stored after a later one.
			{probe0, Place{1, -1}, Span{10, 11}, false, 1},
			// Sent before the cut, and acknowledged during it.
			{probe1, Place{1, 1}, Span{19, 21}, true, 1},
			// Sent during the cut, and never stored.
			{probe2, Place{1, -1}, Span{22, 23}, false, 1},
		},
		Reads: map[string][]Read{"rereader": slices.Concat(final[:2], final)},
		// The second overlaps the write of a2, so either end is right.
		Ends: []Answer{{Place{0, 3}, Span{6, 8}, 1}, {Place{0, 2}, Span{7, 10}, 2}, {Place{0, 3}, Span{11, 12}, 1}},
		Commits: []Commit{
			{Place{0, 1}, Span{3, 4}, true, false},
			{Place{0, 2}, Span{5, 6}, false, true},
			{Place{0, 3}, Span{7, 8}, true, false},
		},
		// The abandoned commit lands last.
		Committed: []Answer{{Place{0, -1}, Span{1, 2}, 1}, {Place{0, 3}, Span{9, 10}, 1}, {Place{0, 2}, Span{11, 12}, 1}},
		Cuts:      []Cut{{Node: 1, From: 20, To: 30}},
		Final:     final,

		Transactional: soundTransactions(),
	}
}

func TestSoundHistoryHasNoAnomaly(t *testing.T) {
	if anomalies := Check(soundHistory()); len(anomalies) > 0 {
		t.Fatal(anomalies)
	}
}

func TestEveryPlantedAnomalyIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		plant func(*History)
		want  Kind
	}{
		"a record is dropped":           {func(h *History) { h.Final = slices.Delete(h.Final, 1, 2) }, Lost},
		"a retry is stored twice":       {func(h *History) { h.Final = append(h.Final, Read{Message{1, 2}, Place{0, 3}}) }, Repeated},
		"a retry gets a new offset":     {func(h *History) { h.Writes[2].Offset = 3 }, Moved},
		"a record appears from nothing": {func(h *History) { h.Final = append(h.Final, Read{Message{7, 7}, Place{0, 3}}) }, Invented},
		"a record changes partition":    {func(h *History) { h.Final[5].Place = Place{0, 3} }, Invented},
		"two records swap": {func(h *History) {
			h.Final[0].Message, h.Final[1].Message = h.Final[1].Message, h.Final[0].Message
		}, Reordered},
		"two writes get one offset":                  {func(h *History) { h.Writes[1].Offset = 0 }, TwoValues},
		"a reader sees another tail":                 {func(h *History) { h.Reads["rereader"][1].Message = Message{9, 2} }, TwoValues},
		"an unacknowledged record is read, then cut": {func(h *History) { h.Final = h.Final[:5] }, Vanished},
		"a reader steps over a record":               {func(h *History) { h.Reads["other"] = h.Final[1:] }, Skipped},
		"an end is below an acknowledged write":      {func(h *History) { h.Ends = []Answer{{Place{0, 1}, Span{5, 6}, 2}} }, EndBack},
		"an end is below an earlier end": {func(h *History) {
			h.Ends = []Answer{{Place{1, 3}, Span{40, 41}, 1}, {Place{1, 2}, Span{42, 43}, 2}}
		}, EndBack},
		"an end counts what is later lost":    {func(h *History) { h.Ends[2].Offset = 4 }, EndBack},
		"a commit is lost":                    {func(h *History) { h.Committed[1].Offset = 1 }, CommitBack},
		"all commits are lost":                {func(h *History) { h.Committed[2].Offset = -1 }, CommitBack},
		"a refused commit lands late":         {func(h *History) { h.Commits[1].Abandoned = false }, CommitBack},
		"a commit appears from nothing":       {func(h *History) { h.Committed[2].Offset = 8 }, CommitUnknown},
		"a commit is seen before it is sent":  {func(h *History) { h.Committed[0].Offset = 3 }, CommitUnknown},
		"a node that is cut off acknowledges": {func(h *History) { h.Writes[5].Span = Span{21, 22} }, MinorityAck},
	} {
		h := soundHistory()
		c.plant(h)
		if got := Check(h); !slices.ContainsFunc(got, func(a Anomaly) bool { return a.Kind == c.want }) {
			t.Errorf("%s: found %v, want %q", name, got, c.want)
		}
	}
}
