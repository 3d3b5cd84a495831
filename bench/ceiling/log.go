//go:build linux

package main

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

const (
	blockBytes = 4096
	// reserveBytes are allocated ahead, since a write that extends a file costs
	// more. The blocks stay unwritten: this is still a new file.
	reserveBytes = 256 << 20
	// maxGroup is the most buffers that one pwritev takes.
	maxGroup = 1024
	// spacing is the least time between the starts of two commits. Thousands of
	// tiny commits a second gain a little at the median, and on a small virtual
	// machine cost several times as much at p99.
	spacing = 300 * time.Microsecond
)

// An entry is whole blocks at an aligned address, and whom to tell once they
// are durable.
type entry struct {
	blocks  []byte
	durable chan<- struct{}
}

// commitLog writes requests from the buffers that they were read into, so no
// byte is copied in user space.
type commitLog struct {
	fd      int
	entries chan entry
}

func createLog(path string) (*commitLog, error) {
	// With O_DSYNC, a write returns only when it is durable.
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_DIRECT|unix.O_DSYNC, 0o600)
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", path, err)
	}
	return &commitLog{fd: fd, entries: make(chan entry, maxGroup)}, nil
}

// commitLoop commits, as one group, all that arrived during the last commit.
func (l *commitLog) commitLoop() error {
	var (
		end, reserved int64
		began         time.Time
		group         []entry
		buffers       [][]byte
	)
	for {
		group, buffers = append(group[:0], <-l.entries), buffers[:0]
		if wait := spacing - time.Since(began); wait > 0 {
			// time.Sleep would round this up to a millisecond.
			pause := unix.NsecToTimespec(int64(wait))
			_ = unix.Nanosleep(&pause, nil) // a signal may cut it short
		}
		began = time.Now()
		for len(l.entries) > 0 && len(group) < maxGroup {
			group = append(group, <-l.entries)
		}
		size := 0
		for _, e := range group {
			buffers, size = append(buffers, e.blocks), size+len(e.blocks)
		}
		for ; reserved < end+int64(size); reserved += reserveBytes {
			if err := unix.Fallocate(l.fd, 0, reserved, reserveBytes); err != nil {
				return fmt.Errorf("reserve space: %w", err)
			}
		}
		n, err := unix.Pwritev(l.fd, buffers, end)
		if err != nil {
			return fmt.Errorf("append: %w", err)
		}
		if n < size {
			return fmt.Errorf("append: wrote %d of %d bytes", n, size)
		}
		end += int64(size)
		for _, e := range group {
			e.durable <- struct{}{}
		}
	}
}
