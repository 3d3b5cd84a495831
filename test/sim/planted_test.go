package sim

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var planted = flag.Bool("planted", false, "check that the simulation catches each planted bug")

// A bug replaces the one place in a file under internal that reads right with wrong.
var bugs = []struct{ name, test, file, right, wrong string }{
	{"acknowledge before the sync", "OneNode", "store/append.go",
		"due := !a.lazy", "due := false"},
	{"skip the directory's sync", "OneNode", "store/append.go",
		"err = s.dir.Sync()", "err = nil"},
	{"acknowledge at one replica", "Cluster", "ledger/writer.go",
		"return w.quorumOf(written), count(", "return max(w.links[0].written, w.quorumOf(written)), count("},
	{"a fence leaves the writer running", "Cluster", "store/fence.go",
		"r.detach()", ""},
	{"a torn replica answers exactly", "Cluster", "store/fence.go",
		"Exact: r.state == Stopped", "Exact: true"},
	{"seal at the shortest answer", "Cluster", "ledger/recover.go",
		"if a.End.Length > end.Length {", "if !a.missing && (end.Length == 0 || a.End.Length < end.Length) {"},
	{"seal without copying the tail", "Cluster", "ledger/recover.go",
		"err := c.extend(ctx, ledger, a.disk, a.End, end, nil)", "err := error(nil)"},
	{"change a log whatever the epoch", "Cluster", "ledger/chain.go",
		"[]meta.Condition{c.guard, ", "[]meta.Condition{"},
	{"answer bounds without proof", "Cluster", "ledger/log.go",
		"w.reach(ctx, probed, w.probe()) == nil", "w != nil"},
	{"leave producers out of checkpoints", "OneNode", "shard/flush.go",
		"c.set(numberedKey(id, rowProducer, pr.id), value)", ""},
	{"drop ledgers that the state table needs", "OneNode", "shard/checkpoint.go",
		"slices.AppendSeq(s.table.Ledgers(), ", "slices.AppendSeq([]catalog.LedgerID(nil), "},
}

// TestPlantedBugsAreCaught builds the simulation once for each bug, which goes
// in through an overlay and never touches the source.
func TestPlantedBugsAreCaught(t *testing.T) {
	if !*planted {
		t.Skip("it takes many minutes; ask for it with -planted")
	}
	verdict := regexp.MustCompile(`seed \d+ failed .*`)
	for _, bug := range bugs {
		t.Run(bug.name, func(t *testing.T) {
			check := func(err error) {
				if t.Helper(); err != nil {
					t.Fatal(err)
				}
			}
			original, err := filepath.Abs(filepath.Join("..", "..", "internal", bug.file))
			check(err)
			source, err := os.ReadFile(original)
			check(err)
			if n := strings.Count(string(source), bug.right); n != 1 {
				t.Fatalf("%s has %q %d times; bring the bug up to date", bug.file, bug.right, n)
			}
			patched, overlay := filepath.Join(t.TempDir(), "patched.go"), filepath.Join(t.TempDir(), "overlay.json")
			check(os.WriteFile(patched, []byte(strings.Replace(string(source), bug.right, bug.wrong, 1)), 0o600))
			text, err := json.Marshal(map[string]any{"Replace": map[string]string{original: patched}})
			check(err)
			check(os.WriteFile(overlay, text, 0o600))

			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-failfast", "-timeout=0",
				"-run", bug.test, ".", "-seed=1", "-seeds=300").CombinedOutput()
			caught := verdict.Find(output)
			if caught == nil {
				t.Fatalf("no seed caught it:\n%s", output)
			}
			t.Logf("%s", caught)
		})
	}
}
