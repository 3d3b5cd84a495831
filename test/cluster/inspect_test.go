package cluster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestInspectShowsOffsetsNamesDamageAndChangesNothing(t *testing.T) {
	t.Parallel()
	n := proc.NewNode(t).Start()
	newTopic(t, n, "mail", -1)
	post(t, n, "mail", "a", 5*partitions)
	wantText(t, offline(t, "inspect", n.DataDir), "a server is running", ".open", "00000000-ffffffff")
	ledgers, err := inspect(t, filepath.Join(n.DataDir, "disk"))
	if err != nil || len(ledgers[0].Partitions) != partitions || ledgers[0].Partitions[1].Index != 1 || ledgers[0].Partitions[1].End != 5 {
		t.Fatalf("the disk holds %+v, %v", ledgers, err)
	}
	awaitMarks(t, n)
	n.Kill()

	path, first := find(t, n.DataDir, letter("a", 3))
	_, second := find(t, n.DataDir, letter("a", 20))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, err = f.WriteString("a torn write")
	must(t, err)
	f.Close()
	wantText(t, offline(t, "inspect", n.DataDir), "public/default/mail", "unsynced tail of 12 B")

	flip(t, path, first)
	flip(t, path, second)
	before := contents(t, n.DataDir)
	for _, at := range []int64{first &^ 4095, second &^ 4095} {
		wantFailure(t, fmt.Sprintf("%s, bytes %d to %d", path, at, at+4096), "inspect", n.DataDir)
	}
	if ledgers, err := inspect(t, path); err == nil || len(ledgers) != 1 || len(ledgers[0].Damage) != 2 {
		t.Fatalf("the file holds %+v, %v", ledgers, err)
	}
	if !maps.Equal(before, contents(t, n.DataDir)) {
		t.Fatal("inspect changed the directory")
	}
	must(t, os.Truncate(path, 8192))
	wantFailure(t, "the file is cut short", "inspect", n.DataDir)
	wantFailure(t, "neither a data directory nor a disk", "inspect", t.TempDir())
	wantFailure(t, "not a ledger's file", "inspect", filepath.Join(n.DataDir, "node.json"))
}
