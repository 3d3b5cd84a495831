package store

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOtherWorkUsesThePausesBetweenCommitsAndIsNeverStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gate
		want := func(what string, class Class, bytes int, wait time.Duration) {
			t.Helper()
			began := time.Now()
			if got := g.admit(class, 8<<20, 1); got != bytes || time.Since(began) != wait {
				t.Fatalf("%s: got %d bytes after %s, want %d after %s", what, got, time.Since(began), bytes, wait)
			}
		}
		want("with no publishers", Background, maxPieceBytes, 0)

		g.begin()
		g.end(4096)
		want("after a small commit", Background, leastCredit[Background], 0)
		want("in another class", CatchUp, leastCredit[CatchUp], 0)

		g.begin()
		time.AfterFunc(time.Millisecond, func() { g.end(2 * maxPieceBytes) })
		want("with the credit spent", CatchUp, maxPieceBytes, time.Millisecond)
		want("after a large commit", CatchUp, maxPieceBytes, 0)

		g.begin()
		want("behind a commit that hangs", CatchUp, leastCredit[CatchUp], patience)
		g.end(0)
		want("once publishers have gone", CatchUp, maxPieceBytes, quietTime)
	})
}
