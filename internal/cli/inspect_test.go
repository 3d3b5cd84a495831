package cli_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/internal/inspect"
	"github.com/millrace-io/millrace/millracetest"
)

func TestInspectTellsMarkersFromMessages(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := millracetest.StartWith(t, millrace.Config{DataDir: dir})
	sh := shell{t, server.HTTPURL()}
	sh.run("topic create a")
	x := sh.transactor("x")
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		x.begin("a", "m n").end(outcome)
	}
	sh.run("topic trim a --before 1 --yes")
	sh.must(server.Close())

	wantMentions(t, strings.Join(strings.Fields(sh.run("inspect "+dir)), " "), "START END MESSAGES COMMITS ABORTS", " 0 9 6 2 1 ")
	entries := map[string]int64{}
	_, ledgers, _ := strings.Cut(sh.run("inspect -o json "+dir), "\n")
	for _, ledger := range decodeAll[inspect.Ledger](t, ledgers) {
		for kind, count := range ledger.Entries {
			entries[kind] += count
		}
	}
	if entries["batch"] != 9 || entries["trim"] != 1 || entries["transaction"] == 0 || entries[""] > 0 {
		t.Errorf("the entries are %v", entries)
	}
}
