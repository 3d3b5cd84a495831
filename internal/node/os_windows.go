package node

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

const errPortBusy = windows.WSAEADDRINUSE

// lockFile locks a byte far past the end, since locked bytes cannot be read.
func lockFile(f *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, &windows.Overlapped{Offset: 1 << 20})
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return errLocked
	}
	return err
}

// descriptorLimit returns 0, since Windows sets none.
func descriptorLimit() int64 { return 0 }
