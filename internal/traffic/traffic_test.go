package traffic

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

const home = "acme/prod"

// running runs a meter on the fake clock, starting just after the turn of an interval.
func running(t *testing.T, test func(*Meter)) {
	synctest.Test(t, func(t *testing.T) {
		var m Meter
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		time.Sleep(time.Millisecond)
		go m.Run(ctx)
		test(&m)
	})
}

func count(tap *Tap, path Path, amount Amount) {
	tally := tap.Tally()
	tally.Add(path, amount)
	tally.Flush()
}

func TestAFlowHasItsRateAndIsForgottenOnceIdle(t *testing.T) {
	running(t, func(m *Meter) {
		tap := m.Tap(Client{Namespace: home, Name: "checkout"})
		for range 10 {
			count(tap, Path{Topic: 7}, Amount{200, 5000})
			time.Sleep(Interval)
		}
		want := Flow{Client{Name: "checkout"}, Path{Topic: 7}, 100, 2500}
		if got := m.Flows(home, 0); len(got) != 1 || got[0] != want {
			t.Errorf("flows: %+v", got)
		}
		if got := append(m.Flows("acme/dev", 0), m.Flows(home, 8)...); len(got) > 0 {
			t.Errorf("another namespace and another topic have %+v", got)
		}
		time.Sleep(keptSlots * Interval)
		if len(m.snapshot()) > 0 || m.flows.Load() != 0 || len(m.Series(home).Samples) > 0 {
			t.Errorf("after five idle minutes there are %d clients and %d flows", len(m.snapshot()), m.flows.Load())
		}
		count(tap, Path{Topic: 7}, Amount{2, 2})
		time.Sleep(Interval)
		if got := m.Flows(home, 7); len(got) != 1 || got[0].MessagesPerSecond != 1 {
			t.Errorf("a tap that is used again has %+v", got)
		}
	})
}

func TestTotalsStayExactPastEveryLimit(t *testing.T) {
	running(t, func(m *Meter) {
		const workers, clients, topics = 4, maxClients / 2, 20
		var counting sync.WaitGroup
		for w := range workers {
			counting.Go(func() {
				for c := range clients {
					tap := m.Tap(Client{Namespace: home, Name: fmt.Sprint(w, "-", c)})
					for topic := range partition.TopicID(topics) {
						count(tap, Path{Topic: topic + 1}, Amount{1, 10})
					}
				}
			})
		}
		counting.Wait()
		time.Sleep(Interval)
		for _, scope := range []string{home, Everywhere} {
			if got := Sum([]Series{m.Series(scope)}); len(got) != 1 || got[0].Published != (Amount{workers * clients * topics, workers * clients * topics * 10}) {
				t.Errorf("%q has %+v", scope, got)
			}
		}
		if n, flows := len(m.snapshot()), m.flows.Load(); n > maxClients+1 || flows > maxFlows+maxClients+workers || len(m.Flows(home, 0)) != MaxListed {
			t.Errorf("it holds %d clients and %d flows", n, flows)
		}
	})
}

func TestQuantilesAreWithinSevenPercent(t *testing.T) {
	for d := 10 * time.Microsecond; d < 2*time.Minute; d += d / 50 {
		var b buckets
		b[bucketOf(d)], b[0], b[len(b)-1] = b[bucketOf(d)]+2, 97, 1
		if got := b.sparse().Quantile(0.99); math.Abs(got.Seconds()/d.Seconds()-1) > 0.07 {
			t.Fatalf("%v is reported as %v", d, got)
		}
	}
}

func TestNodesAddUpWhateverTheirClocksSay(t *testing.T) {
	one := func(slot int64, bucket uint8) []Sample {
		return []Sample{{Slot: slot, Published: Amount{1, 1}, Latency: Latency{bucket: 1}}}
	}
	got := Sum([]Series{
		{First: 98, Last: 101, Samples: one(100, 10)},
		{First: 90, Last: 100, Samples: one(100, 20)},     // not yet at the turn
		{First: 4999, Last: 5001, Samples: one(5000, 30)}, // hours ahead
		{}, // just started
	})
	if last := got[len(got)-1]; len(got) != 11 || last.Slot != 100 || last.Published.Messages != 3 || last.Latency.Quantile(0.5) != middleOf(20) {
		t.Errorf("the sum is %+v", got)
	}
}

func TestCountingDoesNotAllocate(t *testing.T) {
	tap := new(Meter).Tap(Client{Namespace: home})
	if n := testing.AllocsPerRun(100, func() { publish(tap, 1, 1000) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAWideClientKeepsItsFirstTopicsAndAnExactTotal(t *testing.T) {
	running(t, func(m *Meter) {
		const topics = 100_000
		tap := m.Tap(Client{Namespace: home})
		for range 2 {
			publish(tap, 1, topics)
			time.Sleep(Interval)
		}
		flows := m.Flows(home, 0)
		if len(flows) != maxFlowsOfClient+1 || flows[0].Topic != 0 || flows[0].MessagesPerSecond != (topics-maxFlowsOfClient)*50 || flows[1].MessagesPerSecond != 50 {
			t.Errorf("%d flows, which begin %+v", len(flows), flows[:2])
		}
	})
}

// publish is all that a request with a batch for each of some topics adds to its path.
func publish(tap *Tap, first, topics partition.TopicID) {
	began, tally := time.Now(), tap.Tally()
	for i := range topics {
		tally.Add(Path{Topic: first + i}, Amount{100, 10_000})
	}
	tally.Flush()
	tap.Took(time.Since(began))
}

func BenchmarkPublish(b *testing.B) {
	for _, topics := range []partition.TopicID{1, 1000} {
		b.Run(fmt.Sprint(topics, " of 100,000 topics"), func(b *testing.B) {
			tap := new(Meter).Tap(Client{Namespace: home})
			for first := partition.TopicID(0); b.Loop(); first = (first + topics) % 100_000 {
				publish(tap, 1+first, topics)
			}
		})
	}
}
