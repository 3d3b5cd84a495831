package store

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/rpc"
)

// An append stream carries little-endian messages. To the replica: a commit's
// size (4), 1 if it is continued (8), and the commit; or 0 (4) and a probe's
// number (8). From it: written (8), synced (8), probe (8), full (1). An error
// closes the stream.
const (
	messageHeaderBytes = 12
	ackBytes           = 25
	// maxQueuedBytes is how far a stream reads ahead of its disk.
	maxQueuedBytes = 16 << 20
)

type request struct {
	Disk   catalog.DiskID `json:"disk"`
	At     frame.Address  `json:"at"`
	Header *frame.Header  `json:"header,omitempty"`
	Rescan bool           `json:"rescan,omitempty"`
	Size   int            `json:"size,omitempty"`
	Class  Class          `json:"class,omitempty"`
}

func init() {
	rpc.RegisterError("store.no-replica", ErrNoReplica)
	rpc.RegisterError("store.incomplete", ErrIncomplete)
	rpc.RegisterError("frame.corrupt", frame.ErrCorrupt)
}

// Serve offers a node's disks to the other nodes.
func Serve(server *rpc.Server, stores []*Store) {
	rpc.Handle(server, "store.fence", on(stores, func(ctx context.Context, s *Store, r request) (Fenced, error) {
		return s.Fence(ctx, r.At.Ledger, r.Rescan)
	}))
	rpc.HandleSent(server, "store.extend", frame.MaxCommitBytes, func(ctx context.Context, r request, run []byte) error {
		s, err := diskOf(stores, r)
		if err != nil {
			return err
		}
		return s.Extend(ctx, run, r.At)
	})
	rpc.Handle(server, "store.suspect", on(stores, func(ctx context.Context, s *Store, r request) (struct{}, error) {
		return struct{}{}, s.Suspect(ctx, r.At.Ledger)
	}))
	rpc.HandleBytes(server, "store.read", on(stores, serveRead))
	rpc.HandleStream(server, "store.append", on(stores, serveAppend))
}

func on[Reply any](stores []*Store, call func(context.Context, *Store, request) (Reply, error)) func(context.Context, request) (Reply, error) {
	return func(ctx context.Context, r request) (none Reply, _ error) {
		s, err := diskOf(stores, r)
		if err != nil {
			return none, err
		}
		return call(ctx, s, r)
	}
}

func diskOf(stores []*Store, r request) (*Store, error) {
	for _, s := range stores {
		if s.id == r.Disk {
			return s, nil
		}
	}
	return nil, fmt.Errorf("disk %s is not on this node", r.Disk)
}

func serveRead(ctx context.Context, s *Store, r request) (*memory.Buffer, error) {
	if r.Size < 0 || r.Size > frame.MaxCommitBytes || r.Class < 0 || r.Class >= classes {
		return nil, fmt.Errorf("refused a read of %d bytes in class %d", r.Size, r.Class)
	}
	buffer := memory.Get(r.Size)
	n, err := s.Read(ctx, buffer.Bytes, r.At, r.Class)
	if err != nil {
		buffer.Release()
		return nil, err
	}
	buffer.Bytes = buffer.Bytes[:n]
	return buffer, nil
}

func serveAppend(ctx context.Context, s *Store, r request) (func(net.Conn), error) {
	if r.Header == nil {
		return nil, fmt.Errorf("refused a ledger with no header")
	}
	in := &inbound{written: frame.LedgerHeaderBytes}
	in.changed.L = &in.mu
	a, err := s.create(ctx, *r.Header, in.ack)
	if err != nil {
		return nil, err
	}
	return func(conn net.Conn) {
		var replying sync.WaitGroup
		replying.Go(func() { in.reply(conn) })
		if err := in.receive(conn, a, r.Header.Ledger); err != nil {
			s.logger.Debug("append stream ended", "ledger", r.Header.Ledger, "error", err)
		}
		a.Close()
		_ = conn.Close()
		replying.Wait()
	}, nil
}

// inbound is the replica's end of an append stream.
type inbound struct {
	mu      sync.Mutex
	changed sync.Cond
	written int64
	synced  int64
	probe   uint64
	full    bool
	unsent  bool
	ended   bool
}

func (in *inbound) ack(a Ack) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.written, in.synced, in.probe = max(in.written, a.Written), max(in.synced, a.Synced), max(in.probe, a.Probe)
	in.full, in.unsent, in.ended = a.Full, true, in.ended || a.Err != nil
	in.changed.Broadcast()
}

// reply sends only the latest progress, so a writer that reads slowly never
// holds up the disk.
func (in *inbound) reply(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	message := make([]byte, ackBytes)
	for {
		in.mu.Lock()
		for !in.unsent {
			in.changed.Wait()
		}
		binary.LittleEndian.PutUint64(message, uint64(in.written))
		binary.LittleEndian.PutUint64(message[8:], uint64(in.synced))
		binary.LittleEndian.PutUint64(message[16:], in.probe)
		if message[24] = 0; in.full {
			message[24] = 1
		}
		ended := in.ended
		in.unsent = false
		in.mu.Unlock()
		if _, err := conn.Write(message); err != nil || ended {
			return
		}
	}
}

func (in *inbound) receive(conn net.Conn, a *appender, id catalog.LedgerID) error {
	reader := bufio.NewReaderSize(conn, 2*memory.Alignment)
	at := frame.Address{Ledger: id, Position: frame.LedgerHeaderBytes}
	header := make([]byte, messageHeaderBytes)
	// Commits are read one after another into a slab, which is quicker to write
	// from than a small buffer each.
	slab := memory.Get(memory.HugeBytes)
	defer func() { slab.Release() }()
	for rest := slab.Bytes; in.awaitRoom(at.Position); {
		if _, err := io.ReadFull(reader, header); err != nil {
			return err
		}
		size := int(binary.LittleEndian.Uint32(header))
		if size == 0 {
			a.Probe(binary.LittleEndian.Uint64(header[4:]))
			continue
		}
		if size > frame.MaxCommitBytes {
			return fmt.Errorf("a commit of %d bytes is too large", size)
		}
		if size > len(rest) {
			slab.Release()
			slab = memory.Get(max(size, memory.HugeBytes))
			rest = slab.Bytes
		}
		if err := readCommit(reader, rest[:size], at); err != nil {
			return err
		}
		a.Append(frame.Commit{Buffer: slab, Bytes: rest[:size], Continued: header[4] != 0})
		if at, rest = at.Plus(size), rest[size:]; size > maxQueuedBytes {
			slab.Release() // an idle stream must not keep so much
			slab = memory.Get(memory.HugeBytes)
			rest = slab.Bytes
		}
	}
	return nil
}

func (in *inbound) awaitRoom(received int64) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for received-in.written > maxQueuedBytes && !in.ended {
		in.changed.Wait()
	}
	return !in.ended
}

// readCommit checks what it reads, so that the network cannot damage a replica.
func readCommit(r io.Reader, commit []byte, at frame.Address) error {
	if _, err := io.ReadFull(r, commit); err != nil {
		return err
	}
	n, err := frame.Check(commit, at, nil)
	if err == nil && n != len(commit) {
		err = fmt.Errorf("%s: received part of a commit: %w", at, frame.ErrCorrupt)
	}
	return err
}
