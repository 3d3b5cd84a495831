package shard

import (
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
)

// usage has an element for exactly the ledgers that the table's index points
// into. It changes together with the index, and is saved with it.
type usage map[catalog.LedgerID]*share

// share is what a shard has in one ledger.
type share struct {
	// Live is the size of the entries that the index points to.
	Live int64 `json:"live"`
	// Foreign is the size of those that went to a sibling in a split. They are
	// not waste, so they do not make the ledger worth repacking.
	Foreign int64 `json:"foreign,omitempty"`

	// lastDeath is when Live last fell in a way that may well go on, in this tenure.
	lastDeath time.Time
}

func (u usage) add(spans []span) {
	for _, sp := range spans {
		sh := u[sp.at.Ledger]
		if sh == nil {
			sh = &share{}
			u[sp.at.Ledger] = sh
		}
		sh.Live += int64(sp.entryBytes())
	}
}

// death is why a span leaves the index.
type death byte

const (
	expired death = iota
	// replaced, by compaction or repack, says nothing of what will die next.
	replaced
	foreign
)

func (u usage) remove(spans []span, why death) {
	now := time.Now()
	for _, sp := range spans {
		sh, size := u[sp.at.Ledger], int64(sp.entryBytes())
		if sh == nil || sh.Live < size {
			panic("shard: the index points to more of a ledger than was counted")
		}
		if sh.Live -= size; why != replaced {
			sh.lastDeath = now
		}
		if why == foreign {
			sh.Foreign += size
		}
		if sh.Live == 0 {
			delete(u, sp.at.Ledger)
		}
	}
}

func (u usage) live(id catalog.LedgerID) int64 {
	if sh := u[id]; sh != nil {
		return sh.Live
	}
	return 0
}
