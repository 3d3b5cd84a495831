package store

import (
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
)

const (
	// quietTime is how long after a commit the disk counts as having no publishers.
	quietTime = 3 * time.Millisecond
	// patience is the longest that other work waits for a commit to end.
	patience = 10 * time.Millisecond
	// operationBytes is what the smallest operation is charged: a disk moves about
	// this much in the time that it takes to serve one at all.
	operationBytes = 32 << 10
	// maxPieceBytes bounds one operation, and so what a publisher can find ahead of it.
	maxPieceBytes = 1 << 20
	// writeWeight is how many bytes read cost as much as one written, which the
	// next commit's sync has to flush too.
	writeWeight = 2
)

// leastCredit is what each class may move after a small commit.
var leastCredit = [classes]int{CatchUp: 512 << 10, Background: 256 << 10}

// gate keeps other work out of the way of a disk's commits. A commit is several
// operations in a row, and each waits behind whatever the disk was given before.
// So while there are publishers, the end of each commit gives every class a credit
// of bytes, to be spent in the pause before the next. A large commit gives as much
// as it wrote, so that readers and repack can keep up with any rate of writing.
// With no publishers, nothing waits.
type gate struct {
	mu sync.Mutex
	// committing counts the writes and syncs of logs that are under way.
	committing         int
	endedAt, grantedAt time.Time
	credit             [classes]int
	// granted, if anyone waits, is closed at the next grant.
	granted chan struct{}
}

func (g *gate) begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.committing++
}

// end follows begin. commitBytes is the size of the commit that is now over, if one is.
func (g *gate) end(commitBytes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.committing--
	if g.endedAt = time.Now(); commitBytes > 0 {
		g.grant(g.endedAt, commitBytes)
	}
}

func (g *gate) grant(now time.Time, commitBytes int) {
	for class, least := range leastCredit {
		g.credit[class] = max(least, commitBytes)
	}
	if g.grantedAt = now; g.granted != nil {
		close(g.granted)
		g.granted = nil
	}
}

// admit waits until some of wantBytes may be moved, and returns how many: all, or
// an aligned part. Each costs weight.
func (g *gate) admit(class Class, wantBytes, weight int) int {
	wantBytes = min(wantBytes, maxPieceBytes)
	g.mu.Lock()
	defer g.mu.Unlock()
	for {
		now := time.Now()
		wait := patience - now.Sub(g.grantedAt)
		if g.committing == 0 {
			if wait = quietTime - now.Sub(g.endedAt); wait <= 0 {
				return wantBytes
			}
		} else if wait <= 0 {
			g.grant(now, 0)
		}
		if credit := g.credit[class]; credit > 0 {
			n := min(wantBytes, memory.AlignUp(max(credit/weight, 2*operationBytes)))
			g.credit[class] -= max(n*weight, operationBytes)
			return n
		}
		g.await(wait)
	}
}

// await lets go of g.mu until the next grant, or for at most limit.
func (g *gate) await(limit time.Duration) {
	if g.granted == nil {
		g.granted = make(chan struct{})
	}
	granted, timer := g.granted, time.NewTimer(min(limit, quietTime))
	g.mu.Unlock()
	defer g.mu.Lock()
	defer timer.Stop()
	select {
	case <-granted:
	case <-timer.C:
	}
}

// refund takes back the charge for a small read that never reached the disk.
func (g *gate) refund(class Class) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.credit[class] = min(g.credit[class]+operationBytes, max(g.credit[class], leastCredit[class]))
}

// writing gives a new replica's file its place: commits go first, and repack's
// output gives way. A checkpoint is small, and its shard's upkeep waits for it.
func (g *gate) writing(f disk.File, header frame.Header) disk.File {
	switch header.Purpose {
	case frame.Log:
		return &logFile{File: f, gate: g, lazy: header.Lazy()}
	case frame.Repacked:
		return g.yielding(f, Background)
	}
	return f
}

// logFile tells a gate of its commits.
type logFile struct {
	disk.File
	gate          *gate
	lazy          bool
	unsyncedBytes int
}

func (f *logFile) WriteAt(pieces [][]byte, position int64) error {
	size, committed := 0, 0
	for _, piece := range pieces {
		size += len(piece)
	}
	if f.lazy {
		committed = size
	} else {
		f.unsyncedBytes += size
	}
	f.gate.begin()
	defer f.gate.end(committed)
	return f.File.WriteAt(pieces, position)
}

func (f *logFile) Sync() error {
	f.gate.begin()
	defer f.gate.end(f.unsyncedBytes)
	f.unsyncedBytes = 0
	return f.File.Sync()
}

// yieldingFile reads and writes in the pieces that a gate admits.
type yieldingFile struct {
	disk.File
	gate  *gate
	class Class
}

func (g *gate) yielding(f disk.File, class Class) yieldingFile { return yieldingFile{f, g, class} }

func (f yieldingFile) ReadAt(into []byte, position int64) (done int, err error) {
	for done < len(into) && err == nil {
		n := f.gate.admit(f.class, len(into)-done, 1)
		n, err = f.File.ReadAt(into[done:done+n], position+int64(done))
		done += n
	}
	return done, err
}

func (f yieldingFile) WriteAt(pieces [][]byte, position int64) error {
	for _, rest := range pieces {
		for len(rest) > 0 {
			n := f.gate.admit(f.class, len(rest), writeWeight)
			if err := f.File.WriteAt([][]byte{rest[:n]}, position); err != nil {
				return err
			}
			rest, position = rest[n:], position+int64(n)
		}
	}
	return nil
}
