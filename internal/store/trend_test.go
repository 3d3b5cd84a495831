package store

import (
	"testing"
	"time"
)

func TestTrendForeseesOnlyWhatHasLasted(t *testing.T) {
	const mb, gb = 1 << 20, 1 << 30
	type stretch struct{ seconds, bytesPerSecond int64 }
	for name, c := range map[string]struct {
		stretches []stretch
		roomBytes int64
		want      int64
	}{
		"steady":                {[]stretch{{2000, mb}}, 40 * gb, mb},
		"steady, with days":     {[]stretch{{2000, mb}}, 400 * gb, 0},
		"just begun":            {[]stretch{{2000, 0}, {60, 100 * mb}}, 100 * gb, 100 * mb},
		"a short burst":         {[]stretch{{2000, 0}, {10, 100 * mb}}, 100 * gb, 0},
		"one large write":       {[]stretch{{100, 0}, {1, 50 * gb}, {3, 0}}, gb, 0},
		"stopped":               {[]stretch{{400, 100 * mb}, {500, 0}}, gb, 0},
		"retention keeps up":    {[]stretch{{400, mb}, {1, -400 * mb}, {400, mb}, {1, -400 * mb}, {50, mb}}, 40 * gb, 0},
		"too little to go upon": {[]stretch{{3, gb}}, gb, 0},
	} {
		var readings trend
		now, free := time.Unix(0, 0), int64(0)
		for _, s := range c.stretches {
			for range s.seconds {
				now, free = now.Add(time.Second), free-s.bytesPerSecond
				readings.add(now, free)
			}
		}
		if got := readings.filling(c.roomBytes); got.BytesPerSecond != c.want || len(readings) > trendReadings {
			t.Errorf("%s: %+v from %d readings, want a pace of %d", name, got, len(readings), c.want)
		}
	}
}
