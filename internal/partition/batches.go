package partition

import (
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/record"
)

// Batches collects the results of reads without copying them. The batches are
// shared with other readers: do not change them, and do not use them after
// Release. The zero value is ready, and can be used again after Release.
type Batches struct {
	List  []record.Batch
	Bytes int
	// Committed is set by the reader. Reads then stop at Bounds.Stable, and add
	// to Aborted the transactions among their batches that are to be ignored.
	Committed bool
	Aborted   []Aborted
	// Outcomes, instead, has reads go on to the end, and also add to Open the
	// transactions that are undecided. A batch in neither list is committed.
	Outcomes bool
	Open     []Pending

	held []*memory.Buffer
}

// Add appends batch, which lies within buffer, and holds buffer until Release.
func (b *Batches) Add(batch record.Batch, buffer *memory.Buffer) {
	if n := len(b.held); n == 0 || b.held[n-1] != buffer {
		buffer.Hold()
		b.held = append(b.held, buffer)
	}
	b.List = append(b.List, batch)
	b.Bytes += len(batch)
}

// Release lets go of everything collected.
func (b *Batches) Release() {
	for _, buffer := range b.held {
		buffer.Release()
	}
	clear(b.held)
	clear(b.List)
	b.held, b.List, b.Aborted, b.Open, b.Bytes = b.held[:0], b.List[:0], b.Aborted[:0], b.Open[:0], 0
}
