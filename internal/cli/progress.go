package cli

import (
	"fmt"
	"sync"
	"time"
)

// showProgress keeps one line of standard error up to date, if that is a
// terminal. line is called on another goroutine. stop erases the line.
func (a *app) showProgress(line func() string) (stop func()) {
	if !isTerminal(a.stderr) {
		return func() {}
	}
	const eraseLine = "\r\x1b[K"
	var running sync.WaitGroup
	done := make(chan struct{})
	running.Go(func() {
		ticker := time.NewTicker(250 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				fmt.Fprint(a.stderr, eraseLine, printable(line()))
			case <-done:
				fmt.Fprint(a.stderr, eraseLine)
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
}
