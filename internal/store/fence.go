package store

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
)

// Fence implements Service.
func (s *Store) Fence(ctx context.Context, id catalog.LedgerID, rescan bool) (Fenced, error) {
	r, err := s.lock(ctx, id)
	if err != nil {
		return Fenced{}, err
	}
	defer r.unlock()
	if r.state == Copied || r.state == Sealed {
		return Fenced{}, fmt.Errorf("fence ledger %d on disk %s: it is %s", id, s.id, r.state)
	}
	if err := s.fence(r, rescan); err != nil {
		return Fenced{}, err
	}
	return Fenced{End: r.end, Exact: r.state == Stopped, Marked: r.mark.Length}, nil
}

// fence leaves a busy replica with no writer, a known end, and a durable state
// that says whether that end is exact.
func (s *Store) fence(r *replica, rescan bool) error {
	r.detach()
	if r.state == Copied || r.state == Sealed {
		return nil
	}
	if !r.known || rescan {
		if err := s.findEnd(r, rescan); err != nil {
			return err
		}
	}
	if r.state != Torn && !r.torn && !r.retired && r.end.Length >= r.mark.Length {
		return s.become(r, Stopped)
	}
	return s.become(r, Torn)
}

// findEnd reads a busy replica up to its first fault.
func (s *Store) findEnd(r *replica, fromStart bool) (err error) {
	if !r.known {
		if err := s.syncLeftover(r); err != nil {
			return err
		}
	}
	f, err := s.dir.Open(fileName(r.id, r.state), disk.Direct)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return err
	}
	end, limit := r.mark, size&^(memory.Alignment-1)
	if fromStart || size < r.mark.Length {
		end = frame.End{}
	}
	if r.known {
		limit = min(limit, r.end.Length)
	}
	end, err = scanFile(f, r.id, end, limit, nil)
	if err != nil && !errors.Is(err, frame.ErrCorrupt) {
		return err
	}
	if end.Length < r.mark.Length {
		s.logger.Error("a replica is damaged below its synced length", "ledger", r.id, "intactBytes", end.Length, "syncedBytes", r.mark.Length)
	}
	// A lazy replica that we did not see synced may have lost what it
	// acknowledged and show no sign of it.
	r.torn = r.torn || end.Length != size || (r.state == Lazy && !r.known)
	r.advance(end)
	return nil
}

// syncLeftover makes durable whatever an earlier process wrote to a busy replica.
func (s *Store) syncLeftover(r *replica) error {
	if r.state == Copied {
		return nil // it was synced before it got that name
	}
	if !r.retired {
		f, err := s.dir.Open(fileName(r.id, r.state), disk.Direct)
		if err != nil {
			return err
		}
		if err = errors.Join(f.Sync(), f.Close()); err == nil {
			return nil
		}
		s.logger.Error("retiring a replica", "ledger", r.id, "error", err)
		r.retired = true
	}
	return s.renew(r)
}

// renew moves a busy, retired replica's bytes to a new file, which can be trusted
// and written. Cutting it back to the mark instead would lose what was
// acknowledged since. It is torn from then on, since a write may be missing.
func (s *Store) renew(r *replica) (err error) {
	const pieceBytes = 1 << 20
	if err := s.become(r, Torn); err != nil {
		return err
	}
	f, err := s.dir.Open(fileName(r.id, r.state), disk.Direct)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return err
	}
	size &^= memory.Alignment - 1
	piece := memory.Get(pieceBytes)
	defer piece.Release()
	err = s.replace(r, Torn, size, true, func(write func([]byte) error) error {
		for position := int64(0); position < size; position += pieceBytes {
			b := piece.Bytes[:min(pieceBytes, size-position)]
			if _, err := f.ReadAt(b, position); err != nil {
				return err
			}
			if err := write(b); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = s.dir.Sync()
	}
	r.retired = err != nil
	return err
}

// scanFile checks a file from end to limit, and returns how far it is intact.
// pace, if not nil, is called after each run of bytes.
func scanFile(f disk.File, id catalog.LedgerID, end frame.End, limit int64, pace func(int) error) (frame.End, error) {
	source := func(window []byte, at frame.Address, check func([]byte) error) error {
		n, err := f.ReadAt(window, at.Position)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		return check(window[:n])
	}
	err := frame.Scan(source, frame.Address{Ledger: id, Position: end.Length}, limit, &end.Checksum, func(run []byte, _ frame.Address) error {
		end.Length += int64(len(run))
		if pace == nil {
			return nil
		}
		return pace(len(run))
	})
	return end, err
}

// Extend implements Service. Competing take-overs can only add the same bytes,
// since each copies what the one writer wrote.
func (s *Store) Extend(ctx context.Context, run []byte, at frame.Address) error {
	r, err := s.lock(ctx, at.Ledger)
	if err != nil {
		return err
	}
	defer r.unlock()
	switch {
	case !r.known || (r.state != Stopped && r.state != Torn):
		return fmt.Errorf("extend ledger %d on disk %s: it has not been fenced", r.id, s.id)
	case r.end.Length < at.Position:
		return ErrIncomplete
	case r.end.Length >= at.Position+int64(len(run)):
		return nil
	}
	if r.retired {
		if err := s.renew(r); err != nil {
			return err
		}
	}
	missing := memory.Get(len(run) - int(r.end.Length-at.Position))
	defer missing.Release()
	copy(missing.Bytes, run[r.end.Length-at.Position:])
	end := frame.End{Length: r.end.Length + int64(len(missing.Bytes)), Checksum: r.end.Checksum}
	if n, err := frame.Check(missing.Bytes, frame.Address{Ledger: r.id, Position: r.end.Length}, &end.Checksum); n < len(missing.Bytes) {
		return errors.Join(fmt.Errorf("extend ledger %d on disk %s: not the commits that follow", r.id, s.id), err)
	}
	f, err := s.dir.Open(fileName(r.id, r.state), disk.Direct)
	if err != nil {
		return err
	}
	if err := writeSynced(f, missing.Bytes, r.end.Length); err != nil {
		r.retired = true
		return errors.Join(s.space.react(err), f.Close())
	}
	r.advance(end)
	return f.Close()
}
