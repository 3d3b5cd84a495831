package shard

import (
	"errors"
	"math"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

func TestVolatileTenureEndsBeforeItsOffsetsCanMeetTheNextOnes(t *testing.T) {
	r := newRig(t, Tuning{})
	// A floor this low leaves a new topic room for two batches.
	r.config.Volatile = &Volatile{Floor: 2 + math.MaxInt32 - catalog.OffsetStep}
	r.reopen(false)
	id := r.newPartition(nil)
	for want := range int64(2) {
		if a := r.append(id, newBatch(noProducer, 0, 1, 1)); a.Err != nil || a.Offset != want {
			t.Fatalf("got offset %d, %v", a.Offset, a.Err)
		}
	}
	done := make(chan error, 1)
	r.Append([]partition.Append{{ID: id, Batch: newBatch(noProducer, 0, 1, 1)}}, func(err error) { done <- err })
	<-r.Done()
	r.reopen(false)
	if err := <-done; !errors.Is(err, errOffsetsSpent) {
		t.Fatalf("the third was answered with %v", err)
	}
}
