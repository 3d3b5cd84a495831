package quota

import (
	"slices"
	"time"
)

// burst is how much unused time a bucket saves up.
const burst = time.Second

// maxDelay keeps the largest debt at the lowest rate within a Duration.
const maxDelay = 365 * 24 * time.Hour

// bucket is this node's part of one rate. Times count from Meters.began.
//
// It keeps the tokens that are missing, and not those that are left, so that a
// change of share neither makes nor destroys any.
type bucket struct {
	// share is the tokens returned each second, or 0 if there is no limit.
	share    float64
	missing  float64
	filledAt time.Duration
	// drawn counts the tokens returned since the last sample. Unlike charged it
	// has no spikes: a debt of any size draws exactly the share.
	drawn, charged float64
	// demand and rate are those two, smoothed, each second.
	demand, rate float64
}

func (b *bucket) fill(now time.Duration) {
	if now <= b.filledAt {
		return
	}
	returned := min(b.share*(now-b.filledAt).Seconds(), b.missing)
	b.missing, b.drawn, b.filledAt = b.missing-returned, b.drawn+returned, now
}

// level returns the tokens that are left, which is negative in debt.
func (b *bucket) level(now time.Duration) float64 {
	b.fill(now)
	return b.share*burst.Seconds() - b.missing
}

// relimit keeps what was used under a high limit from being an age's debt under
// a low one.
func (b *bucket) relimit(was, limit int64) {
	if limit < was {
		b.missing *= float64(max(0, limit)) / float64(was)
	}
}

func (b *bucket) charge(now time.Duration, tokens int64) {
	if b.charged += float64(tokens); b.share > 0 {
		b.fill(now)
		b.missing += float64(tokens)
	}
}

// debt returns how long the bucket needs to pay what it owes.
func (b *bucket) debt(now time.Duration) time.Duration {
	level := b.level(now)
	if level >= 0 {
		return 0
	}
	return time.Duration(min(-level/b.share, maxDelay.Seconds()) * float64(time.Second))
}

// sample folds the time since the last sample into demand and rate. Demand has
// to follow a change quickly, and rate to be steady enough for people to read.
func (b *bucket) sample(now, elapsed time.Duration) {
	b.fill(now)
	b.demand = smooth(b.demand, b.drawn, elapsed, shareInterval)
	b.rate = smooth(b.rate, b.charged, elapsed, 2*time.Second)
	b.drawn, b.charged = 0, 0
}

func smooth(perSecond, tokens float64, elapsed, memory time.Duration) float64 {
	const negligible = 0.001
	if perSecond = (perSecond*memory.Seconds() + tokens) / (memory + elapsed).Seconds(); perSecond < negligible {
		return 0
	}
	return perSecond
}

// fairShare returns what this node may use of a limit, given the others' demands.
// Those that want less than an even split keep what they want, and the rest is
// split evenly. A node that is held back thus always gets more than it had,
// unless it has as much as any other.
func fairShare(limit float64, others []float64) float64 {
	slices.Sort(others)
	for i, demand := range others {
		if even := limit / float64(len(others)-i+1); demand >= even {
			return even
		}
		limit -= demand
	}
	return limit
}
