//go:build unix

package node

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const errPortBusy = unix.EADDRINUSE

// lockFile uses flock, which unlike fcntl also excludes this same process.
func lockFile(f *os.File) error {
	err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errLocked
	}
	return err
}

// descriptorLimit returns how many files the process may open, or 0 if that is not known.
func descriptorLimit() int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int64(min(limit.Cur, math.MaxInt32))
}
