package store

import "time"

const (
	// A trend keeps a reading a second, for a quarter of an hour.
	trendStep, trendReadings = time.Second, 900
	// minTrendReadings is the fewest that make a trend.
	minTrendReadings = 5
	// foresight is how many times as far ahead as it has looked back a trend is
	// believed. A burst of ten seconds thus says nothing about the next hour.
	foresight = 60
)

// Filling is a pace at which a disk will soon be full. It is zero if there is none.
type Filling struct {
	BytesPerSecond int64 `json:"bytesPerSecond"`
	// ForSeconds is how long it has kept that pace.
	ForSeconds int64 `json:"forSeconds"`
}

// trend is recent readings of free space, oldest first.
type trend []reading

type reading struct {
	at        time.Time
	freeBytes int64
}

func (t *trend) add(now time.Time, freeBytes int64) {
	if n := len(*t); n == 0 || now.Sub((*t)[n-1].at) >= trendStep {
		*t = append((*t)[max(0, n+1-trendReadings):], reading{now, freeBytes})
	}
}

// filling looks for the longest recent stretch whose pace would use up roomBytes
// within its foresight. The slower half sets the pace, so one large write is none.
func (t trend) filling(roomBytes int64) Filling {
	for n := len(t); n >= minTrendReadings; n /= 2 {
		first, middle, last := t[len(t)-n], t[len(t)-1-n/2], t[len(t)-1]
		pace, seconds := min(first.paceTo(middle), middle.paceTo(last)), last.at.Sub(first.at).Seconds()
		if pace >= 1 && float64(roomBytes) < pace*seconds*foresight {
			return Filling{BytesPerSecond: int64(pace), ForSeconds: int64(seconds)}
		}
	}
	return Filling{}
}

func (r reading) paceTo(later reading) (bytesPerSecond float64) {
	return float64(r.freeBytes-later.freeBytes) / later.at.Sub(r.at).Seconds()
}
