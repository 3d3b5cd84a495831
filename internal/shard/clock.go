package shard

import (
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// maxStep is the largest change to the wall clock that is believed at once.
	maxStep = time.Minute
	// maxGap is the longest since the last checkpoint that is believed at once.
	maxGap = 24 * time.Hour
	// doubtTime is how long anything larger must stand before it is believed.
	doubtTime = time.Hour
)

// clock is the wall clock, held steady. After a jump it runs on from where it
// was, and deletion by time pauses, until the jump is undone or has stood long
// enough for an operator to notice.
type clock struct {
	wall   func() time.Time
	logger *slog.Logger
	origin time.Time
	// originMillis is the wall time that we believe origin to have been.
	originMillis atomic.Int64

	// Owned by the caller of trusted.
	doubtSince, pausedUntil time.Time
}

func newClock(wall func() time.Time, lastSavedMillis int64, logger *slog.Logger) *clock {
	c := &clock{wall: wall, logger: logger, origin: time.Now()}
	now := wall().UnixMilli()
	c.originMillis.Store(now)
	if lastSavedMillis != 0 && now-lastSavedMillis > maxGap.Milliseconds() {
		c.pausedUntil = c.origin.Add(doubtTime)
		logger.Info("the clock is more than a day past the last checkpoint; deletion by time waits an hour, in case it is wrong")
	}
	return c
}

func (c *clock) nowMillis() int64 { return c.originMillis.Load() + time.Since(c.origin).Milliseconds() }

// trusted follows the wall clock, and reports whether it may be used to delete.
func (c *clock) trusted() bool {
	step := c.wall().UnixMilli() - c.nowMillis()
	if max(step, -step) > maxStep.Milliseconds() {
		if c.doubtSince.IsZero() {
			c.doubtSince = time.Now()
			c.logger.Warn("the clock jumped; deletion by time is paused for an hour, or until it jumps back", "stepSeconds", step/1000)
		}
		if time.Since(c.doubtSince) < doubtTime {
			return false
		}
	}
	c.doubtSince = time.Time{}
	c.originMillis.Add(step)
	return !time.Now().Before(c.pausedUntil)
}
