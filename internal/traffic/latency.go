package traffic

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"
)

// buckets counts durations, in eight steps for each doubling of microseconds, up to
// two minutes. The middle of a step is within 7% of anything in it.
type buckets [200]uint32

func bucketOf(d time.Duration) int {
	micros := uint64(max(0, d.Microseconds()))
	shift := max(0, bits.Len64(micros)-4)
	return min(shift*8+int(micros>>shift), len(buckets{})-1)
}

func middleOf(bucket int) time.Duration {
	shift := max(0, bucket/8-1)
	return time.Duration(2*(bucket-shift*8)+1) << shift * time.Microsecond / 2
}

// Latency is how many publishes fell in each bucket. Unlike quantiles, those of
// several nodes can be added up.
type Latency map[uint8]uint32

func (b *buckets) sparse() Latency {
	l := Latency{}
	for bucket, n := range b {
		if n > 0 {
			l[uint8(bucket)] = n
		}
	}
	return l
}

// Quantile returns the time within which the fraction q of the publishes were stored.
func (l Latency) Quantile(q float64) time.Duration {
	var total float64
	for _, n := range l {
		total += float64(n)
	}
	rank := math.Ceil(q * total)
	for _, bucket := range slices.Sorted(maps.Keys(l)) {
		if rank -= float64(l[bucket]); rank <= 0 {
			return middleOf(int(bucket))
		}
	}
	return 0
}
