package scale_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
)

// Every odd offset is acknowledged, so every even one is a hole.
func TestHolesSurviveKill(t *testing.T) {
	r, holes := newRig(t), sized(5_000, 1_000_000)
	kinds := [][]kgo.RecordHeader{header("kind", "even"), header("kind", "odd")}
	r.must(r.publish(2*holes, func(i int) *kgo.Record {
		return &kgo.Record{Value: []byte(strconv.Itoa(i)), Headers: kinds[i%2]}
	}))

	began := time.Now()
	for left := holes; left > 0; {
		got := r.receive(api.Receive{Max: api.MaxBatch, Where: "kind = 'odd'"})
		r.must(r.acknowledge(got))
		left -= len(got)
	}
	t.Logf("%d holes made in %v", holes, since(began))

	began = time.Now()
	r.crash()
	r.wantBacklog(holes)
	t.Logf("the backlog is right %v after kill -9", since(began))

	began = time.Now()
	seen := make([]bool, holes)
	r.drain(holes, func(record *kgo.Record) {
		if record.Offset%2 == 1 || seen[record.Offset/2] || string(record.Value) != strconv.FormatInt(record.Offset, 10) {
			t.Fatalf("offset %d, with value %q, is acknowledged, repeated or damaged", record.Offset, record.Value)
		}
		seen[record.Offset/2] = true
	})
	r.wantBacklog(0)
	t.Logf("each hole, and nothing else, was delivered in %v", since(began))
}
