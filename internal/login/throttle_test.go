package login

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var home = netip.MustParseAddr("192.0.2.1")

// guessFor has many clients guess wrongly for a minute, and returns how many guesses were checked.
func guessFor(t *testing.T, th *throttle, source func(n int64) (netip.Addr, string), meanwhile func()) int64 {
	var sent, checked atomic.Int64
	var guessing sync.WaitGroup
	end := time.Now().Add(time.Minute)
	for range 200 {
		guessing.Go(func() {
			for ; time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
				address, user := source(sent.Add(1))
				_ = th.guess(t.Context(), address, user, func() error { checked.Add(1); return errWrongPassword })
			}
		})
	}
	time.Sleep(30 * time.Second)
	meanwhile()
	guessing.Wait()
	return checked.Load()
}

// logIn returns how long a right password took, or an hour if it was turned away.
func logIn(t *testing.T, th *throttle, address netip.Addr, user string) time.Duration {
	began := time.Now()
	if th.guess(t.Context(), address, user, func() error { return nil }) != nil {
		return time.Hour
	}
	return time.Since(began)
}

func TestGuessingInParallelGainsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := new(throttle)
		// The hash is random, so the user's address is chosen to share no slot.
		elsewhere := netip.MustParseAddr("198.51.100.1")
		network := func(n int64) (netip.Addr, string) {
			return netip.MustParseAddr(fmt.Sprintf("2001:db8::%x", n%65536)), "ann"
		}
		guesser, _ := network(0)
		for hashSource(elsewhere, "ann")%throttleSlots == hashSource(guesser, "ann")%throttleSlots {
			elsewhere = elsewhere.Next()
		}
		checked := guessFor(t, th, network, func() {
			if took := logIn(t, th, elsewhere, "ann"); took != 0 {
				t.Errorf("the user, from another address, waited %s", took)
			}
		})
		if checked < 60 || checked > 72 {
			t.Errorf("%d guesses were checked in a minute", checked)
		}
	})
}

func TestSprayingNamesIsSlowedAndSparesThoseWhoHaveLoggedIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := new(throttle)
		logIn(t, th, home, "ann")
		checked := guessFor(t, th, func(n int64) (netip.Addr, string) { return home, fmt.Sprint("user", n) }, func() {
			// A name that shares her slot may be ahead of her.
			if took := logIn(t, th, home, "ann"); took > maxWait+userPace.cost {
				t.Errorf("a known user waited %s", took)
			}
		})
		if checked < 600 || checked > 820 {
			t.Errorf("%d guesses were checked in a minute", checked)
		}
	})
}

func TestAUserAtTheGuessersAddressIsOnlyDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := new(throttle)
		for range 1000 {
			if err := th.guess(t.Context(), home, "ann", func() error { return errWrongPassword }); !errors.Is(err, errWrongPassword) {
				t.Fatal(err)
			}
		}
		if first, second := logIn(t, th, home, "ann"), logIn(t, th, home, "ann"); first != userPace.cost || second != 0 {
			t.Errorf("waited %s, then %s", first, second)
		}
	})
}
