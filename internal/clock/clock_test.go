package clock

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestAClockJumpPausesDeletionUntilItHasStood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var skew time.Duration
		c := New(func() time.Time { return time.Now().Add(skew) }, slog.New(slog.DiscardHandler))
		want := func(trusted bool, believedSkew time.Duration) {
			t.Helper()
			if got := c.Trusted(); got != trusted || c.NowMillis() != time.Now().Add(believedSkew).UnixMilli() {
				t.Fatalf("with a skew of %v: trusted is %v, and the time is off by %d ms", skew, got, c.NowMillis()-time.Now().UnixMilli())
			}
		}
		skew = time.Second
		want(true, time.Second)
		skew = 1000 * time.Hour
		want(false, time.Second)
		skew = 0
		want(true, 0)
		skew = 1000 * time.Hour
		want(false, 0)
		time.Sleep(doubtTime)
		want(true, skew)
	})
}
