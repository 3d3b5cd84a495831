package memory

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestBuffersAreAlignedAndWasteLittle(t *testing.T) {
	for n := 1; n < 8<<20; n += n/7 + 1 {
		b := Get(n)
		size := cap(b.Bytes)
		if len(b.Bytes) != n || !Aligned(b.Bytes[:size]) || int64(size) != Footprint(n) || size > 2*AlignUp(n) || (size < HugeBytes && size > AlignUp(n)*5/4) {
			t.Fatalf("a buffer of %d bytes has length %d and capacity %d", n, len(b.Bytes), size)
		}
		b.Release()
	}
}

func TestAChargedBufferCountsUntilItsLastHolderLetsGo(t *testing.T) {
	pool := NewPool(Footprint(5000))
	if !pool.TryAcquire(Footprint(5000)) {
		t.Fatal("an empty pool refused its own size")
	}
	b := Get(5000)
	b.Charge(pool)
	b.Hold()
	b.Release()
	if pool.TryAcquire(1) {
		t.Fatal("the buffer stopped counting while it was held")
	}
	b.Release()
	if pool.Used() != 0 {
		t.Fatalf("%d bytes are still taken", pool.Used())
	}
}

func TestAClaimLargerThanThePoolRunsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(100)
		pool.TryAcquire(1)
		granted := make(chan error, 1)
		go func() { granted <- pool.Acquire(context.Background(), 1000) }()
		synctest.Wait()
		if len(granted) != 0 || pool.Waiting() != 1 || pool.TryAcquire(1) {
			t.Fatal("the large claim did not wait its turn, or was overtaken")
		}
		pool.Release(1)
		if err := <-granted; err != nil || pool.Used() != 1000 {
			t.Fatalf("got %v with %d bytes taken", err, pool.Used())
		}
	})
}

func TestLargeClaimsTakeTurnsAndLeaveHalfForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewBudget(400).Reads
		if !pool.TryAcquire(90) {
			t.Fatal("an empty pool refused a large claim")
		}
		granted := make(chan error, 1)
		go func() { granted <- pool.Acquire(context.Background(), 60) }()
		synctest.Wait()
		if len(granted) != 0 || !pool.TryAcquire(50) {
			t.Fatal("the second large claim did not wait, or held up a small one")
		}
		pool.Release(90)
		if err := <-granted; err != nil || pool.Used() != 110 {
			t.Fatalf("got %v with %d bytes taken", err, pool.Used())
		}
	})
}

func TestALargeRequestAndALargeReadTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget(800)
		budget.Requests.TryAcquire(500)
		granted := make(chan error, 1)
		go func() { granted <- budget.Reads.Acquire(context.Background(), 500) }()
		synctest.Wait()
		if len(granted) != 0 || budget.Requests.Waiting() != 1 || !budget.Expansions.TryAcquire(500) {
			t.Fatal("the read did not wait, or the request does not know of it, or cannot be expanded")
		}
		budget.Requests.Release(500)
		if err := <-granted; err != nil {
			t.Fatal(err)
		}
	})
}

// Each worker holds its bytes for a millisecond, again and again.
func TestClaimantsGetEqualBytesWhateverTheirClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(100)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		var workers sync.WaitGroup
		var given [3]atomic.Int64
		for i, c := range []struct{ workers, bytes int64 }{{200, 10}, {3, 40}, {20, 5}} {
			ctx := WithClaimant(ctx, func() string { return strconv.Itoa(i) })
			for range c.workers {
				workers.Go(func() {
					for ctx.Err() == nil && pool.Acquire(ctx, c.bytes) == nil {
						given[i].Add(c.bytes)
						time.Sleep(time.Millisecond)
						pool.Release(c.bytes)
					}
				})
			}
		}
		workers.Wait()
		a, b, c := given[0].Load(), given[1].Load(), given[2].Load()
		if min(a, b, c) < max(a, b, c)*95/100 || a+b+c < 100*10_000/2 {
			t.Errorf("the claimants were given %d, %d and %d bytes", a, b, c)
		}
		if pool.Waiting() != 0 || !pool.TryAcquire(100) {
			t.Error("claims that were given up still count")
		}
	})
}

func TestIdleBuffersMakeRoomForOtherSizes(t *testing.T) {
	const half = DefaultBudgetBytes / 2
	for _, c := range []struct {
		smallest int
		slack    int64
	}{
		{2 * HugeBytes, HugeBytes}, // a spare page may have been in the making
		{HugeBytes, half * 3 / 4},  // a pool hides some single pages, and more under the race detector
	} {
		makeRoom(half)
		before := MappedBytes()
		for size := c.smallest; size <= maxRecycledBytes; size *= 2 {
			var held []*Buffer
			for range half / size {
				held = append(held, Get(size))
			}
			for _, b := range held {
				b.Release()
			}
		}
		if got := MappedBytes() - before; got > half+c.slack {
			t.Errorf("from %d MiB up: %d MiB more is mapped, though no more than half the budget was ever in use", c.smallest>>20, got>>20)
		}
	}
}

func TestAShelfLetsGoOnlyOfWhatLayUnusedBetweenTwoSweeps(t *testing.T) {
	var s shelf
	var freed []string
	for _, name := range []string{"unused", "used"} {
		s.put(&Buffer{unmap: func() { freed = append(freed, name) }})
	}
	s.sweep()
	used := s.take()
	s.put(used)
	s.sweep()
	if !slices.Equal(freed, []string{"unused"}) || s.take() != used || s.take() != nil {
		t.Errorf("freed %q, and should have kept the used one alone", freed)
	}
}

func TestCollectionsFreeShelvedBuffers(t *testing.T) {
	freed := make(chan struct{})
	putIdle(&Buffer{Bytes: make([]byte, 2*HugeBytes), unmap: func() { close(freed) }})
	for range 1000 {
		runtime.GC()
		select {
		case <-freed:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
	t.Error("it was never freed")
}
