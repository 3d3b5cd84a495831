package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/rpc"
	"github.com/millrace-io/millrace/internal/store"
)

// answer is what one replica said to a fence.
type answer struct {
	disk catalog.DiskID
	store.Fenced
	// missing means that the file or its disk is gone: it knows nothing.
	missing bool
	err     error
}

// findEnd decides where a ledger ends from the answers so far. loss says why
// acknowledged commits may lie beyond that.
//
// An acknowledged commit is on A replicas, so one of any N-A+1 exact answers
// has it. Failing that, the longest of all N has it, unless A have lost it.
func findEnd(ledger catalog.Ledger, answers []answer) (end frame.End, loss string, err error) {
	answers = slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return a.err != nil })
	for _, a := range answers {
		if a.End.Length > end.Length {
			end = a.End
		}
	}
	n := len(ledger.Replicas)
	// Every replica had synced its header before the ledger joined the chain.
	lost := count(answers, func(a answer) bool { return a.missing || max(a.Marked, frame.LedgerHeaderBytes) > end.Length })
	switch {
	case count(answers, func(a answer) bool { return a.Exact }) > n-ledger.Quorum:
		return end, "", nil
	case len(answers) < n:
		return end, "", fmt.Errorf("%w: %d of its %d replicas answered", ErrNoQuorum, len(answers), n)
	case lost >= ledger.Quorum && ledger.Loss == "":
		return end, "", fmt.Errorf("%d of its %d replicas are lost or damaged: %w", lost, n, ErrNeedsOperator)
	case lost >= ledger.Quorum:
		return end, ledger.Loss, nil
	case ledger.Class.Durability == catalog.Replicated:
		return end, "its replicas stopped before they could sync", nil
	}
	return end, "", nil
}

// sealLast seals the ledger that the last owner left open, if it did.
func (l *Log) sealLast(ctx context.Context) error {
	c, chain := l.client, l.chain.snapshot().Chain
	if len(chain) == 0 {
		return nil
	}
	ledger := c.Catalog.Ledgers.Get(chain[len(chain)-1]).Value
	if ledger.State != catalog.Open {
		return nil
	}
	// An operator's leave to lose data covers damage that only a rescan finds.
	sealed, err := c.recover(ctx, ledger, ledger.Loss != "")
	if errors.Is(err, frame.ErrCorrupt) {
		sealed, err = c.recover(ctx, ledger, true)
	}
	if err != nil {
		return fmt.Errorf("seal ledger %d: %w", ledger.ID, err)
	}
	if sealed.Loss != "" {
		l.logger.Error("acknowledged messages may have been lost", "ledger", ledger.ID, "reason", sealed.Loss)
	}
	return l.chain.change(ctx, func(*catalog.Log) {}, c.Catalog.Ledgers.Put(sealed))
}

// recover fences a ledger, gets all of it onto a quorum, and returns the record
// that would seal it.
func (c *Client) recover(ctx context.Context, ledger catalog.Ledger, rescan bool) (catalog.Ledger, error) {
	answers := c.fence(ctx, ledger, rescan)
	end, loss, err := findEnd(ledger, answers)
	if err != nil {
		for _, a := range answers {
			err = errors.Join(err, a.err)
		}
		return ledger, err
	}
	var whole []catalog.DiskID
	for _, a := range answers {
		if a.err == nil && a.End == end && end.Length > 0 {
			whole = append(whole, a.disk)
		}
	}
	var errs []error
	for _, a := range answers {
		if len(whole) >= ledger.Quorum || a.err != nil || a.missing || a.End == end {
			continue
		}
		if err := c.extend(ctx, ledger, a.disk, a.End, end, nil); err != nil {
			errs = append(errs, err)
			continue
		}
		whole = append(whole, a.disk)
	}
	// Too few of its own replicas are left, so new ones make up the quorum.
	for len(whole) < ledger.Quorum && end.Length > 0 {
		target, ok := c.spareDisk(ledger, whole)
		if !ok {
			return ledger, errors.Join(append(errs, fmt.Errorf("%w: it is whole on %d, and needs %d", ErrNoQuorum, len(whole), ledger.Quorum))...)
		}
		if err := c.copyTo(ctx, target, copyRequest{Ledger: ledger, Disk: target.ID, End: end}); err != nil {
			return ledger, errors.Join(append(errs, err)...)
		}
		whole = append(whole, target.ID)
	}
	ledger.Loss = loss
	return seal(ledger, end, whole), nil
}

// fence asks every replica, and returns once those that have answered settle
// the end and the rest are either down or slow.
func (c *Client) fence(ctx context.Context, ledger catalog.Ledger, rescan bool) []answer {
	const patience = 200 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	replies := make(chan answer, len(ledger.Replicas))
	for _, disk := range ledger.Replicas {
		asking.Go(func() {
			a := answer{disk: disk}
			a.err = c.call(ctx, disk, 0, func(ctx context.Context, s store.Service) (err error) {
				a.Fenced, err = s.Fence(ctx, ledger.ID, rescan)
				return err
			})
			if errors.Is(a.err, store.ErrNoReplica) {
				a.missing, a.err = true, nil
			}
			replies <- a
		})
	}
	var answers []answer
	var enough <-chan time.Time
	for len(answers) < len(ledger.Replicas) {
		select {
		case a := <-replies:
			answers = append(answers, a)
		case <-enough:
			return answers
		}
		_, _, err := findEnd(ledger, answers)
		if err == nil && enough == nil && count(answers, func(a answer) bool { return a.err == nil && !a.missing }) >= ledger.Quorum {
			enough = time.After(patience)
		}
	}
	return answers
}

// extend copies a ledger from from to end onto one of its fenced replicas.
func (c *Client) extend(ctx context.Context, ledger catalog.Ledger, disk catalog.DiskID, from, end frame.End, pace func(int) error) error {
	at := frame.Address{Ledger: ledger.ID, Position: from.Length}
	return frame.Scan(c.sourceOf(ctx, ledger, store.Foreground), at, end.Length, &from.Checksum, func(run []byte, at frame.Address) error {
		err := c.call(ctx, disk, len(run), func(ctx context.Context, s store.Service) error { return s.Extend(ctx, run, at) })
		if err != nil || pace == nil {
			return err
		}
		return pace(len(run))
	})
}

// spareDisk finds a disk for another copy, on a node that has no whole one.
func (c *Client) spareDisk(ledger catalog.Ledger, whole []catalog.DiskID) (Disk, bool) {
	disks := c.Disks(ledger.Class)
	chosen := slices.DeleteFunc(slices.Clone(disks), func(d Disk) bool { return !slices.Contains(whole, d.ID) })
	n := len(chosen)
	chosen = Spread(chosen, disks, n+1, c.Members.Self, func(d Disk) bool { return d.Fit() && !ledger.On(d.ID) })
	chosen = Spread(chosen, disks, n+1, c.Members.Self, func(d Disk) bool { return d.Live && !ledger.On(d.ID) })
	if len(chosen) == n {
		return Disk{}, false
	}
	return chosen[n], true
}

type copyRequest struct {
	Ledger catalog.Ledger `json:"ledger"`
	Disk   catalog.DiskID `json:"disk"`
	End    frame.End      `json:"end"`
}

func (c *Client) copyTo(ctx context.Context, target Disk, r copyRequest) (err error) {
	if c.local(target.ID) != nil {
		_, err = c.serveCopy(ctx, r)
	} else {
		ctx, stop := c.whileLive(ctx, target.ID, time.Minute)
		defer stop()
		_, err = rpc.Call[struct{}](ctx, c.Client, target.Node.Peer, "ledger.copy", r)
	}
	if err != nil {
		c.shun(target.ID)
	}
	return err
}

func (c *Client) serveCopy(ctx context.Context, r copyRequest) (struct{}, error) {
	s := c.local(r.Disk)
	if s == nil {
		return struct{}{}, fmt.Errorf("disk %s is not on this node", r.Disk)
	}
	return struct{}{}, c.fetch(ctx, s, r.Ledger, r.End, store.Foreground, func(n int) error {
		c.Metrics.repairedBytes.Add(float64(n))
		return nil
	})
}

// fetch copies a ledger up to end onto a local disk, checking all of it.
func (c *Client) fetch(ctx context.Context, s *store.Store, ledger catalog.Ledger, end frame.End, class store.Class, pace func(int) error) error {
	return s.Import(ctx, ledger.ID, end, ledger.State == catalog.Sealed, func(write func([]byte) error) error {
		var sum uint32
		err := frame.Scan(c.sourceOf(ctx, ledger, class), frame.Address{Ledger: ledger.ID}, end.Length, &sum, func(run []byte, _ frame.Address) error {
			if err := write(run); err != nil {
				return err
			}
			return pace(len(run))
		})
		if err == nil && sum != end.Checksum {
			err = fmt.Errorf("ledger %d does not match its seal: %w", ledger.ID, frame.ErrCorrupt)
		}
		return err
	})
}
