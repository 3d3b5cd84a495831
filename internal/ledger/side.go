package ledger

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/keyring"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/store"
)

const (
	// sideWindowBytes bounds what a side ledger has unsynced, which keeps its
	// syncs short beside the log's.
	sideWindowBytes = 4 << 20

	// A blob is cut into commits of one entry, all but the last exactly
	// blobStride long, so that any part can be found and checked on its own.
	blobStride   = 32 << 10
	blobOverhead = frame.CommitHeaderBytes + frame.EntryHeaderBytes
)

// pieceBytes returns how much of a blob each of its commits holds.
func pieceBytes(blob catalog.Blob) int64 {
	if blob.Encrypted {
		return blobStride - blobOverhead - keyring.Overhead
	}
	return blobStride - blobOverhead
}

// placeOf ties an encrypted piece to its commit. No kind of log entry is 0.
func placeOf(at frame.Address) []byte {
	le := binary.LittleEndian
	return le.AppendUint64(le.AppendUint64(make([]byte, 1, 17), uint64(at.Ledger)), uint64(at.Position))
}

// Side is a ledger that a shard writes beside its log, in one go and from one
// goroutine. It is kept until Close, and after that only if Trim is told to.
type Side struct {
	log    *Log
	writer *writer
}

// NewSide starts a side ledger.
func (l *Log) NewSide(ctx context.Context, purpose frame.Purpose) (*Side, error) {
	w, err := l.prepare(ctx, purpose, func() {})
	if err != nil {
		return nil, err
	}
	return &Side{log: l, writer: w}, nil
}

// ID returns the ledger's id.
func (s *Side) ID() catalog.LedgerID { return s.writer.record.ID }

// Next returns where the next commit will lie.
func (s *Side) Next() frame.Address {
	return frame.Address{Ledger: s.ID(), Position: s.writer.end.Length}
}

// Append writes a commit, and takes over its buffer.
func (s *Side) Append(ctx context.Context, c frame.Commit) error {
	at := s.writer.append(&c)
	c.Buffer.Release()
	if at.Position <= sideWindowBytes {
		return nil
	}
	return s.writer.sync(ctx, at.Position-sideWindowBytes)
}

// WriteBlob stores all that r yields, encrypted with key unless that is nil.
func (s *Side) WriteBlob(ctx context.Context, r io.Reader, key *keyring.Key) (catalog.Blob, error) {
	blob := catalog.Blob{Ledger: s.ID(), Position: s.Next().Position, Encrypted: key != nil}
	piece := memory.Get(int(pieceBytes(blob)))
	defer piece.Release()
	var ciphertext []byte
	for {
		n, err := io.ReadFull(r, piece.Bytes)
		if errors.Is(err, io.EOF) {
			return blob, nil
		}
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return blob, err
		}
		stored := piece.Bytes[:n]
		if key != nil {
			ciphertext = key.Encrypt(ciphertext[:0], stored, placeOf(s.Next()))
			stored = ciphertext
		}
		c := frame.NewCommit(blobOverhead + len(stored))
		c.Add(0, stored, frame.Checksum(stored))
		if err := s.Append(ctx, c); err != nil {
			return blob, err
		}
		blob.Size += int64(n)
	}
}

// Seal waits for a quorum to sync everything, and records the end.
func (s *Side) Seal(ctx context.Context) error {
	w := s.writer
	if err := w.sync(ctx, w.end.Length); err != nil {
		return err
	}
	w.linger(ctx, w.end.Length, retryDelay)
	w.expectEnd()
	return s.log.chain.change(ctx, func(*catalog.Log) {}, w.client.Catalog.Ledgers.Put(w.sealed(w.end)))
}

// Close ends the writing, and leaves it to Trim whether the ledger is kept.
func (s *Side) Close() {
	s.writer.close()
	s.log.chain.unpin(s.ID())
}

// ReadBlob fills into from offset within a blob.
func (c *Client) ReadBlob(ctx context.Context, blob catalog.Blob, into []byte, offset int64) error {
	const maxPieces = 64
	if offset < 0 || offset+int64(len(into)) > blob.Size {
		return fmt.Errorf("read %d bytes at %d of a blob of %d: %w", len(into), offset, blob.Size, io.ErrUnexpectedEOF)
	}
	source, blobPiece := c.Source(ctx, store.Foreground), pieceBytes(blob)
	for len(into) > 0 {
		first := offset / blobPiece
		last := min((offset+int64(len(into))-1)/blobPiece, first+maxPieces-1)
		lastBytes := memory.AlignUp(blobStride - blobPiece + min(blobPiece, blob.Size-last*blobPiece))
		window := memory.Get(int((last-first)*blobStride + lastBytes))
		at := frame.Address{Ledger: blob.Ledger, Position: blob.Position + first*blobStride}
		err := source(window.Bytes, at, func(b []byte) error {
			n, err := frame.Check(b, at, nil)
			if err == nil && n < len(window.Bytes) {
				err = fmt.Errorf("%s: blob is cut short: %w", at, frame.ErrCorrupt)
			}
			return err
		})
		for i := first; err == nil && i <= last; i++ {
			piece := frame.First(window.Bytes[(i-first)*blobStride+frame.CommitHeaderBytes:]).Payload()
			if blob.Encrypted {
				if piece, err = c.Keys.Decrypt(piece[:0], piece, placeOf(at.Plus(int(i-first)*blobStride))); err != nil {
					err = fmt.Errorf("%s: %w", at, err)
					break
				}
			}
			n := copy(into, piece[offset%blobPiece:])
			into, offset = into[n:], offset+int64(n)
		}
		window.Release()
		if err != nil {
			return err
		}
	}
	return nil
}
