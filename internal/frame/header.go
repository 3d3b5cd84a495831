package frame

import (
	"encoding/json"
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/memory"
)

// LedgerHeaderBytes is the size of a ledger's first commit, whose one entry is
// its Header as JSON.
const LedgerHeaderBytes = memory.Alignment

// Purpose says what a ledger holds.
type Purpose string

// A ledger is part of a shard's log, a saved state table, or repack's output.
const (
	Log        Purpose = "log"
	Checkpoint Purpose = "checkpoint"
	Repacked   Purpose = "repacked"
)

// Header says where a ledger belongs, so that its files explain themselves
// without the metadata store.
type Header struct {
	Cluster uint64           `json:"cluster"`
	Ledger  catalog.LedgerID `json:"ledger"`
	Purpose Purpose          `json:"purpose"`
	Shard   catalog.ShardID  `json:"shard"`
	Epoch   int32            `json:"epoch"`
	Class   catalog.Class    `json:"class"`
	Range   catalog.Range    `json:"range"`
	// Predecessor is the ledger before this one in the log, if there is one.
	Predecessor catalog.LedgerID `json:"predecessor,omitempty"`
}

// Lazy reports whether the ledger's entries are acknowledged before the sync.
func (h Header) Lazy() bool { return h.Purpose == Log && h.Class.Durability == catalog.Replicated }

// Encode returns the ledger's first commit, sealed.
func (h Header) Encode() Commit {
	body, err := json.Marshal(h)
	if err != nil {
		panic(err)
	}
	c := NewCommit(LedgerHeaderBytes)
	c.Add(0, body, Checksum(body))
	c.Bytes = Seal(c.Bytes, h.Ledger, End{})
	return c
}

// DecodeHeader reads the first LedgerHeaderBytes of a ledger.
func DecodeHeader(b []byte, ledger catalog.LedgerID) (Header, error) {
	var h Header
	at := Address{Ledger: ledger}
	if _, err := CommitSize(b, at); err != nil {
		return h, err
	}
	e, err := CheckEntry(b[CommitHeaderBytes:], at.Plus(CommitHeaderBytes))
	if err != nil {
		return h, err
	}
	if err := json.Unmarshal(e.Payload(), &h); err != nil {
		return h, fmt.Errorf("%s: %w: %w", at, err, ErrCorrupt)
	}
	return h, nil
}
