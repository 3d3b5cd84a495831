package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/rpc"
)

// Remote is a disk on another node, as a Service.
type Remote struct {
	Client *rpc.Client
	Peer   string
	Disk   catalog.DiskID
}

// Fence implements Service.
func (r Remote) Fence(ctx context.Context, id catalog.LedgerID, rescan bool) (Fenced, error) {
	return rpc.Call[Fenced](ctx, r.Client, r.Peer, "store.fence", request{Disk: r.Disk, At: frame.Address{Ledger: id}, Rescan: rescan})
}

// Extend implements Service.
func (r Remote) Extend(ctx context.Context, run []byte, at frame.Address) error {
	return rpc.Send(ctx, r.Client, r.Peer, "store.extend", request{Disk: r.Disk, At: at}, run)
}

// Suspect implements Service.
func (r Remote) Suspect(ctx context.Context, id catalog.LedgerID) error {
	_, err := rpc.Call[struct{}](ctx, r.Client, r.Peer, "store.suspect", request{Disk: r.Disk, At: frame.Address{Ledger: id}})
	return err
}

// Read implements Service.
func (r Remote) Read(ctx context.Context, into []byte, at frame.Address, class Class) (int, error) {
	return rpc.CallBytes(ctx, r.Client, r.Peer, "store.read", request{Disk: r.Disk, At: at, Size: len(into), Class: class}, into)
}

// Create implements Service.
func (r Remote) Create(ctx context.Context, header frame.Header, ack func(Ack)) (Appender, error) {
	conn, err := rpc.Stream(ctx, r.Client, r.Peer, "store.append", request{Disk: r.Disk, Header: &header})
	if err != nil {
		return nil, err
	}
	out := &outbound{conn: conn}
	out.changed.L = &out.mu
	go func() {
		var sending sync.WaitGroup
		sending.Go(out.send)
		err := out.listen(ack)
		out.Close()
		sending.Wait()
		// The final Ack tells the writer that both goroutines are done.
		ack(Ack{Err: fmt.Errorf("ledger %d on disk %s at %s: the stream ended: %w", header.Ledger, r.Disk, r.Peer, err)})
	}()
	return out, nil
}

// outbound is the writer's end of an append stream.
type outbound struct {
	conn net.Conn

	mu      sync.Mutex
	changed sync.Cond
	queue   []frame.Commit
	probe   uint64 // not yet sent, or 0
	stopped bool
}

func (out *outbound) Append(c frame.Commit) {
	out.mu.Lock()
	defer out.mu.Unlock()
	if !out.stopped {
		c.Buffer.Hold()
		out.queue = append(out.queue, c)
		out.changed.Signal()
	}
}

func (out *outbound) Probe(n uint64) {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.probe = max(out.probe, n)
	out.changed.Signal()
}

func (out *outbound) Close() {
	out.mu.Lock()
	out.stopped = true
	release(out.queue)
	out.queue = nil
	out.changed.Signal()
	out.mu.Unlock()
	_ = out.conn.Close()
}

func (out *outbound) send() {
	var batch []frame.Commit
	var headers []byte
	var pieces, unsent net.Buffers
	for {
		out.mu.Lock()
		for len(out.queue) == 0 && out.probe == 0 && !out.stopped {
			out.changed.Wait()
		}
		probe, stopped := out.probe, out.stopped
		batch, out.queue, out.probe = out.queue, batch[:0], 0
		out.mu.Unlock()
		if stopped {
			return
		}
		headers, pieces = headers[:0], pieces[:0]
		message := func(size int, argument uint64) []byte {
			headers = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(headers, uint32(size)), argument)
			return headers[len(headers)-messageHeaderBytes:]
		}
		for _, c := range batch {
			var continued uint64
			if c.Continued {
				continued = 1
			}
			pieces = append(pieces, message(len(c.Bytes), continued), c.Bytes)
		}
		if probe != 0 {
			pieces = append(pieces, message(0, probe))
		}
		unsent = pieces
		_, err := unsent.WriteTo(out.conn)
		release(batch)
		if err != nil {
			out.Close()
			return
		}
	}
}

func (out *outbound) listen(ack func(Ack)) error {
	message := make([]byte, ackBytes)
	for {
		if _, err := io.ReadFull(out.conn, message); err != nil {
			return err
		}
		le := binary.LittleEndian
		ack(Ack{Written: int64(le.Uint64(message)), Synced: int64(le.Uint64(message[8:])), Probe: le.Uint64(message[16:]), Full: message[24] != 0})
	}
}
