package scale_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
)

// bury publishes ordinary messages of 100 bytes, and returns how many.
func (r *rig) bury() int {
	n, value, headers := sized(10_000, 1_000_000), make([]byte, 100), header("kind", "hay")
	r.must(r.publish(n, func(int) *kgo.Record { return &kgo.Record{Value: value, Headers: headers} }))
	return n
}

func (r *rig) publishOne(headers []kgo.RecordHeader) {
	r.Helper()
	r.must(r.publish(1, func(int) *kgo.Record { return &kgo.Record{Headers: headers} }))
}

// next receives one message, which must be at offset, and acknowledges it.
func (r *rig) next(where string, offset int) (took time.Duration) {
	r.Helper()
	began := time.Now()
	got := r.receive(api.Receive{Where: where})
	if took = since(began); got[0].Offset != int64(offset) || got[0].Deliveries != 1 {
		r.Fatalf("got delivery %d of offset %d, want the first of %d", got[0].Deliveries, got[0].Offset, offset)
	}
	r.must(r.acknowledge(got))
	return took
}

func TestSelectorFindsOneBehindMany(t *testing.T) {
	r := newRig(t)
	n := r.bury()
	r.publishOne(header("kind", "needle"))
	t.Logf("found behind %d others in %v", n, r.next("kind = 'needle'", n))
	r.publishOne(header("kind", "needle"))
	t.Logf("a second was found in %v", r.next("kind = 'needle'", n+1))
	// The others are left for other consumers.
	r.wantBacklog(n)
	r.next("", 0)
}

func TestUrgentMessageOvertakesMany(t *testing.T) {
	r := newRig(t)
	n := r.bury()
	// The queue is already being consumed when the urgent message comes.
	r.next("", 0)
	r.publishOne(header("millrace.priority", "9"))
	t.Logf("overtook %d others in %v", n-1, r.next("", n))
	r.next("", 1)

	r.publishOne(header("millrace.priority", "9"))
	r.crash()
	t.Logf("after kill -9, a second overtook them in %v", r.next("", n+1))
	r.next("", 2)
}
