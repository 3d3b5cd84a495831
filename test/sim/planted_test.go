package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var planted = flag.Bool("planted", false, "check that the simulation catches each planted bug")

const bugVariable = "MILLRACE_SIM_BUG"

// A bug replaces the one place in a file under internal that reads right with wrong,
// in which BUG is true only while that bug is being tried.
var bugs = []struct{ name, test, file, right, wrong string }{
	{"acknowledge before the sync", "OneNode", "store/append.go",
		"err, syncDue = a.sync(), nil", "if BUG { a.synced = a.written.Length }; err, syncDue = a.sync(), nil"},
	{"skip the directory's sync", "OneNode", "store/append.go",
		"err = s.dir.Sync()", "if !BUG { err = s.dir.Sync() }"},
	{"acknowledge at one replica", "Cluster", "ledger/writer.go",
		"return w.quorumOf(written), count(", "n := w.quorumOf(written); if BUG { n = max(n, w.links[0].written) }; return n, count("},
	{"a fence leaves the writer running", "Cluster", "store/fence.go",
		"r.detach()", "if !BUG { r.detach() }"},
	{"a torn replica answers exactly", "Cluster", "store/fence.go",
		"Exact: r.state == Stopped", "Exact: BUG || r.state == Stopped"},
	{"seal at the shortest answer", "Cluster", "ledger/recover.go",
		"if a.End.Length > end.Length {", "if (!BUG && a.End.Length > end.Length) || (BUG && !a.missing && (end.Length == 0 || a.End.Length < end.Length)) {"},
	{"seal without copying the tail", "Cluster", "ledger/recover.go",
		"if err := c.extend(ctx, ledger, a.disk, a.End, end, nil);", "if BUG {} else if err := c.extend(ctx, ledger, a.disk, a.End, end, nil);"},
	{"change a log whatever the epoch", "Cluster", "ledger/chain.go",
		"ops = append(ops, c.catalog.Logs.Put(record))", "if BUG { conditions = conditions[1:] }; ops = append(ops, c.catalog.Logs.Put(record))"},
	{"answer bounds without proof", "Cluster", "ledger/log.go",
		"w.reach(ctx, probed, w.probe()) == nil", "(BUG || w.reach(ctx, probed, w.probe()) == nil)"},
	{"leave producers out of checkpoints", "OneNode", "shard/flush.go",
		"c.set(numberedKey(id, rowProducer, pr.id), value)", "if !BUG { c.set(numberedKey(id, rowProducer, pr.id), value) }"},
	{"drop ledgers that the state table needs", "OneNode", "shard/checkpoint.go",
		"return slices.AppendSeq(s.table.Ledgers(), ", "if BUG { return slices.Collect(maps.Keys(s.upkeep.usage)) }; return slices.AppendSeq(s.table.Ledgers(), "},

	{"send markers before the decision is durable", "Cluster", "txn/cache.go",
		"durable = func() { t.sendMarkers(key, e) }", "if BUG { t.sendMarkers(key, e) } else { durable = func() { t.sendMarkers(key, e) } }"},
	{"answer before the decision is durable", "OneNode", "txn/coordinator.go",
		"if err := e.saved.Wait(ctx);", "if BUG && e.state == Committing {} else if err := e.saved.Wait(ctx);"},
	{"a new coordinator forgets timeouts", "OneNode", "txn/cache.go",
		"if t.schedule(key, e); e.state.ending() {", "if !BUG { t.schedule(key, e) }; if e.state.ending() {"},
	{"take a write after its marker", "OneNode", "shard/txn.go",
		"number != 0 && w.hasEnded(number)", "!BUG && number != 0 && w.hasEnded(number)"},
	{"a late marker ends the next transaction", "OneNode", "shard/txn.go",
		"!pr.ahead.hasEnded(m.Number) {", "BUG || !pr.ahead.hasEnded(m.Number) {"},
	{"leave aborts out of checkpoints", "OneNode", "shard/flush.go",
		"c.set(numberedKey(id, rowAbort, a.Last), value)", "if !BUG { c.set(numberedKey(id, rowAbort, a.Last), value) }"},
	{"an abort commits its offsets", "OneNode", "group/txn.go",
		"if m.Commit && ", "if (BUG || m.Commit) && "},
	{"an aborted record supersedes", "OneNode", "shard/compact.go",
		"if aborted || b.Control() {", "if (aborted && !BUG) || b.Control() {"},
	{"a tombstone goes at once", "OneNode", "shard/compact.go",
		"r.Value == nil && r.Offset < f.reapEnd", "r.Value == nil && (BUG || r.Offset < f.reapEnd)"},

	{"confirm an acknowledgement before it is durable", "OneNode", "queue/acknowledge.go",
		"settling.write = s.commit()", "if w := s.commit(); !BUG { settling.write = w }"},
	{"deliver a key's next before its last is stored", "OneNode", "queue/acquire.go",
		"!take.Cautious {", "BUG || !take.Cautious {"},
	{"an abort acknowledges", "OneNode", "queue/dispatch/txn.go",
		"c != nil && value[0] != 0 {", "c != nil && (BUG || value[0] != 0) {"},
}

// TestPlantedBugsAreCaught builds the simulation with every bug, through an overlay
// that never touches the source, and turns them on one at a time.
func TestPlantedBugsAreCaught(t *testing.T) {
	if !*planted {
		t.Skip("it takes many minutes; ask for it with -planted")
	}
	binary, verdict := buildWithBugs(t), regexp.MustCompile(`seed \d+ failed \(exit status \d\): .*`)
	for _, bug := range bugs {
		t.Run(bug.name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), binary, "-test.failfast", "-test.run", bug.test, "-seed=1", "-seeds=300")
			cmd.Env = append(os.Environ(), bugVariable+"="+bug.name)
			output, _ := cmd.CombinedOutput()
			caught := verdict.Find(output)
			if caught == nil {
				t.Fatalf("no seed caught it:\n%s", output)
			}
			t.Logf("%s", caught)
		})
	}
}

func buildWithBugs(t *testing.T) (binary string) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	internal, err := filepath.Abs(filepath.Join("..", "..", "internal"))
	check(err)
	sources := map[string]string{}
	for _, bug := range bugs {
		file := filepath.Join(internal, bug.file)
		if sources[file] == "" {
			source, err := os.ReadFile(file)
			check(err)
			sources[file] = string(source)
		}
		if n := strings.Count(sources[file], bug.right); n != 1 {
			t.Fatalf("%s has %q %d times; bring the bug up to date", bug.file, bug.right, n)
		}
		wrong := strings.ReplaceAll(bug.wrong, "BUG", fmt.Sprintf("(plantedBug == %q)", bug.name))
		sources[file] = strings.Replace(sources[file], bug.right, wrong, 1)
		dir := filepath.Dir(file)
		sources[filepath.Join(dir, "planted.go")] = fmt.Sprintf("package %s; import \"os\"; var plantedBug = os.Getenv(%q)", filepath.Base(dir), bugVariable)
	}
	dir, replace := t.TempDir(), map[string]string{}
	for file, source := range sources {
		replace[file] = filepath.Join(dir, fmt.Sprintf("%d.go", len(replace)))
		check(os.WriteFile(replace[file], []byte(source), 0o600))
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.exe")
	text, err := json.Marshal(map[string]any{"Replace": replace})
	check(err)
	check(os.WriteFile(overlay, text, 0o600))
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-overlay", overlay, "-vet=off", "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}
