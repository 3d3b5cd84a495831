package scale_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
)

// They are read many at a time, and some lie in one batch, or close together in two.
func TestScatteredMessagesComeInOrder(t *testing.T) {
	const n = 30_000
	r, random := newRig(t), rand.New(rand.NewPCG(*seed, 1))
	t.Logf("seed %d", *seed)
	var want, got []int64
	r.must(r.publish(n, func(i int) *kgo.Record {
		if random.IntN(60) > 0 {
			return &kgo.Record{Headers: header("millrace.deliver-at", "9999999999999")}
		}
		want = append(want, int64(i))
		return &kgo.Record{}
	}, kgo.ProducerBatchMaxBytes(4<<10)))
	for len(got) < len(want) {
		for _, d := range r.receive(api.Receive{Max: 1 + random.IntN(400)}) {
			got = append(got, d.Offset)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got offsets %v, want %v", got, want)
	}
}
