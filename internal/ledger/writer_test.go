package ledger

import (
	"log/slog"
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/store"
)

// queue is a replica's stream, which holds what it is sent until it is closed.
type queue struct{ heldBytes int64 }

func (q *queue) Append(c frame.Commit) { q.heldBytes += int64(len(c.Bytes)) }
func (q *queue) Probe(uint64)          {}
func (q *queue) Close()                { q.heldBytes = 0 }

const maxLagBytes = 10 * block

func writerWithASlowReplica() (*writer, *queue) {
	slow := &queue{}
	w := &writer{
		client: &Client{
			Config:   Config{Logger: slog.New(slog.DiscardHandler), Metrics: NewMetrics(nil), Tuning: Tuning{MaxLagBytes: maxLagBytes}},
			failedAt: map[catalog.DiskID]time.Time{},
		},
		record: openLedger(3, 2), progress: func() {},
		links: []*link{{appender: &queue{}}, {appender: &queue{}}, {appender: slow}},
	}
	return w, slow
}

func TestASlowReplicaIsDroppedAtABoundInBytes(t *testing.T) {
	w, slow := writerWithASlowReplica()
	for range 100 {
		c := frame.NewCommit(block)
		w.append(&c)
		for _, l := range w.links[:2] {
			w.ack(l, store.Ack{Written: w.end.Length})
		}
		if slow.heldBytes > maxLagBytes+block {
			t.Fatalf("a silent replica holds %d bytes", slow.heldBytes)
		}
	}
	if agreed, healthy := w.state(); agreed != 100*block || healthy != 2 {
		t.Errorf("%d bytes are agreed, by %d replicas", agreed, healthy)
	}
}

func TestAReplicaMayTrailByOneOutsizeCommit(t *testing.T) {
	const outsize = 3 << 20
	w, _ := writerWithASlowReplica()
	for i, wantHealthy := range []int{3, 3, 2} {
		c := frame.NewCommit(outsize + block)
		c.Add(0, make([]byte, outsize), 0)
		w.append(&c)
		for _, l := range w.links[:2] {
			w.ack(l, store.Ack{Written: w.end.Length})
		}
		if _, healthy := w.state(); healthy != wantHealthy {
			t.Fatalf("with the slow one %d commits behind, %d replicas are left", i, healthy)
		}
	}
}
