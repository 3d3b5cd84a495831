package bench

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTallyAcceptsOnlyEachMessageOnceAndInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		partitions [][]int64
		sound      bool
	}{
		"all there":                {[][]int64{{0, 3}, {1, 2}}, true},
		"one lost":                 {[][]int64{{0, 3}, {1}}, false},
		"one repeated":             {[][]int64{{0, 3}, {1, 1, 2}}, false},
		"reordered":                {[][]int64{{3, 0}, {1, 2}}, false},
		"repeats that hide losses": {[][]int64{{1, 2}, {1, 2}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			tally, sound := newTally(Workload{MessageBytes: MinMessageBytes, Partitions: 2}, 0), true
			for partition, numbers := range c.partitions {
				for _, number := range numbers {
					record := &kgo.Record{Partition: int32(partition), Value: make([]byte, MinMessageBytes)}
					stamp(record.Value, number, 0)
					_, err := tally.add(record)
					sound = sound && err == nil
				}
			}
			if sound = sound && tally.verify(4) == nil; sound != c.sound {
				t.Errorf("judged sound: %v, want %v", sound, c.sound)
			}
		})
	}
}

func TestScheduleNeitherDriftsNorOverflows(t *testing.T) {
	if got := dueTime(3*3600+1, 3); got != time.Hour+time.Second/3 {
		t.Errorf("after an hour at 3 a second, the next message is due at %s", got)
	}
	if got := dueTime(MaxRate*86400, MaxRate); got != 24*time.Hour {
		t.Errorf("a day's messages at the highest rate end at %s", got)
	}
}
