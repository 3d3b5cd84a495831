package memory

import (
	"context"
	"testing"
	"testing/synctest"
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
		pool := NewBudget(200).Requests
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
