package scale_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/api"
)

var (
	lead       = flag.Duration("lead", 40*time.Second, "with -full, the time allowed for publishing the delayed messages")
	batchBytes = flag.Int("batch", 16<<10, "the size of the delayed messages' batches; the default is the Java producer's")
	dueEvery   = flag.Int("every", 25, "one in so many delayed messages comes due; it must divide 25,000")
	seed       = flag.Uint64("seed", rand.Uint64(), "draws the delayed messages' times")
)

// Two cores cannot consume ten million messages in a second, so not all come due. Ten
// million are held, and lateness is measured for 400,000 of them: every 25th, each at
// a random time in a window of 30 s. The rest have random times in the following day.
// A message is as late as the moment at which the consumer has decoded it.
func TestDelayedMessagesAreSmallAndPunctual(t *testing.T) {
	const limitBytes = 300 * mib
	every := *dueEvery
	r, n, window := newRig(t), sized(25_000, 10_000_000), sized(500*time.Millisecond, 30*time.Second)
	t.Logf("seed %d", *seed)
	random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	opens := began.Add(sized(500*time.Millisecond, *lead))
	dueAt := make([]int64, n/every)
	for i := range dueAt {
		dueAt[i] = opens.UnixMilli() + random.Int64N(window.Milliseconds())
	}

	var background errgroup.Group
	background.SetLimit(8)
	var published time.Duration
	background.Go(func() error {
		value := make([]byte, 16)
		err := r.publish(n, func(i int) *kgo.Record {
			at := dueAt[i/every]
			if i%every != 0 {
				at += time.Hour.Milliseconds() + random.Int64N(23*time.Hour.Milliseconds())
			}
			return &kgo.Record{Value: value, Headers: header("millrace.deliver-at", strconv.FormatInt(at, 10))}
		}, kgo.ProducerBatchMaxBytes(int32(*batchBytes)))
		published = since(began)
		return err
	})

	lateness, seen := make([]time.Duration, 0, len(dueAt)), make([]bool, len(dueAt))
	for len(lateness) < len(dueAt) {
		got := r.receive(api.Receive{Max: api.MaxBatch})
		now := time.Now()
		for _, d := range got {
			i := int(d.Offset) / every
			late := now.Sub(time.UnixMilli(dueAt[i]))
			if int(d.Offset)%every != 0 || late < 0 || seen[i] {
				t.Fatalf("offset %d, due at %v, came early or twice at %v", d.Offset, d.DeliverAt, now)
			}
			lateness, seen[i] = append(lateness, late.Round(time.Millisecond)), true
		}
		background.Go(func() error { return r.acknowledge(got) })
	}
	r.must(background.Wait())
	if got, held := r.counts(), int64(n-len(dueAt)); got.Backlog != held || got.Delayed != held {
		t.Errorf("got %+v, want %d delayed and no others", got, held)
	}

	slices.Sort(lateness)
	latest, peak := lateness[len(lateness)-1], r.node.PeakResidentBytes()
	t.Logf("%d published in %v; the server's peak was %s resident", n, published, inMiB(peak))
	t.Logf("%d came due in %v, none early; late by %v at the median, %v at the 99th percentile, %v at most",
		len(dueAt), window, lateness[len(lateness)/2], lateness[len(lateness)*99/100], latest)
	if !*full {
		return
	}
	if published > *lead {
		t.Errorf("messages came due before all were published: raise -lead")
	}
	if peak > limitBytes || latest > time.Second {
		t.Errorf("the limits are %s and one second", inMiB(limitBytes))
	}
}
