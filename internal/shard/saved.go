package shard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
)

// Saved is a checkpoint's description, for tools that read ledger files.
type Saved struct {
	// Position is the place in the log that the table reflects.
	Position frame.Address `json:"position"`
	// Files is where the table is stored.
	Files []catalog.Blob `json:"-"`
	// Indexed is the ledgers that its index points into.
	Indexed []catalog.LedgerID `json:"-"`
}

// BeginsSaved reports whether a piece of a blob may begin a description.
func BeginsSaved(piece []byte) bool { return bytes.HasPrefix(piece, []byte(`{"version":`)) }

// DescribeSaved explains the last blob of a checkpoint's ledger.
func DescribeSaved(text []byte) (Saved, error) {
	var d description
	if err := json.Unmarshal(text, &d); err != nil {
		return Saved{}, errors.Join(err, frame.ErrCorrupt)
	}
	if d.Version != checkpointVersion {
		return Saved{}, fmt.Errorf("a checkpoint of version %d: %w", d.Version, frame.ErrVersion)
	}
	return Saved{Position: d.Position, Files: slices.Collect(maps.Values(d.Files)), Indexed: slices.Sorted(maps.Keys(d.Usage))}, nil
}
