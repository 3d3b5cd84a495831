package faults

import (
	"slices"
	"testing"
)

// soundTransactions has one of each outcome, each with a write to two partitions.
// Of the two in doubt, the first took effect.
func soundTransactions() (t Transactional) {
	for i, outcome := range []Outcome{Committed, InDoubt, InDoubt, Aborted, Abandoned, Fenced} {
		txn := Transaction{Outcome: outcome, Acknowledged: outcome == Committed || outcome == Aborted}
		for partition := range int32(2) {
			// Markers take the odd offsets.
			read := Read{Message{1, int64(2*i) + int64(partition)}, Place{partition, int64(2 * i)}}
			txn.Writes = append(txn.Writes, Write{Message: read.Message, Place: read.Place, Acknowledged: true})
			if i < 2 {
				t.Final = append(t.Final, read)
			}
		}
		t.Transactions = append(t.Transactions, txn)
	}
	t.Read, t.Copies, t.Extents = slices.Clone(t.Final), slices.Clone(t.Final), []Extent{{"t", 0, 12, 12}}
	return t
}

func (txn Transaction) reads() (reads []Read) {
	for _, w := range txn.Writes {
		reads = append(reads, Read{w.Message, w.Place})
	}
	return reads
}

func TestEveryPlantedAnomalyOfTransactionsIsFound(t *testing.T) {
	takesEffect := func(i int) func(*Transactional) {
		return func(t *Transactional) { t.Final = append(t.Final, t.Transactions[i].reads()...) }
	}
	for name, c := range map[string]struct {
		plant func(*Transactional)
		want  Kind
	}{
		"an aborted transaction takes effect":   {takesEffect(3), AbortedRead},
		"an abandoned transaction takes effect": {takesEffect(4), AbortedRead},
		"a fenced transaction takes effect":     {takesEffect(5), AbortedRead},
		"a reader sees an aborted record":       {func(t *Transactional) { t.Read = append(t.Read, t.Transactions[3].reads()[0]) }, AbortedRead},
		"the group copies an aborted record":    {func(t *Transactional) { t.Copies = append(t.Copies, t.Transactions[3].reads()[0]) }, AbortedRead},
		"a doubtful one is read, then aborted":  {func(t *Transactional) { t.Read = append(t.Read, t.Transactions[2].reads()...) }, Vanished},
		"a doubtful one commits in part":        {func(t *Transactional) { t.Final = t.Final[:3] }, Torn},
		"a commit is lost in part":              {func(t *Transactional) { t.Final = t.Final[1:] }, Torn},
		"a commit is lost whole":                {func(t *Transactional) { t.Final = t.Final[2:] }, Lost},
		"a reader steps over a commit":          {func(t *Transactional) { t.Read = t.Read[1:] }, Skipped},
		"a retry is stored twice":               {func(t *Transactional) { t.Final = append(t.Final, Read{Message{1, 0}, Place{0, 12}}) }, Repeated},
		"a fenced producer's commit succeeds":   {func(t *Transactional) { t.Transactions[5].Acknowledged = true }, ZombieCommit},
		"a transaction never ends":              {func(t *Transactional) { t.Extents[0].Stable = 8 }, Hanging},
		"offsets commit without the copies":     {func(t *Transactional) { t.Copies = t.Copies[2:] }, NotCopiedOnce},
		"copies commit without the offsets":     {func(t *Transactional) { t.Copies = append(t.Copies, t.Copies[:2]...) }, NotCopiedOnce},
		"a doubtful one is copied, then gone":   {func(t *Transactional) { t.Copies = append(t.Copies, t.Transactions[2].reads()...) }, NotCopiedOnce},
	} {
		h := soundHistory()
		c.plant(&h.Transactional)
		if got := Check(h); !slices.ContainsFunc(got, func(a Anomaly) bool { return a.Kind == c.want }) {
			t.Errorf("%s: found %v, want %q", name, got, c.want)
		}
	}
}
