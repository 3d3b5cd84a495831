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
	// Pieces is how many reads it would take to fetch what the log wrote here, one
	// partition at a time. It is 0 once sorting has been found not worth while.
	Pieces int64 `json:"pieces,omitempty"`

	// lastLogged is when the log last added to it, in this tenure.
	lastLogged time.Time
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

// addLogged is add for a partition's spans as they come from the log.
func (u usage) addLogged(spans []span) {
	u.add(spans)
	now := time.Now()
	for i, sp := range spans {
		if i == 0 || !sp.follows(spans[i-1]) {
			sh := u[sp.at.Ledger]
			sh.Pieces, sh.lastLogged = sh.Pieces+1, now
		}
	}
}

func (u usage) leaveUnsorted(id catalog.LedgerID) {
	if sh := u[id]; sh != nil {
		sh.Pieces = 0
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
