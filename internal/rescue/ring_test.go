package rescue

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/inspect"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/shard"
	"github.com/millrace-io/millrace/internal/store"
)

var (
	whole = catalog.Range{Last: math.MaxUint32}
	low   = catalog.Range{Last: 99}
	high  = catalog.Range{First: 100, Last: math.MaxUint32}
)

func logOf(id catalog.LedgerID, epoch int32, of catalog.Range, after catalog.LedgerID) *replica {
	header := &frame.Header{Ledger: id, Purpose: frame.Log, Epoch: epoch, Range: of, Predecessor: after}
	return &replica{Ledger: inspect.Ledger{ID: id, Header: header, End: frame.End{Length: 1 << 20}}}
}

func checkpointOf(id catalog.LedgerID, epoch int32, of catalog.Range, in catalog.LedgerID, tables ...catalog.LedgerID) *replica {
	r := logOf(id, epoch, of, 0)
	r.Header.Purpose = frame.Checkpoint
	r.Checkpoint = &inspect.Checkpoint{Saved: shard.Saved{Position: frame.Address{Ledger: in, Position: 8192}}, Blob: catalog.Blob{Ledger: id}}
	for _, table := range tables {
		r.Checkpoint.Files = append(r.Checkpoint.Files, catalog.Blob{Ledger: table})
	}
	return r
}

func TestEachPartOfTheRingGetsItsLatestCheckpointAndTheLogsAfterIt(t *testing.T) {
	for name, c := range map[string]struct {
		files []*replica
		want  string
	}{
		"nothing": {nil, "0: 0 []@0 "},
		"epochs outrank ids": {
			[]*replica{logOf(2000, 1, whole, 0), logOf(5, 3, whole, 2000)}, "0: 0 [2000 5]@0 ",
		},
		"a checkpoint inside a log": {
			[]*replica{logOf(1, 1, whole, 0), logOf(2, 1, whole, 1), checkpointOf(3, 1, whole, 2), logOf(4, 1, whole, 2)}, "0: 3 [2 4]@8192 ",
		},
		"the log that it lies in is gone": {
			[]*replica{logOf(1, 1, whole, 0), checkpointOf(3, 1, whole, 2), logOf(4, 1, whole, 2)}, "0: 3 [4]@0 ",
		},
		"it lies in an earlier owner's higher id": {
			[]*replica{logOf(2000, 1, whole, 0), logOf(5, 2, whole, 2000), checkpointOf(6, 2, whole, 2000)}, "0: 6 [5]@0 ",
		},
		"and its own owner drew a new block of ids": {
			[]*replica{logOf(2000, 1, whole, 0), logOf(5, 2, whole, 2000), checkpointOf(3000, 2, whole, 2000)}, "0: 3000 [5]@0 ",
		},
		"the latest lacks a table's ledger": {
			[]*replica{logOf(1, 1, whole, 0), checkpointOf(2, 1, whole, 1), checkpointOf(4, 1, whole, 1, 3)}, "0: 2 [1]@8192 ",
		},
		"a split": {
			[]*replica{checkpointOf(2, 1, whole, 1), logOf(3, 3, low, 0), checkpointOf(4, 3, low, 3), logOf(9, 3, high, 0)}, "0: 4 [3]@8192 100: 2 [9]@0 ",
		},
		"a merge before its first checkpoint": {
			[]*replica{checkpointOf(2, 1, low, 1), checkpointOf(9, 4, high, 8), logOf(3, 6, whole, 0)}, "0: 2 [3]@0 100: 9 [3]@0 ",
		},
		"and after it": {
			[]*replica{logOf(1, 1, low, 0), logOf(8, 4, high, 0), logOf(3, 6, whole, 0), checkpointOf(4, 6, whole, 3)}, "0: 4 [3]@8192 ",
		},
	} {
		f := findings{replicas: map[catalog.LedgerID]*replica{}}
		for _, r := range c.files {
			f.replicas[r.ID] = r
		}
		var got string
		var covered uint64
		for _, s := range f.divide(catalog.Class{}) {
			log := s.log()
			log.Checkpoints = append(log.Checkpoints, catalog.Checkpoint{})
			got += fmt.Sprintf("%d: %d %v@%d ", s.First, log.Checkpoints[0].Blob.Ledger, log.Chain, log.From)
			covered += s.Size()
		}
		if got != c.want || covered != whole.Size() {
			t.Errorf("%s: got %q over %d points, want %q", name, got, covered, c.want)
		}
	}
}

// writeLog writes an unsealed log with a commit for each of one partition's offsets.
func writeLog(t *testing.T, id catalog.LedgerID, offsets ...int64) *replica {
	t.Helper()
	text := frame.Header{Ledger: id, Purpose: frame.Log, Range: whole}.Encode().Bytes
	end := frame.EndOf(text, 0)
	for _, offset := range offsets {
		batch := record.Gap(make([]byte, record.HeaderBytes), offset, 1, 0)
		c := frame.NewCommit(frame.LedgerHeaderBytes)
		head := c.Add(30, batch, frame.Checksum(batch))
		clear(head)
		head[0], head[1] = 1, 1 // the version, and a batch
		binary.LittleEndian.PutUint64(head[2:], uint64(catalog.FirstTopicID))
		commit := frame.Seal(c.Bytes, id, end)
		text, end = append(text, commit...), frame.EndOf(commit, end.Length)
	}
	file := store.File{Path: filepath.Join(t.TempDir(), "log"), Ledger: id, State: store.Open}
	if err := os.WriteFile(file.Path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	l, err := inspect.ReadLedger(t.Context(), file, nil)
	if err != nil || l.End != end {
		t.Fatalf("it ends at %v, want %v: %v", l.End, end, err)
	}
	return &replica{Ledger: l, file: file}
}

func TestTailThatALaterLogWroteAgainIsCut(t *testing.T) {
	s := stretch{chain: []*replica{writeLog(t, 1, 0, 1, 2, 3), writeLog(t, 2), writeLog(t, 3, 2, 3, 4), writeLog(t, 4, 5)}}
	want := []frame.End{writeLog(t, 1, 0, 1).End, s.chain[1].End, s.chain[2].End, s.chain[3].End}
	if err := s.cutOverlaps(t.Context()); err != nil {
		t.Fatal(err)
	}
	for i, r := range s.chain {
		if r.End != want[i] {
			t.Errorf("ledger %d ends at %v, want %v", r.ID, r.End, want[i])
		}
	}
}
