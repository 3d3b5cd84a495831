//go:build unix

package node

import (
	"errors"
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
