package catalog_test

import (
	"errors"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

func TestALedgerIsDeadOnlyOnceNoLogRefersToIt(t *testing.T) {
	c, l := load(t, meta.NewMemory()), catalog.Ledger{ID: 7}
	log := func(shard catalog.ShardID, references ...catalog.LedgerID) meta.Op {
		return c.Logs.Put(catalog.Log{Shard: shard, References: references})
	}
	for _, step := range []struct {
		what string
		ops  []meta.Op
		logs int
	}{
		{"registration", []meta.Op{c.Ledgers.Put(l), log(1, 3, 7)}, 1},
		{"a split", []meta.Op{c.Logs.Delete(1), log(2, 3, 7), log(3, 3, 7)}, 2},
		{"one child's trim", []meta.Op{log(2, 3, 9)}, 1},
		{"the other's", []meta.Op{log(3, 8)}, 0},
	} {
		_, err := c.Commit(t.Context(), nil, step.ops...)
		check(t, err)
		if dead, shared := c.Dead(l), c.Shared(l.ID); dead != (step.logs == 0) || shared != (step.logs > 1) {
			t.Errorf("after %s, with %d logs, dead is %v and shared is %v", step.what, step.logs, dead, shared)
		}
	}
}

func TestALedgerIsNotDeadBecauseItsLogCannotBeRead(t *testing.T) {
	store := meta.NewMemory()
	c, l := load(t, store), catalog.Ledger{ID: 7}
	newer := c.Logs.Put(catalog.Log{Shard: 1, References: []catalog.LedgerID{l.ID}})
	newer.Value[0]++
	_, err := store.Txn(t.Context(), nil, c.Ledgers.Put(l), newer)
	check(t, err)
	if <-c.Done(); !errors.Is(c.Err(), catalog.ErrUnknownRecord) {
		t.Fatalf("the catalog stopped with %v", c.Err())
	}
	if c.Ledgers.Get(l.ID).Exists() && c.Dead(l) {
		t.Error("a ledger that a newer build has just registered would be deleted")
	}
}
