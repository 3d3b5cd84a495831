package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/store"
)

const (
	// stallTimeout is how long a replica may owe an answer while its node
	// still answers heartbeats.
	stallTimeout = 5 * time.Second
	// lingerTime is how long the slowest replica of a sealed ledger has to finish.
	lingerTime = time.Second
	// maxLedgerBytes trades the cost of rolls and checkpoints, which grows as
	// ledgers shrink, against the replay of half a ledger after a crash.
	maxLedgerBytes = 512 << 20
)

// writer writes one ledger to its replicas, and tracks how far each has come.
type writer struct {
	client     *Client
	record     catalog.Ledger
	lazy       bool
	limitBytes int64
	// progress is called, with no lock held, after each answer from a replica.
	progress func()
	full     atomic.Bool
	streams  sync.WaitGroup

	mu      sync.Mutex
	changed signal
	end     frame.End
	largest int // of the outsize commits, for which a replica is allowed more lag and time
	probes  uint64
	links   []*link
	closed  bool
}

// link is the writer's view of one replica. What it acknowledged before it
// failed still counts.
type link struct {
	disk            catalog.DiskID
	appender        store.Appender
	written, synced int64
	probe           uint64
	full, failed    bool
	owingSince      time.Time
}

func written(l *link) int64 { return l.written }
func synced(l *link) int64  { return l.synced }
func probed(l *link) int64  { return int64(l.probe) }

// create makes a registered ledger's file on every one of its disks.
func (c *Client) create(ctx context.Context, record catalog.Ledger, header frame.Header, disks []Disk, progress func()) (*writer, error) {
	first := header.Encode()
	w := &writer{
		client: c, record: record, lazy: header.Lazy(), progress: progress,
		end: frame.EndOf(first.Bytes, 0), limitBytes: maxLedgerBytes,
	}
	first.Buffer.Release()
	for _, d := range disks {
		w.links = append(w.links, &link{disk: d.ID, written: w.end.Length, synced: w.end.Length, full: d.Full})
		w.limitBytes = min(w.limitBytes, max(d.TotalBytes/64, 1<<20))
	}
	if c.Tuning.LedgerBytes > 0 {
		w.limitBytes = c.Tuning.LedgerBytes
	}
	w.noteFull()

	errs := make([]error, len(w.links))
	var creating sync.WaitGroup
	for i, l := range w.links {
		creating.Go(func() { errs[i] = w.connect(ctx, l, header) })
	}
	creating.Wait()
	if err := errors.Join(errs...); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *writer) connect(ctx context.Context, l *link, header frame.Header) error {
	w.streams.Add(1)
	var appender store.Appender
	err := w.client.call(ctx, l.disk, 0, func(ctx context.Context, disk store.Service) (err error) {
		appender, err = disk.Create(ctx, header, func(a store.Ack) { w.ack(l, a) })
		return err
	})
	if err != nil {
		w.streams.Done()
		if ctx.Err() == nil {
			w.client.shun(l.disk)
		}
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	l.appender = appender
	return nil
}

func (w *writer) ack(l *link, a store.Ack) {
	w.mu.Lock()
	if a.Err != nil {
		defer w.streams.Done()
		w.drop(l, a.Err)
	} else {
		if a.Written > l.written || a.Probe > l.probe {
			l.owingSince = time.Time{}
		}
		l.written, l.synced, l.probe = max(l.written, a.Written), max(l.synced, a.Synced), max(l.probe, a.Probe)
		l.full = a.Full
		w.noteFull()
	}
	w.changed.broadcast()
	w.mu.Unlock()
	w.progress()
}

func (w *writer) noteFull() {
	w.full.Store(slices.ContainsFunc(w.links, func(l *link) bool { return l.full && !l.failed }))
}

// drop needs w.mu.
func (w *writer) drop(l *link, why error) {
	if l.failed {
		return
	}
	l.failed = true
	if l.appender != nil {
		l.appender.Close()
	}
	w.changed.broadcast()
	if !w.closed {
		w.client.shun(l.disk)
		w.client.Metrics.replicasDropped.Inc()
		w.client.Logger.Warn("dropped a replica", "ledger", w.record.ID, "disk", l.disk, "reason", why)
	}
}

// append seals a commit and sends it. Only one goroutine may call it at a time.
func (w *writer) append(c *frame.Commit) frame.Address {
	at := frame.Address{Ledger: w.record.ID, Position: w.end.Length}
	c.Bytes = frame.Seal(c.Bytes, at.Ledger, w.end)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.end = frame.EndOf(c.Bytes, at.Position)
	if len(c.Bytes) > memory.HugeBytes {
		w.largest = max(w.largest, len(c.Bytes))
	}
	agreed := w.quorumOf(written)
	for _, l := range w.links {
		if agreed-l.written > w.client.Tuning.MaxLagBytes+int64(w.largest) {
			w.drop(l, errors.New("it fell too far behind"))
		}
		if !l.failed {
			l.appender.Append(*c)
		}
	}
	return at
}

// quorumOf returns the highest value that a quorum has reached. It needs w.mu.
func (w *writer) quorumOf(value func(*link) int64) (best int64) {
	for _, l := range w.links {
		v := value(l)
		if v > best && count(w.links, func(o *link) bool { return value(o) >= v }) >= w.record.Quorum {
			best = v
		}
	}
	return best
}

// state returns the length that may be acknowledged, and the replicas left.
func (w *writer) state() (agreed int64, healthy int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.quorumOf(written), count(w.links, func(l *link) bool { return !l.failed })
}

// quorate reports whether enough replicas are left to acknowledge anything more.
func (w *writer) quorate() bool {
	_, healthy := w.state()
	return healthy >= w.record.Quorum
}

// reach waits until a quorum's value is at least target, or never can be.
func (w *writer) reach(ctx context.Context, value func(*link) int64, target int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	hopeless := func() bool {
		return count(w.links, func(l *link) bool { return !l.failed || value(l) >= target }) < w.record.Quorum
	}
	if err := w.changed.await(ctx, &w.mu, func() bool { return w.quorumOf(value) >= target || hopeless() }); err != nil {
		return err
	}
	if hopeless() {
		return fmt.Errorf("ledger %d: %w", w.record.ID, ErrNoQuorum)
	}
	return nil
}

// probe asks every replica whether it is still unfenced, and returns the number
// that its answer will carry.
func (w *writer) probe() int64 {
	w.mu.Lock()
	w.probes++
	n := w.probes
	w.mu.Unlock()
	for _, l := range w.links {
		l.appender.Probe(n)
	}
	return int64(n)
}

// sync waits until a quorum has synced length.
func (w *writer) sync(ctx context.Context, length int64) error {
	w.mu.Lock()
	patience := 2 * (stallTimeout + transferTime(w.largest))
	w.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if w.lazy {
		w.probe()
	}
	return w.reach(ctx, synced, length)
}

// check drops the replicas that are dead or stalled, and returns the disks of
// the rest. A sole replica is never dropped for being slow.
func (w *writer) check(disks []Disk) (healthy []Disk) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.links {
		i := slices.IndexFunc(disks, func(d Disk) bool { return d.ID == l.disk })
		switch owing := l.written < w.end.Length || l.probe < w.probes; {
		case i < 0 || !disks[i].Live:
			w.drop(l, errors.New("its node is unreachable"))
		case !owing || len(w.links) == 1:
			l.owingSince = time.Time{}
		case l.owingSince.IsZero():
			l.owingSince = time.Now()
		case time.Since(l.owingSince) > stallTimeout+transferTime(w.largest):
			w.drop(l, errors.New("it stopped answering"))
		}
		if !l.failed {
			l.full = disks[i].Full
			healthy = append(healthy, disks[i])
		}
	}
	w.noteFull()
	return healthy
}

// sealed returns the ledger's record as sealed at end, which a quorum has synced.
func (w *writer) sealed(end frame.End) catalog.Ledger {
	w.mu.Lock()
	defer w.mu.Unlock()
	var whole []catalog.DiskID
	for _, l := range w.links {
		if l.synced >= end.Length {
			whole = append(whole, l.disk)
		}
	}
	return seal(w.record, end, whole)
}

// seal returns the record of an open ledger as sealed at end. Its replicas that
// are not among the whole ones are left to fetch the rest.
func seal(record catalog.Ledger, end frame.End, whole []catalog.DiskID) catalog.Ledger {
	record.Filling = slices.DeleteFunc(slices.Clone(record.Replicas), func(d catalog.DiskID) bool { return slices.Contains(whole, d) })
	record.State, record.Replicas, record.Length, record.Checksum = catalog.Sealed, whole, end.Length, end.Checksum
	return record
}

// linger gives the slowest replicas up to d to sync length.
func (w *writer) linger(ctx context.Context, length int64, d time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.changed.await(ctx, &w.mu, func() bool { // those that miss it are repaired
		return !slices.ContainsFunc(w.links, func(l *link) bool { return !l.failed && l.synced < length })
	})
}

// expectEnd stops treating the end of a stream as a fault: once the ledger is
// sealed, its replicas close their streams themselves.
func (w *writer) expectEnd() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
}

// close ends the streams, and waits for them.
func (w *writer) close() {
	w.mu.Lock()
	w.closed = true
	for _, l := range w.links {
		w.drop(l, ErrClosed)
	}
	w.mu.Unlock()
	w.streams.Wait()
}
