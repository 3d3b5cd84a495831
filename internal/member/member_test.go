package member

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/rpc"
	"github.com/millrace-io/millrace/internal/store"
)

// BenchmarkHeartbeat times both ends of one heartbeat over loopback, to a node
// with four shards. With -cpu 1, that is its cost in CPU.
func BenchmarkHeartbeat(b *testing.B) {
	logger := slog.New(slog.DiscardHandler)
	for _, nodes := range []int{3, 100} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			cat, err := catalog.Load(b.Context(), meta.NewMemory(), logger)
			if err != nil {
				b.Fatal(err)
			}
			defer cat.Close()
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				b.Fatal(err)
			}
			server, client := rpc.NewServer(1, logger), rpc.NewClient(1, nil)
			defer server.Close()
			defer client.Close()
			m := New(Config{Self: 1, Catalog: cat, Server: server, Client: client, Logger: logger})
			for id := range catalog.NodeID(nodes - 1) {
				m.peers[id+2] = &peer{live: true}
			}
			m.Start(func(r *Report) {
				r.Disks = map[catalog.DiskID]store.Space{1 << 63: {FreeBytes: 1 << 40, TotalBytes: 1 << 41}}
				r.Shards = map[catalog.ShardID]ShardReport{}
				for id := range catalog.ShardID(4) {
					r.Shards[id] = ShardReport{Serving: true, BytesPerSecond: 1 << 25, StateBytes: 1 << 27}
				}
			})
			defer m.Close()
			go func() { _ = server.Serve(listener) }() // Close ends it
			for b.Loop() {
				if _, err := m.heartbeat(b.Context(), catalog.Node{ID: 1, Peer: listener.Addr().String()}); err != nil {
					b.Fatal(err)
				}
			}
			text, _ := json.Marshal(m.own())
			b.ReportMetric(float64(len(text)), "report-bytes")
		})
	}
}
