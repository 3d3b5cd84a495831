package quota

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
)

var acme = catalog.Subject{Scope: catalog.TenantQuota, Name: "acme"}

// cluster is brokers on a fake clock, whose reports reach each other by hand.
type cluster struct {
	nodes []*Meters
	ctx   context.Context
	tasks sync.WaitGroup
}

func inCluster(t *testing.T, size int, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		c := &cluster{ctx: ctx}
		defer c.tasks.Wait()
		defer stop()
		for range size {
			c.nodes = append(c.nodes, newMeters(Config{}))
		}
		for i, m := range c.nodes {
			c.repeat(shareInterval+time.Duration(i)*time.Millisecond, func() {
				m.sample(nil, 0)
				reports := map[catalog.NodeID]*report{}
				for j, other := range c.nodes {
					if other != m {
						reports[catalog.NodeID(j)] = other.latest.Load()
					}
				}
				m.share(reports, 0)
			})
		}
		test(t, c)
	})
}

func (c *cluster) repeat(pause time.Duration, do func()) {
	c.tasks.Go(func() {
		for ; c.ctx.Err() == nil; time.Sleep(pause) {
			do()
		}
	})
}

func (c *cluster) limit(s catalog.Subject, r Resource, limit int64) {
	for _, m := range c.nodes {
		m.apply(catalog.Quota{Subject: s, Limits: map[string]int64{r.String(): limit}})
	}
}

// offer publishes batches on one connection, and counts their bytes.
func (c *cluster) offer(node int, user string, batchBytes, bytesPerSecond int64) *atomic.Int64 {
	account, sent := c.nodes[node].Account("acme/prod", user), new(atomic.Int64)
	c.repeat(time.Duration(batchBytes)*time.Second/time.Duration(bytesPerSecond), func() {
		if _, err := account.Wait(c.ctx, In); err == nil {
			account.Charge(In, batchBytes, 1)
			sent.Add(batchBytes)
		}
	})
	return sent
}

// wantRates lets shares settle, and checks each counter's rate to a twentieth.
func wantRates(t *testing.T, want map[*atomic.Int64]float64) {
	t.Helper()
	const seconds = 60
	time.Sleep(5 * time.Second)
	for sent := range want {
		sent.Store(0)
	}
	time.Sleep(seconds * time.Second)
	for sent, rate := range want {
		if got := float64(sent.Load()) / seconds; math.Abs(got-rate) > rate/20 {
			t.Errorf("%.0f bytes a second passed, want %.0f", got, rate)
		}
	}
}

func TestBrokersShareALimitByDemand(t *testing.T) {
	inCluster(t, 4, func(t *testing.T, c *cluster) {
		c.limit(acme, BytesIn, 100_000)
		greedy := c.offer(0, "", 1000, 1e6)
		wantRates(t, map[*atomic.Int64]float64{greedy: 100_000})
		modest := c.offer(1, "", 1000, 10_000)
		wantRates(t, map[*atomic.Int64]float64{greedy: 90_000, modest: 10_000})
		lumpy := c.offer(2, "", 100_000, 1e7)
		wantRates(t, map[*atomic.Int64]float64{greedy: 45_000, modest: 10_000, lumpy: 45_000})
	})
}

func TestEachUserHasTheDefaultUnlessItHasItsOwn(t *testing.T) {
	inCluster(t, 1, func(t *testing.T, c *cluster) {
		c.limit(catalog.Subject{Scope: catalog.UserQuota, Name: "acme/*"}, BytesIn, 10_000)
		c.limit(catalog.Subject{Scope: catalog.UserQuota, Name: "acme/cy"}, BytesIn, 30_000)
		ann, bob, cy, outsider := c.offer(0, "acme/ann", 1000, 1e5), c.offer(0, "acme/bob", 1000, 1e5), c.offer(0, "acme/cy", 1000, 1e5), c.offer(0, "ann", 1000, 1e5)
		wantRates(t, map[*atomic.Int64]float64{ann: 10_000, bob: 10_000, cy: 30_000, outsider: 1e5})
		c.limit(acme, BytesIn, 20_000)
		wantRates(t, map[*atomic.Int64]float64{ann: 5000, bob: 5000, cy: 5000, outsider: 5000})
	})
}

func TestSingleRequestsNeitherEscapeNorStarve(t *testing.T) {
	inCluster(t, 1, func(t *testing.T, c *cluster) {
		c.limit(acme, BytesIn, 30_000)
		var single atomic.Int64
		c.repeat(time.Millisecond, func() {
			if account := c.nodes[0].Account("acme/prod", ""); account.Admit(In) == nil {
				account.Charge(In, 1000, 1)
				single.Add(1000)
			}
		})
		wantRates(t, map[*atomic.Int64]float64{&single: 30_000})
		wantRates(t, map[*atomic.Int64]float64{&single: 10_000, c.offer(0, "", 1000, 1e6): 10_000, c.offer(0, "", 1000, 1e6): 10_000})
	})
}

func TestAChangeOfLimitNeverLengthensAWait(t *testing.T) {
	inCluster(t, 1, func(t *testing.T, c *cluster) {
		c.limit(acme, MessagesOut, 1)
		account := c.nodes[0].Account("acme/prod", "")
		account.Charge(Out, 1e6, 1001)
		if delay := account.Delay(Out); delay != 1000*time.Second || account.Delay(In) != 0 {
			t.Fatalf("the delay is %v", delay)
		}
		time.AfterFunc(time.Second, func() { c.limit(acme, MessagesOut, 1e6) })
		if waited, err := account.Wait(t.Context(), Out); err != nil || waited > 2*time.Second {
			t.Fatalf("waited %v: %v", waited, err)
		}
		account.Charge(Out, 1e9, 900_000)
		c.limit(acme, MessagesOut, 10)
		if account.Charge(Out, 1000, 1); account.Delay(Out) > time.Second {
			t.Fatalf("after the limit was lowered, the delay is %v", account.Delay(Out))
		}
	})
}

func TestConnectionsAreCountedAcrossBrokers(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, c *cluster) {
		disconnect, _ := c.nodes[0].Account("acme/prod", "acme/ann").Connect()
		c.limit(catalog.Subject{Scope: catalog.UserQuota, Name: "acme/*"}, Connections, 1)
		time.Sleep(time.Second)
		second := c.nodes[1].Account("acme/prod", "acme/ann")
		if _, err := second.Connect(); !errors.Is(err, ErrExceeded) {
			t.Fatalf("a second connection got %v", err)
		}
		disconnect()
		time.Sleep(time.Second)
		if _, err := second.Connect(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestStoredBytesHoldWhileAShardMoves(t *testing.T) {
	var s stored
	one := &report{Stored: map[string]int64{"acme/prod": 10}, Shards: 1}
	for _, step := range []struct {
		at      time.Duration
		reports []*report
		want    int64
	}{
		{time.Second, []*report{one, one}, 20},
		{2 * time.Second, []*report{one, one, one}, 20},
		{3 * time.Second, []*report{one}, 20},
		{2 * recountPatience, []*report{one}, 10},
	} {
		if s.update(step.at, step.reports, 2); s.bytes["acme"] != step.want || s.bytes["acme/prod"] != step.want {
			t.Errorf("at %v the bytes are %v, want %d", step.at, s.bytes, step.want)
		}
	}
}

func TestMeteringAllocatesNothing(t *testing.T) {
	m := newMeters(Config{})
	account := m.Account("acme/prod", "acme/ann")
	for _, s := range []catalog.Subject{{}, {Scope: catalog.TenantQuota, Name: "other"}, acme} {
		if s.Name != "" {
			m.apply(catalog.Quota{Subject: s, Limits: map[string]int64{"bytesIn": 1 << 40}})
		}
		if n := testing.AllocsPerRun(100, func() { publish(account) }); n > 0 {
			t.Errorf("with a quota for %q, a publish allocates %v times", s, n)
		}
	}
}

func publish(a *Account) {
	if a.Admit(In) == nil && a.MayStore() == nil {
		a.Charge(In, 1000, 1)
	}
}

func BenchmarkPublish(b *testing.B) {
	for _, name := range []string{"none", "other", "acme"} {
		m := newMeters(Config{})
		if name != "none" {
			m.apply(catalog.Quota{Subject: catalog.Subject{Scope: catalog.TenantQuota, Name: name}, Limits: map[string]int64{"bytesIn": MaxLimit}})
		}
		account := m.Account("acme/prod", "acme/ann")
		b.Run("quota="+name, func(b *testing.B) {
			for b.Loop() {
				publish(account)
			}
		})
	}
}
